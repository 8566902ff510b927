// One function, pass by pass.

const dialog = document.querySelector("dialog");
const closePanel = () => go({ function: null, in: null });
// A selection that ends outside the panel is a click on the backdrop too.
let wasPressedOutside = false;
dialog.addEventListener("pointerdown", (event) => (wasPressedOutside = event.target === dialog));
dialog.addEventListener(
  "click",
  (event) => event.target === dialog && wasPressedOutside && closePanel(),
);
dialog.addEventListener("cancel", (event) => (event.preventDefault(), closePanel()));

const openFunction = (summary) => go({ function: summary.symbol, in: summary.module });

function openByName(name, source) {
  const plain = name.replace(/\.(llvm|lto_priv)\.\d+$/, "");
  const named = currentUnit().functions.filter((at) => at.symbol === plain || at.name === plain);
  const found = named.find((at) => at.source === source) ?? named[0];
  if (found) openFunction(found);
}

const FATES = {
  inlined: "It was inlined everywhere, or never used",
  dropped: "The linker dropped it, or kept another copy",
};

function stepsTable(summary, points) {
  const bar = (size) =>
    html("span", { class: "bar", style: `width:${(90 * size) / summary.peak}px` });
  const moved = (amount, { partner }) =>
    `${count(Math.abs(amount))} ${amount > 0 ? "from" : "to"} ${partner}`;
  const columns = [
    text("Pass", "pass"),
    { title: "Change", value: (row) => row.growth || null, show: change },
    number("Size", "size", (size) => [bar(size), html("span", { class: "figure" }, count(size))]),
    number("Number", "number", String),
    number("Blocks", "blocks"),
    number("Time", "time", duration),
    text("Opcodes", "opcodes", "faint"),
    { ...text("Only moved", "moved", "faint"), show: moved },
    text("Inlined", "callees", "faint"),
    text("Stage", "stage", "faint"),
  ];
  return table("steps", columns, points, { page: 200 });
}

function panel(unit, summary) {
  const points = unpack(summary.timeline ?? []);
  const leading = (verb, sign) => {
    const passes = summary.passes
      .filter((at) => sign * at.net > 0)
      .sort((a, b) => sign * (b.net - a.net));
    const listed = passes.slice(0, 3).flatMap((growth, at) => [at ? ", " : "", ...share(growth)]);
    return passes.length > 0 && html("p", {}, `${verb} by `, listed);
  };
  const list = (title, columns, rows) =>
    rows?.length > 0 && [html("h2", {}, title), table(title, columns, rows, { page: 8 })];
  const close = html("button", { click: closePanel, "data-key": "close" }, "Close");
  return html(
    "div",
    {},
    html("header", {}, html("h2", { class: "name" }, summary.name), close),
    html(
      "p",
      { class: "faint" },
      summary.symbol !== summary.name && `${summary.symbol} · `,
      summary.module,
    ),
    tiles(
      summary.fate && tile("Bytes", count(summary.bytes), FATES[summary.fate] ?? "shipped"),
      sizeTiles(summary, unit.unit),
    ),
    leading("Grown", 1),
    leading("Shrunk", -1),
    summary.moved_in > 0 &&
      html("p", {}, `${count(summary.moved_in)} only moved here from other functions.`),
    summary.moved_code_grown_by &&
      html("p", {}, "The moved code had been grown by ", share(summary.moved_code_grown_by)),
    summary.timeline
      ? [chart(points, (at) => at, false, 230), stepsTable(summary, points)]
      : html("p", {}, "The page had no room for this timeline. `passdelta show` prints it."),
    list(
      "Inlined callees",
      [text("Callee", "name", "name"), number("Added", "added")],
      summary.inlined_callees,
    ),
    list(
      "Lost variables",
      ["Variable", "Place", "Pass", "Loss"].map((title, at) => text(title, at)),
      summary.lost,
    ),
  );
}

function showPanel(unit) {
  const isWanted = (at) => at.symbol === view.get("function") && at.module === view.get("in");
  const summary = unit?.functions.find(isWanted);
  if (!summary) return dialog.close();
  dialog.replaceChildren(panel(unit, summary));
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}
