// The comparison of two recordings.

import { go, resetOf, setting, start } from "./address.js";
import {
  findingsCard,
  flawCard,
  listCard,
  narrowedNote,
  showPage,
  tableCard,
  tile,
  tiles,
} from "./cards.js";
import { change, count, duration, inBrackets, meaning, note, pageData } from "./dom.js";
import { number, text } from "./table.js";

const data = /** @type {ComparisonData} */ (pageData);

/** @type {Column<Change>[]} */
const SIDES = [
  number("Change", (row) => row.change, change),
  number("Old", (row) => row.old),
  number("New", (row) => row.new),
];

/** @type {(title: string) => Column<NamedChange>[]} */
const namedColumns = (title) => [text(title, (row) => row.name, "name"), ...SIDES];

/**
 * For a count that says something only where it is above one.
 * @type {<Row>(title: string, old: (row: Row) => number, now: (row: Row) => number) => Column<Row>}
 */
const countPair = (title, old, now) => ({
  title,
  value: (row) => (Math.max(old(row), now(row)) > 1 ? now(row) : null),
  show: (row) => `${count(old(row))} → ${count(now(row))}`,
});

/** @type {(label: string, total: TotalChange) => HTMLElement} */
const totalTile = (label, total) =>
  tile(
    label,
    [change(total.change), inBrackets(total.percent)],
    `${count(total.old)} → ${count(total.new)}`,
  );

/** @type {(rows: unknown[]) => Content} */
const cutNote = (rows) =>
  rows.length >= data.top && note(`The page has only the ${count(data.top)} largest changes.`);

/** @type {<Row>(title: string, columns: Column<Row>[], rows?: Row[], options?: TableOptions<Row>) => Content} */
const changeCard = (title, columns, rows = [], options = {}) =>
  listCard(title, columns, rows, options, cutNote(rows));

/** @type {(bytes: ByteChanges) => Content} */
const byteCards = (bytes) => {
  /** @type {(title: string) => Column<ByteChange>[]} */
  const columns = (title) => [
    ...namedColumns(title),
    countPair(
      "Copies",
      (row) => row.old_copies,
      (row) => row.new_copies,
    ),
    text("Cause", (row) => row.cause?.text, "prose"),
  ];
  return [
    bytes.artifacts.length > 1 &&
      changeCard("Bytes by artifact", columns("Artifact"), bytes.artifacts),
    changeCard(
      `Bytes by ${bytes.by}`,
      columns(bytes.by === "crate" ? "Crate" : "File"),
      bytes.groups,
    ),
    changeCard("Bytes by generic", columns("Generic"), bytes.generics),
    changeCard("Bytes by symbol", columns("Symbol"), bytes.symbols),
  ];
};

function regionsCard() {
  /** @type {Column<RegionChange>[]} */
  const columns = [
    text("Region", (row) => row.name, "name"),
    number("Old", (row) => row.old?.used),
    number("New", (row) => row.new?.used),
    number("Limit", (row) => row.new?.limit),
    text("Artifact", (row) => row.artifact, "faint"),
  ];
  return listCard("Regions", columns, data.regions ?? []);
}

/** @type {(title: string, passOf: (row: FunctionChange) => Maybe<PassChange>) => Column<FunctionChange>} */
const passColumn = (title, passOf) => ({
  ...text(title, (row) => passOf(row)?.pass, "pass"),
  show: (row) => [passOf(row)?.pass, " ", change(passOf(row)?.change ?? 0)],
});

/** @type {(title: string) => Column<FunctionChange>[]} */
const functionColumns = (title) => [
  ...namedColumns(title),
  countPair(
    "Instances",
    (row) => row.old_instances,
    (row) => row.new_instances,
  ),
  text("Status", (row) => row.status, "faint"),
  passColumn("Pass whose effect changed most", (row) => row.blame),
  passColumn("In the moved code", (row) => row.moved_code_changed_by),
  text("File", (row) => row.file, "faint"),
];

