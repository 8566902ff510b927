// A table that sorts by any column, and shows more rows on request.
//
// A column has a `title`, a `value` to sort by, and perhaps a `show` that draws it. `text` marks
// one that is not a number. A column without any value was not measured, and is left out.

function table(allColumns, allRows, { sortBy, page = 12, onPick } = {}) {
  const columns = allColumns.filter((column) => allRows.some((row) => column.value(row) != null));
  let rows = allRows;
  let shown = page;
  let sorted = columns.find((column) => column.title === sortBy);
  let direction = -1;

  const heading = (column) => {
    const click = () => {
      direction = sorted === column ? -direction : column.text ? 1 : -1;
      sorted = column;
      draw();
    };
    const kind = column.text ? "text" : null;
    return html("th", { class: kind, title: column.hint }, html("button", { click }, column.title));
  };
  const headings = columns.map(heading);
  const body = html("tbody");
  const footer = html("p", { class: "more" });

  function cell(column, row) {
    const value = column.value(row);
    const content =
      value == null
        ? ""
        : column.show
          ? column.show(value, row)
          : column.text
            ? value
            : count(value);
    const kind = column.text ? `text ${column.kind ?? ""}` : null;
    return html("td", { class: kind, title: column.text ? value : null }, content);
  }

  function line(row) {
    const pick = () => onPick(row);
    const keydown = (event) => event.key === "Enter" && (event.preventDefault(), pick());
    const attributes = onPick ? { class: "link", tabindex: 0, click: pick, keydown } : {};
    return html(
      "tr",
      attributes,
      columns.map((column) => cell(column, row)),
    );
  }

  function compare(a, b) {
    const [first, second] = [sorted.value(a), sorted.value(b)];
    if (first == null || second == null) return (first == null) - (second == null);
    return direction * (first < second ? -1 : first > second ? 1 : 0);
  }

  function draw() {
    const order = direction > 0 ? "ascending" : "descending";
    headings.forEach((cell, at) =>
      cell.setAttribute("aria-sort", columns[at] === sorted ? order : "none"),
    );
    body.replaceChildren(...(sorted ? [...rows].sort(compare) : rows).slice(0, shown).map(line));
    const click = () => ((shown = Math.max(100, 2 * shown)), draw());
    const more = [
      `${count(shown)} of ${count(rows.length)} `,
      html("button", { click }, "Show more"),
    ];
    footer.replaceChildren(
      ...(rows.length > shown ? more : rows.length ? [] : ["Nothing to show."]),
    );
  }

  draw();
  const whole = html("table", {}, html("thead", {}, html("tr", {}, headings)), body);
  const element = html("div", {}, html("div", { class: "scroll" }, whole), footer);
  element.keep = (test) => ((rows = allRows.filter(test)), draw());
  return element;
}
