// A table that sorts by any column, searches its first, and shows more rows on request.
// The name comes first and the main figure second, so that a narrow screen shows both.

import { keepingFocus, remember, setting } from "./address.js";
import { count, html, meaning, nodesOf } from "./dom.js";

/** A longer name loses its middle, since names mostly differ at their ends. */
const NAME_LENGTH = 240;

/** @type {<Row>(title: string, value: (row: Row) => Maybe<number>, format?: (value: number, row: Row) => Content) => Column<Row>} */
export const number = (title, value, format = count) => ({
  title,
  value,
  show: (row) => format(value(row) ?? 0, row),
});

/** @type {<Row>(title: string, value: (row: Row) => Maybe<number>, format?: (value: number) => Content) => Column<Row>} */
export const ifAny = (title, value, format) => number(title, (row) => value(row) || null, format);

/** @type {<Row>(title: string, value: (row: Row) => Maybe<string>, kind?: string) => Column<Row>} */
export const text = (title, value, kind) => ({
  title,
  value: (row) => value(row) || null,
  isText: true,
  kind,
});

/** @type {(name: string) => string} */
const withBothEnds = (name) =>
  name.length > NAME_LENGTH
    ? `${name.slice(0, NAME_LENGTH / 2)}…${name.slice(-NAME_LENGTH / 2)}`
    : name;

/** @type {<Row>(column: Column<Row>, row: Row) => HTMLElement} */
const cellOf = (column, row) => {
  const value = column.value(row);
  if (value === null || value === undefined) return html("td");
  if (!column.isText) return html("td", {}, column.show?.(row) ?? count(Number(value)));
  const isExplained = column.kind === "pass" || String(value).startsWith("(");
  const title = (isExplained && meaning(String(value))) || value;
  return html(
    "td",
    { class: `text ${column.kind ?? ""}`, title },
    column.show?.(row) ?? withBothEnds(String(value)),
  );
};

/** @type {<Row>(rows: Row[], column: Column<Row>, direction: number) => Row[]} */
const sortedRows = (rows, column, direction) =>
  [...rows].sort((first, second) => {
    const [a, b] = [column.value(first) ?? null, column.value(second) ?? null];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return direction * (Number(a > b) - Number(a < b));
  });

/**
 * The rows that have all the words of a query. As in `show`, a whole name comes first, and then the
 * end of a path.
 * @type {<Row>(rows: Row[], query: string, nameOf: (row: Row) => string) => Row[]}
 */
const foundRows = (rows, query, nameOf) => {
  const words = query.split(/[\s…]+/);
  const found = rows.map((row) => ({ row, name: nameOf(row).toLowerCase() }));
  /** @type {(name: string) => number} */
  const fit = (name) => {
    const path = name.split("(")[0];
    if (name === query || path === query) return 0;
    return path.endsWith(`::${query}`) ? 1 : 2;
  };
  return found
    .filter(({ name }) => words.every((word) => name.includes(word)))
    .sort((a, b) => fit(a.name) - fit(b.name))
    .map(({ row }) => row);
};

/**
 * @template Row
 * @param {string} id Its name in the address.
 * @param {Column<Row>[]} allColumns
 * @param {Row[]} allRows
 * @param {TableOptions<Row>} options
 */
export function table(id, allColumns, allRows, options = {}) {
  const { sortBy, page = 12, onPick, canPick = () => true, all = 0, heading } = options;
  const searched = options.searched ?? ((row) => String(allColumns[0].value(row) ?? ""));
  const columns = allColumns.filter((column) =>
    allRows.some((row) => (column.value(row) ?? null) !== null),
  );
  const order = () => setting(`${id}.sort`) ?? (sortBy ? `-${sortBy}` : "");
  const sortedColumn = () =>
    columns.find((column) => !heading && column.title === order().slice(1));
  const places = new Map(allRows.map((row, place) => [row, place]));
  const [body, footer] = [html("tbody"), html("p", { class: "more" })];

  /** @type {(key: string, value: string | number) => void} */
  const changeView = (key, value) => {
    remember({ [`${id}.${key}`]: value });
    keepingFocus(draw);
  };

  const headings = columns.map((column) => {
    const isDown = () => (sortedColumn() === column ? order()[0] === "+" : !column.isText);
    const click = () => changeView("sort", (isDown() ? "-" : "+") + column.title);
    const button = html("button", { click, "data-key": `${id} ${column.title}` }, column.title);
    return html(
      "th",
      { class: column.isText ? "text" : null, title: column.hint },
      heading ? column.title : button,
    );
  });

  /** @type {(row: Row) => HTMLElement} */
  const line = (row) => {
    const element = html(
      "tr",
      { tabindex: -1, "data-key": `${id} ${places.get(row)}` },
      columns.map((column) => cellOf(column, row)),
    );
    if (onPick && canPick(row)) {
      element.className = "link";
      element.tabIndex = 0;
      element.onclick = () => {
        if (String(getSelection()) === "") onPick(row);
      };
      element.onkeydown = (event) => {
        if (event.key !== "Enter") return;
        event.preventDefault();
        onPick(row);
      };
    }
    return element;
  };

  /** @type {(row: Row, place: number, rows: Row[]) => Content} */
  const headingAbove = (row, place, rows) => {
    const isNew = heading?.(row) && (place === 0 || heading(rows[place - 1]) !== heading(row));
    return (
      Boolean(isNew) &&
      html("tr", { class: "heading" }, html("th", { colspan: columns.length }, heading?.(row)))
    );
  };

  function draw() {
    const [column, isAscending] = [sortedColumn(), order()[0] === "+"];
    const query = (setting(`${id}.q`) ?? "").trim().toLowerCase();
    const ordered = column ? sortedRows(allRows, column, isAscending ? 1 : -1) : allRows;
    const rows = query ? foundRows(ordered, query, searched) : ordered;
    const shown = Number(setting(`${id}.rows`)) || page;
    const way = isAscending ? "ascending" : "descending";
    for (const [place, element] of headings.entries()) {
      element.setAttribute("aria-sort", columns[place] === column ? way : "none");
    }
    body.replaceChildren(
      ...nodesOf(
        rows.slice(0, shown).map((row, place) => [headingAbove(row, place, rows), line(row)]),
      ),
    );
    const click = () => {
      changeView("rows", Math.max(100, 2 * shown));
      body.querySelectorAll("tr")[shown]?.focus();
    };
    footer.replaceChildren(
      ...nodesOf([
        rows.length > shown && [
          `${count(shown)} of ${count(rows.length)} `,
          html("button", { click }, "Show more"),
        ],
        rows.length === 0 && "Nothing to show.",
        all > allRows.length &&
          ` The page has only the first ${count(allRows.length)} of ${count(all)}.`,
      ]),
    );
  }

  draw();
  const whole = html("table", {}, html("thead", {}, html("tr", {}, headings)), body);
  const search = html("input", {
    type: "search",
    placeholder: "Search",
    "aria-label": "Search",
    "data-key": `${id} search`,
    autocomplete: "off",
    value: setting(`${id}.q`),
    input: (/** @type {{target: HTMLInputElement}} */ { target }) => changeView("q", target.value),
  });
  return { element: html("div", {}, html("div", { class: "scroll" }, whole), footer), search };
}