/** @type {(unit: UnitChange) => Content} */
const unitCards = (unit) => {
  const [title, pass] = [`Functions, in ${unit.unit}`, setting("pass")];
  /** @type {(row: FunctionChange) => Maybe<string>[]} */
  const passesOf = (row) => [row.blame.pass, row.moved_code_changed_by?.pass];
  const leading = new Set(unit.functions.flatMap(passesOf));
  const functions = unit.functions.filter((row) => !pass || passesOf(row).includes(pass));
  /** @type {Column<PassChange>[]} */
  const passColumns = [
    text("Pass", (row) => row.pass, "pass"),
    ...SIDES,
    text("What it does", (row) => meaning(row.pass), "prose faint"),
  ];
  return [
    changeCard(`Passes, in ${unit.unit}`, passColumns, unit.passes, {
      canPick: (row) => leading.has(row.pass),
      onPick: (row) => go({ ...resetOf(title), pass: row.pass, at: title }),
    }),
    changeCard(`Generics, in ${unit.unit}`, functionColumns("Generic"), unit.generics),
    unit.functions.length > 0 &&
      tableCard(
        title,
        functionColumns("Function"),
        functions,
        {},
        pass && narrowedNote(`Only those in which the effect of ${pass} changed most.`, "pass"),
        cutNote(unit.functions),
      ),
  ];
};

function flaws() {
  const gates = [data.gate, data.byte_gate, data.ram_gate, data.stack_gate, data.change_gate];
  return [
    ...(data.region_verdicts ?? []),
    ...(data.complete ? [] : ["A recording is incomplete: its sizes are not final."]),
    ...gates.flatMap((gate) => gate?.failures ?? []).map((why) => `Gate failed: ${why}`),
    ...[...data.units_only_in_old, ...data.units_only_in_new].map(
      (unit) => `Not compared: only one recording has ${unit}.`,
    ),
  ];
}

function causeCards() {
  /** @type {Column<{change: number, text: string}>[]} */
  const causeColumns = [
    number("Bytes", (row) => row.change, change),
    text("Cause", (row) => row.text, "prose"),
  ];
  /** @type {Column<{name: string, bytes: number}>[]} */
  const sameSizeColumns = [
    text("Symbol", (row) => row.name, "name"),
    number("Bytes", (row) => row.bytes),
  ];
  /** @type {(title: string, heading: string, lines: string[]) => Content} */
  const linesCard = (title, heading, lines) =>
    listCard(title, [text(heading, (/** @type {string} */ line) => line, "prose")], lines);
  return [
    linesCard("What differs in the inputs", "Input", data.inputs.lines),
    listCard("Why", causeColumns, data.causes ?? [], { searched: (row) => row.text }),
    listCard("Same size, other content", sameSizeColumns, data.same_size_changes ?? []),
    linesCard(
      "Optimizations that stopped or started",
      "Place",
      (data.optimizations ?? []).map((row) => row.text),
    ),
  ];
}

function timeCard() {
  /** @type {Column<TimeChange>[]} */
  const columns = [
    text("Phase or compile", (row) => row.name, "name"),
    number("New", (row) => row.new, duration),
    number("Old", (row) => row.old, duration),
  ];
  return listCard("CPU time, beyond noise", columns, [
    ...(data.time?.phases ?? []),
    ...(data.time?.compiles ?? []),
  ]);
}

start(() => {
  const { bytes, ram, file, units } = data;
  showPage(data.title, null, [
    flawCard(null, flaws()),
    regionsCard(),
    tiles(
      bytes && totalTile("Bytes", bytes),
      ram && ram.change !== 0 && totalTile("RAM", ram),
      file?.text && totalTile("File", file),
      units.map((unit) => totalTile(unit.unit, { ...unit, old: unit.old.end, new: unit.new.end })),
    ),
    findingsCard(),
    causeCards(),
    bytes && byteCards(bytes),
    changeCard("RAM", namedColumns("Variable"), ram?.variables),
    changeCard("Stack frames", namedColumns("Function"), data.frames),
    units.map(unitCards),
    timeCard(),
  ]);
});
