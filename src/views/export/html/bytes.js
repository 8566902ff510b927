// What the program's bytes are, and where the build's time went.

function byteTiles(bytes) {
  const { artifacts } = bytes;
  const place = artifacts.length === 1 ? artifacts[0].name : counted(artifacts.length, "artifact");
  return tiles(
    tile("Bytes", count(bytes.bytes), place),
    tile("Code", count(bytes.code), "bytes"),
    tile("Read-only data", count(bytes.rodata), "bytes"),
    tile("Data", count(bytes.data), `and ${count(bytes.bss)} zero-filled`),
  );
}

// leaves.rs packs them.
const leaves = (data.bytes?.leaves ?? []).map(([name, symbol, bytes, ...texts]) => {
  const [crate, file, source, compiledIn, blame] = texts.map((at) => data.texts[at]);
  return { name, symbol, bytes, crate, file, source, compiledIn, blame };
});

function byteCards(scope) {
  const { bytes } = data;
  if (!bytes) return [];
  const own = leaves.filter((leaf) => scope.has({ source: leaf.source, crate: leaf.compiledIn }));
  const symbols = own.filter((leaf) => leaf.symbol != null);
  const blamed = (row) =>
    row.blame?.pass ?? row.made_by ?? (row.compiled === false ? "(not compiled here)" : null);
  const kind = bytes.by === "crate" ? "Crate" : "File";
  const groupColumns = [
    text(kind, "name", "name"),
    number("Bytes", "bytes"),
    ifAny("Code", "code"),
    ifAny("Read-only", "rodata"),
    ifAny("Data", "data"),
    ifAny("Zero-filled", "bss"),
    { title: "Pass that added most", value: blamed, text: true },
    ...(bytes.artifacts.length > 1 ? [text("Artifact", "artifact", "faint")] : []),
  ];
  const symbolColumns = [
    text("Symbol", "name", "name"),
    number("Bytes", "bytes"),
    text("Pass that added most", "blame"),
    text(kind, bytes.by, "faint"),
  ];
  const onPick = (leaf) => openByName(leaf.symbol ?? leaf.name, leaf.source);
  const sum = own.reduce((sum, leaf) => sum + leaf.bytes, 0);
  const all = bytes.all_symbols;
  return [
    !scope.name && regionCard(),
    scope.name ? tiles(tile("Bytes", count(sum), `compiled in ${scope.name}`)) : byteTiles(bytes),
    own.length > 0 &&
      card("Map of bytes", note("Coloured by the pass to blame"), treemap(own, onPick)),
    !scope.name &&
      listCard(`Bytes by ${bytes.by}`, groupColumns, bytes.groups, {
        page: 8,
        all: bytes.all_groups,
      }),
    listCard(
      "Largest symbols",
      symbolColumns,
      symbols,
      { page: 8, onPick, all: scope.name ? 0 : all },
      scope.name &&
        bytes.all_symbols > data.most_leaves &&
        note("Smaller symbols are only in the map."),
    ),
    ...(scope.name ? [] : memoryCards(bytes)),
  ];
}

function regionCard() {
  const columns = [
    text("Region", "name", "name"),
    number("Used", "used"),
    number("Limit", "limit"),
    number("Share", "share", (share) => `${share.toFixed(2)}%`),
    ifAny("Over by", "over"),
    text("Artifact", "artifact", "faint"),
  ];
  return listCard("Regions", columns, data.regions);
}

function memoryCards(bytes) {
  const atLeast = (isLowerBound) => (figure, row) =>
    `${isLowerBound(row) ? "at least " : ""}${count(figure)}`;
  const doubts = (row) => row.lower_bound_because.join(", ") || null;
  const frameColumns = [
    text("Function", "name", "name"),
    number(
      "Frame",
      "frame",
      atLeast((row) => row.dynamic),
    ),
    number("With its calls", "depth", atLeast(doubts)),
    { title: "A lower bound because of", value: doubts, text: true },
  ];
  const ramColumns = [text("Variable", "name", "name"), number("Bytes", "ram")];
  return [
    listCard("RAM", ramColumns, bytes.variables, { page: 8, all: bytes.all_variables }),
    listCard("Stack frames", frameColumns, bytes.frames, { page: 8, all: bytes.all_frames }),
  ];
}

const PHASES = [
  ["front_end", "Front end"],
  ["optimizer", "Optimizer"],
  ["code_generation", "Code generation"],
  ["link", "Link"],
  ["unsplit", "Not split"],
  ["rest", "Other programs"],
];

function timeCard(scope) {
  if (!data.time) return null;
  const compiles = data.time.compiles.filter(({ name }) =>
    scope.has({ source: name, crate: name.split(" (")[0] }),
  );
  const sum = (key) =>
    scope.name ? compiles.reduce((sum, at) => sum + (at[key] ?? 0), 0) : data.time.phases[key];
  const phases = PHASES.map(([key, title], at) => ({
    title,
    cpu: sum(key),
    kind: `colour${at}`,
  })).filter((at) => at.cpu);
  const part = ({ title, cpu, kind }) => html("span", { class: kind, style: `flex:${cpu}`, title });
  const key = ({ title, cpu, kind }) =>
    html("span", {}, html("i", { class: kind }), `${title} ${duration(cpu)}`);
  const columns = [
    text("Compile", "name", "name"),
    number("CPU", "cpu", duration),
    ...PHASES.slice(0, 4).map(([key, title]) => ({ ...ifAny(title, key), show: duration })),
    number("Memory", "peak_memory", (bytes) => `${count(Math.round(bytes / 2 ** 20))} MB`),
  ];
  return listCard(
    "Time",
    columns,
    compiles,
    { page: 6 },
    html("div", { class: "phases" }, phases.map(part)),
    html("p", { class: "legend" }, phases.map(key)),
    data.time.not_measured.map((what) => html("p", { class: "more" }, `Not measured: ${what}.`)),
  );
}
