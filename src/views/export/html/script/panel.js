// The panel at the side: one function pass by pass, or one symbol, and why it is linked.

import { go, resetOf, setting } from "./address.js";
import { tile, tiles } from "./cards.js";
import { chart } from "./chart.js";
import { CPU_COLUMN, growthPhrase, sizeTiles } from "./columns.js";
import { change, count, html } from "./dom.js";
import { currentUnit, data, findFunction, passesOf, unpackSteps } from "./report_data.js";
import { ifAny, number, table, text } from "./table.js";

export const PANEL_TABLES = ["Steps", "Inlined callees", "Lost variables", "Why it is linked"];
const FATES = {
  shipped: "shipped",
  inlined: "It was inlined everywhere, or never used",
  dropped: "The linker dropped it, or kept another copy",
};

const dialog = /** @type {HTMLDialogElement} */ (document.querySelector("dialog"));
const emptyPanel = () => ({ ...resetOf(...PANEL_TABLES), function: null, in: null, symbol: null });
const closePanel = () => go(emptyPanel());

// A selection that ends outside the panel is a click on the backdrop too.
let wasPressedOutside = false;
dialog.addEventListener("pointerdown", (event) => {
  wasPressedOutside = event.target === dialog;
});
dialog.addEventListener("click", (event) => {
  if (event.target === dialog && wasPressedOutside) closePanel();
});
dialog.addEventListener("cancel", (event) => {
  event.preventDefault();
  closePanel();
});

/** @type {(summary: FunctionData, unit?: Unit) => void} */
export const openFunction = (summary, unit = currentUnit()) =>
  go({
    ...emptyPanel(),
    unit: unit === data.units[0] ? null : unit?.unit,
    function: summary.symbol,
    in: summary.module,
  });

/**
 * Opens the function that a symbol was compiled from, or else the symbol itself.
 * @type {(leaf: Leaf) => void}
 */
export const openSymbol = ({ symbol = "", group, module }) => {
  const summary = findFunction(data.units[0], symbol, module);
  if (summary?.fate === "shipped") openFunction(summary, data.units[0]);
  else go({ ...emptyPanel(), symbol, in: group });
};

/** @type {<Row>(title: string, columns: Column<Row>[], rows?: Row[], page?: number) => Content} */
const titledTable = (title, columns, rows = [], page = 8) =>
  rows.length > 0 && [html("h2", {}, title), table(title, columns, rows, { page }).element];

/** @type {(leaf: Leaf | undefined) => Content} */
const chainTable = (leaf) => {
  /** @type {Link[]} */
  const chain = [];
  for (
    let place = leaf?.link ?? null;
    place !== null && data.bytes;
    place = chain[0].parent ?? null
  ) {
    chain.unshift(data.bytes.links[place]);
  }
  /** @type {Column<Link>[]} */
  const columns = [
    text("Each keeps the next", (link) => link.name, "name"),
    {
      ...number("Retained", (link) => link.retained),
      show: (link) => (link.is_estimate ? "about " : "") + count(link.retained),
      hint: "The bytes that would go with it",
    },
    text("A root, as", (link) => link.root?.replaceAll("_", " "), "faint"),
  ];
  return titledTable("Why it is linked", columns, chain, 100);
};

/** @type {(summary: FunctionData, steps: Step[]) => HTMLElement} */
const stepsTable = (summary, steps) => {
  /** @type {(size: number) => Content} */
  const withBar = (size) => [
    html("span", { class: "bar", style: `width:${(70 * size) / summary.peak}px` }),
    html("span", { class: "figure" }, count(size)),
  ];
  /** @type {(step: Step) => string} */
  const details = ({ opcodes, moved, callees }) =>
    [opcodes, moved, callees && `inlined: ${callees}`].filter(Boolean).join("; ");
  /** @type {Column<Step>[]} */
  const columns = [
    text("Pass", (step) => step.pass, "pass"),
    ifAny("Change", (step) => step.growth, change),
    number("Size", (step) => step.size, withBar),
    number("Number", (step) => step.number, String),
    number("Blocks", (step) => step.blocks),
    CPU_COLUMN,
    text("What changed", details, "prose faint"),
  ];
  return table("Steps", columns, steps, { page: 200, heading: (step) => step.stage }).element;
};

