// What the program's bytes are, who keeps them, and what is in RAM and on the stack.

import { go, resetOf, setting } from "./address.js";
import { card, listCard, narrowedNote, tableCard, tile, tiles } from "./cards.js";
import { count, note } from "./dom.js";
import { openSymbol } from "./panel.js";
import { data, scopeCalled } from "./report_data.js";
import { ifAny, number, text } from "./table.js";
import { treemap } from "./treemap.js";

const SYMBOLS = "Largest symbols";

/** @type {(bytes: Bytes, place: string) => HTMLElement} */
const byteTiles = (bytes, place) =>
  tiles(
    tile("Bytes", count(bytes.bytes), place),
    tile("Code", count(bytes.code), "bytes"),
    tile("Read-only data", count(bytes.rodata), "bytes"),
    tile("Data", count(bytes.data), `and ${count(bytes.bss)} zero-filled`),
  );

/** @type {(title: string) => Column<ByteRow>[]} */
const byteColumns = (title) => [
  text(title, (row) => row.name, "name"),
  number("Bytes", (row) => row.bytes),
  number(
    "Share",
    (row) => row.bytes,
    (_, row) => row.share,
  ),
  ifAny("Code", (row) => row.code),
  ifAny("Read-only", (row) => row.rodata),
  ifAny("Data", (row) => row.data),
  ifAny("Zero-filled", (row) => row.bss),
  ifAny("Copies", (row) => row.copies),
  text("Pass that added most", (row) => row.pass, "pass"),
  text("Artifact", (row) => row.artifact, "faint"),
];

/**
 * Makes the rows links whose names are those of listed symbols.
 * @type {<Row>(bytes: ByteData, nameOf: (row: Row) => string) => TableOptions<Row>}
 */
const leadingToSymbols = (bytes, nameOf) => {
  const leaves = new Map(
    bytes.leaves
      .filter((leaf) => leaf.symbol)
      .reverse()
      .map((leaf) => [leaf.name, leaf]),
  );
  return {
    page: 8,
    canPick: (row) => leaves.has(nameOf(row)),
    onPick: (row) => openSymbol(/** @type {Leaf} */ (leaves.get(nameOf(row)))),
  };
};

/** @type {(bytes: ByteData, leaves: Leaf[], scope: Scope | undefined, kind: string) => Content} */
const symbolsCard = (bytes, leaves, scope, kind) => {
  const generic = setting("bytes of");
  // In the map, the bytes that have no symbol are parted by crate or file.
  /** @type {Leaf[]} */
  const all = scope ? leaves : [...leaves.filter((leaf) => leaf.symbol), ...bytes.unnamed.rows];
  const rows = generic ? all.filter((leaf) => (leaf.generic ?? leaf.name) === generic) : all;
  /** @type {Column<Leaf>[]} */
  const columns = [
    text("Symbol", (leaf) => leaf.name, "name"),
    number("Bytes", (leaf) => leaf.bytes),
    text("Pass that added most", (leaf) => leaf.pass, "pass"),
    text(kind, (leaf) => leaf.group, "faint"),
  ];
  /** @type {TableOptions<Leaf>} */
  const options = {
    page: 8,
    sortBy: "Bytes",
    onPick: openSymbol,
    canPick: (leaf) => Boolean(leaf.symbol),
    all: scope || generic ? 0 : bytes.all_symbols,
  };
  return tableCard(
    SYMBOLS,
    columns,
    rows,
    options,
    generic && narrowedNote(`Only the copies of ${generic}.`, "bytes of"),
    bytes.hint && note(bytes.hint),
  );
};

