// A table that sorts by any column, searches its first, and shows more rows on request.
//
// A column has a `title`, a `value` to sort by, and perhaps a `show` that draws it. `text` marks
// one that is not a number. A column without any value was not measured, and is left out. The name
// comes first and the main figure second, so that a narrow screen shows both.

const number = (title, key, show) => ({ title, value: (row) => row[key], show });
const ifAny = (title, key, hint) => ({ title, value: (row) => row[key] || null, hint });
const text = (title, key, kind) => ({ title, value: (row) => row[key] || null, text: true, kind });

// `id` names it in the address. `all` is how many rows there are, if the page has only some.
function table(id, allColumns, allRows, { sortBy, page = 12, onPick, all = 0, names } = {}) {
  const columns = allColumns.filter((column) => allRows.some((row) => column.value(row) != null));
  const setting = (name) => view.get(`${id}.${name}`);
  const change = (name, value) => (remember({ [`${id}.${name}`]: value }), keepingFocus(draw));
  const order = () => setting("sort") ?? (sortBy ? `-${sortBy}` : "");
  const sorted = () => columns.find((column) => column.title === order().slice(1));

  const heading = (column) => {
    const isDown = () => (sorted() === column ? order()[0] === "+" : !column.text);
    const click = () => change("sort", (isDown() ? "-" : "+") + column.title);
    const button = html("button", { click, "data-key": `${id} ${column.title}` }, column.title);
    return html("th", { class: column.text ? "text" : null, title: column.hint }, button);
  };
  const headings = columns.map(heading);
  const body = html("tbody");
  const footer = html("p", { class: "more" });
  const places = new Map(allRows.map((row, at) => [row, at]));

  function cell(column, row) {
    const value = column.value(row);
    const show = column.show ?? (column.text ? String : count);
    const kind = column.text ? `text ${column.kind ?? ""}` : null;
    const content = value == null ? "" : show(value, row);
    return html("td", { class: kind, title: column.text ? value : null }, content);
  }

  function line(row) {
    const click = () => String(getSelection()) === "" && onPick(row);
    const keydown = (event) => event.key === "Enter" && (event.preventDefault(), onPick(row));
    const link = onPick ? { class: "link", tabindex: 0, click, keydown } : { tabindex: -1 };
    const cells = columns.map((column) => cell(column, row));
    return html("tr", { ...link, "data-key": `${id} ${places.get(row)}` }, cells);
  }

  function chosenRows() {
    const [column, direction] = [sorted(), order()[0] === "+" ? 1 : -1];
    const compare = (a, b) => {
      const [first, second] = [column.value(a), column.value(b)];
      if (first == null || second == null) return (first == null) - (second == null);
      return direction * (first < second ? -1 : first > second ? 1 : 0);
    };
    const rows = column ? [...allRows].sort(compare) : allRows;
    const query = (setting("q") ?? "").trim().toLowerCase();
    if (!query) return rows;
    const name = (row) => String(names?.(row) ?? allColumns[0].value(row) ?? "").toLowerCase();
    const found = rows.filter((row) => query.split(/\s+/).every((at) => name(row).includes(at)));
    const isWhole = (row) => name(row) === query || name(row).split("(")[0] === query;
    const fit = (row) =>
      isWhole(row) ? 0 : name(row).split("(")[0].endsWith(`::${query}`) ? 1 : 2;
    return found.sort((a, b) => fit(a) - fit(b));
  }

  function draw() {
    const [rows, shown] = [chosenRows(), Number(setting("rows")) || page];
    const way = order()[0] === "+" ? "ascending" : "descending";
    headings.forEach((at, index) =>
      at.setAttribute("aria-sort", columns[index] === sorted() ? way : "none"),
    );
    body.replaceChildren(...rows.slice(0, shown).map(line));
    const click = () => (change("rows", Math.max(100, 2 * shown)), body.children[shown]?.focus());
    const more = [
      `${count(shown)} of ${count(rows.length)} `,
      html("button", { click }, "Show more"),
    ];
    const cut = ` The page has only the first ${count(allRows.length)} of ${count(all)}.`;
    footer.replaceChildren(
      ...(rows.length > shown ? more : rows.length ? [] : ["Nothing to show."]),
      ...(all > allRows.length ? [cut] : []),
    );
  }

  draw();
  const whole = html("table", {}, html("thead", {}, html("tr", {}, headings)), body);
  const element = html("div", {}, html("div", { class: "scroll" }, whole), footer);
  element.search = (label) =>
    html("input", {
      type: "search",
      placeholder: label,
      "aria-label": label,
      "data-key": `${id} search`,
      autocomplete: "off",
      value: setting("q"),
      input: ({ target }) => change("q", target.value),
    });
  return element;
}