/** @type {(summary: FunctionData, verb: string, sign: number) => Content} */
const leadingPasses = (summary, verb, sign) => {
  const passes = passesOf(summary).filter((growth) => sign * growth.net > 0);
  const leading = passes.sort((a, b) => sign * (b.net - a.net)).slice(0, 3);
  return (
    leading.length > 0 &&
    html(
      "p",
      {},
      `${verb} by `,
      leading.map((growth, place) => [place > 0 && ", ", growthPhrase(growth)]),
    )
  );
};

/** @type {(name: string, symbol: string, place: Maybe<string>) => Content} */
const panelHeader = (name, symbol, place) => [
  html(
    "header",
    {},
    html("h2", { class: "name" }, name),
    html("button", { click: closePanel, "data-key": "close" }, "Close"),
  ),
  html("p", { class: "faint" }, symbol !== name && `${symbol} · `, place),
];

/** @type {Column<LostVariable>[]} */
const LOST_COLUMNS = [
  text("Variable", (row) => row.variable),
  number("Count", (row) => row.count),
  text("Place", (row) => row.location),
  text("Pass", (row) => row.pass, "pass"),
  text("Loss", (row) => row.loss),
];

/** @type {Column<{name: string, added: number}>[]} */
const CALLEE_COLUMNS = [
  text("Callee", (row) => row.name, "name"),
  number("Added", (row) => row.added),
];

/** @type {(unit: Unit, summary: FunctionData) => Content} */
const functionPanel = (unit, summary) => {
  const steps = unpackSteps(summary.timeline ?? []);
  const symbols = [summary.symbol, summary.linked_symbol];
  const leaves = (data.bytes?.leaves ?? []).filter(
    (leaf) => leaf.symbol && symbols.includes(leaf.symbol),
  );
  const leaf = leaves.find((copy) => copy.module === summary.module) ?? leaves[0];
  return [
    panelHeader(summary.name, summary.symbol, summary.module),
    tiles(
      summary.fate && tile("Bytes", count(summary.bytes ?? 0), FATES[summary.fate]),
      sizeTiles(summary, unit.unit),
    ),
    leadingPasses(summary, "Grown", 1),
    leadingPasses(summary, "Shrunk", -1),
    summary.moved_in > 0 &&
      html("p", {}, `${count(summary.moved_in)} only moved here from other functions.`),
    summary.moved_code_grown_by &&
      html("p", {}, "The moved code had been grown by ", growthPhrase(summary.moved_code_grown_by)),
    summary.timeline
      ? [chart(steps, (place) => place, false, 230), stepsTable(summary, steps)]
      : html("p", {}, "The page had no room for this timeline. `passdelta show` prints it."),
    titledTable("Inlined callees", CALLEE_COLUMNS, summary.callees),
    titledTable("Lost variables", LOST_COLUMNS, summary.lost),
    summary.fate === "shipped" && chainTable(leaf),
  ];
};

/** @type {(leaf: Leaf) => Content} */
const symbolPanel = (leaf) => [
  panelHeader(leaf.name, leaf.symbol ?? "", leaf.group),
  tiles(tile("Bytes", count(leaf.bytes), leaf.pass)),
  chainTable(leaf) || html("p", {}, "The recording has no references for this symbol's artifact."),
  html(
    "p",
    {},
    "For its other referrers, run ",
    html("code", {}, `passdelta why ${data.input} NAME`),
  ),
];

/** @type {(unit: Unit | undefined, symbol: string) => Content} */
const panelFor = (unit, symbol) => {
  const place = setting("in");
  if (setting("function")) {
    const summary =
      unit?.functions.find((each) => each.symbol === symbol && each.module === place) ??
      findFunction(unit, symbol);
    if (unit && summary) return functionPanel(unit, summary);
  } else {
    const leaves = data.bytes?.leaves.filter((each) => each.symbol === symbol) ?? [];
    if (leaves.length > 0)
      return symbolPanel(leaves.find((each) => each.group === place) ?? leaves[0]);
  }
  return [
    panelHeader(symbol, symbol, place),
    html("p", {}, "This report has no function or symbol of that name."),
  ];
};

export function showPanel() {
  const symbol = setting("function") ?? setting("symbol");
  if (!symbol) {
    dialog.close();
    return;
  }
  dialog.replaceChildren(html("div", {}, panelFor(currentUnit(), symbol)));
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}