/** @type {(bytes: ByteData, kind: string) => Content} */
const groupCards = (bytes, kind) => {
  const generics = new Set(bytes.leaves.map((leaf) => leaf.generic ?? leaf.name));
  return [
    listCard(`Bytes by ${bytes.by}`, byteColumns(kind), bytes.groups.rows, {
      page: 8,
      all: bytes.groups.all,
      canPick: (row) => Boolean(scopeCalled(row.name)),
      onPick: (row) =>
        go({ ...resetOf(SYMBOLS), scope: row.name, module: null, "bytes of": null, at: SYMBOLS }),
    }),
    listCard("Bytes by generic", byteColumns("Generic"), bytes.generics.rows, {
      page: 8,
      all: bytes.generics.all,
      canPick: (row) => generics.has(row.name),
      onPick: (row) => go({ ...resetOf(SYMBOLS), "bytes of": row.name, at: SYMBOLS }),
    }),
  ];
};

/** @type {(bytes: ByteData) => Content} */
const referencesCard = (bytes) => {
  /** @type {Column<Keeper>[]} */
  const columns = [
    text("What is kept", (row) => row.to, "name"),
    number(
      "Retained",
      (row) => row.retained,
      (retained, row) => (row.estimate ? "about " : "") + count(retained),
    ),
    text("By your", (row) => row.from, "name"),
  ];
  const options = leadingToSymbols(bytes, (/** @type {Keeper} */ row) => row.to);
  return listCard("References that keep foreign code", columns, bytes.references, options);
};

function regionsCard() {
  /** @type {Column<Region>[]} */
  const columns = [
    text("Region", (row) => row.name, "name"),
    number("Used", (row) => row.used),
    number("Limit", (row) => row.limit),
    number(
      "Share",
      (row) => row.share,
      (share) => `${share.toFixed(2)}%`,
    ),
    ifAny("Over by", (row) => row.over),
    text("Artifact", (row) => row.artifact, "faint"),
  ];
  return listCard("Regions", columns, data.regions);
}

/** @type {(bytes: ByteData) => Content} */
const memoryCards = (bytes) => {
  /** @type {(figure: number, isLowerBound: boolean) => string} */
  const atLeast = (figure, isLowerBound) => (isLowerBound ? "at least " : "") + count(figure);
  /** @type {Column<Frame>[]} */
  const frameColumns = [
    text("Function", (row) => row.name, "name"),
    number(
      "Frame",
      (row) => row.frame,
      (frame, row) => atLeast(frame, row.dynamic),
    ),
    number(
      "With its calls",
      (row) => row.depth,
      (depth, row) => atLeast(depth, row.lower_bound_because.length > 0),
    ),
    text("A lower bound because of", (row) => row.lower_bound_because.join(", "), "prose"),
  ];
  /** @type {Column<ByteRow>[]} */
  const ramColumns = [
    text("Variable", (row) => row.name, "name"),
    number("Bytes", (row) => row.ram),
  ];
  const links = leadingToSymbols(bytes, (/** @type {{name: string}} */ row) => row.name);
  return [
    listCard("RAM", ramColumns, bytes.variables.rows, { ...links, all: bytes.variables.all }),
    listCard("Stack frames", frameColumns, bytes.frames, { ...links, all: bytes.all_frames }),
  ];
};

/** @type {(scope: Scope | undefined) => Content} */
export const byteCards = (scope) => {
  const { bytes } = data;
  const total = scope ? scope.bytes : bytes?.total;
  if (!bytes || !total) return null;
  const leaves = bytes.leaves.filter((leaf) => !scope || leaf.group === scope.name);
  const kind = bytes.by === "crate" ? "Crate" : "File";
  return [
    !scope && regionsCard(),
    byteTiles(total, scope ? `of ${scope.name}, in ${bytes.place}` : bytes.place),
    leaves.length > 0 &&
      card(
        "Map of bytes",
        note("Coloured by the pass that added most"),
        treemap(leaves, bytes.colours, openSymbol),
      ),
    !scope && groupCards(bytes, kind),
    symbolsCard(bytes, leaves, scope, kind),
    !scope && [referencesCard(bytes), memoryCards(bytes)],
  ];
};
