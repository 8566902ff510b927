// The comparison of two recordings.

const sides = [number("Change", "change", change), number("Old", "old"), number("New", "new")];
const pair = (title, key) => ({
  title,
  value: (row) =>
    Math.max(row[`old_${key}`], row[`new_${key}`]) > 1
      ? row[`new_${key}`] - row[`old_${key}`]
      : null,
  show: (_, row) => `${count(row[`old_${key}`])} → ${count(row[`new_${key}`])}`,
});
const totalTile = (label, sizes, old, now) => {
  const percent = sizes.percent == null ? "" : ` (${signed(Math.round(10 * sizes.percent) / 10)}%)`;
  return tile(label, [change(sizes.change), percent], `${count(old)} → ${count(now)}`);
};
const changeCard = (title, columns, rows, options) =>
  listCard(
    title,
    columns,
    rows,
    options,
    rows.length >= data.top && note(`The page has only the ${count(data.top)} largest changes.`),
  );

function byteCards(bytes) {
  const columns = (title) => [
    text(title, "name", "name"),
    ...sides,
    pair("Copies", "copies"),
    { title: "Cause", value: (row) => row.cause?.text ?? null, text: true },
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
}

function regionCard() {
  const side = (title, which, key) => ({ title, value: (row) => row[which]?.[key] });
  const columns = [
    text("Region", "name", "name"),
    side("Old", "old", "used"),
    side("New", "new", "used"),
    side("Limit", "new", "limit"),
    text("Artifact", "artifact", "faint"),
  ];
  return listCard("Regions", columns, data.regions ?? []);
}

function memoryCards() {
  const columns = (title) => [text(title, "name", "name"), ...sides];
  return [
    changeCard("RAM", columns("Variable"), data.ram?.variables ?? []),
    changeCard("Stack frames", columns("Function"), data.frames ?? []),
  ];
}

function unitCards(unit) {
  const blame = {
    title: "Pass whose effect changed most",
    value: (row) => row.blame.pass,
    show: (pass, row) => [pass, " ", change(row.blame.change)],
    text: true,
  };
  const columns = (title) => [
    text(title, "name", "name"),
    ...sides,
    pair("Instances", "instances"),
    text("Status", "status", "faint"),
    blame,
    text("File", "file", "faint"),
  ];
  const pass = view.get("pass");
  const functions = unit.functions.filter((row) => !pass || row.blame.pass === pass);
  const title = `Functions, in ${unit.unit}`;
  const onPick = (row) => go({ pass: row.pass, at: title });
  const clear =
    pass &&
    html(
      "p",
      { class: "more" },
      `Only those in which the effect of ${pass} changed most.`,
      html("button", { click: () => go({ pass: null }) }, "Show all"),
    );
  return [
    changeCard(`Passes, in ${unit.unit}`, [text("Pass", "pass"), ...sides], unit.passes, {
      onPick,
    }),
    changeCard(`Generics, in ${unit.unit}`, columns("Generic"), unit.generics),
    clear,
    changeCard(title, columns("Function"), functions),
  ];
}

start(() => {
  const { bytes, time, units } = data;
  const times = [...(time?.phases ?? []), ...(time?.compiles ?? [])];
  const timeColumns = [
    text("Phase or compile", "name", "name"),
    number("New", "new", duration),
    number("Old", "old", duration),
  ];
  const gates = [data.gate, data.byte_gate, data.ram_gate, data.stack_gate, data.change_gate];
  const failures = gates.flatMap((gate) => gate?.failures ?? []);
  const lines = (all) => all.map((line) => ({ line }));
  const alone = [...data.units_only_in_old, ...data.units_only_in_new];
  const flaws = [
    ...(data.region_verdicts ?? []),
    ...(data.complete ? [] : ["A recording is incomplete: its sizes are not final."]),
    ...failures.map((why) => `Gate failed: ${why}`),
    ...alone.map((unit) => `Not compared: only one recording has ${unit}.`),
  ];
  showPage("comparison", null, [
    flaws.length > 0 &&
      html(
        "section",
        { class: "flaw" },
        flaws.map((flaw) => html("pre", {}, flaw)),
      ),
    regionCard(),
    tiles(
      bytes && totalTile("Bytes", bytes, bytes.old, bytes.new),
      data.ram?.change ? totalTile("RAM", data.ram, data.ram.old, data.ram.new) : null,
      data.file?.text && totalTile("File", data.file, data.file.old, data.file.new),
      units.map((unit) => totalTile(unit.unit, unit, unit.old.end, unit.new.end)),
    ),
    listCard("What differs in the inputs", [text("Input", "line")], lines(data.inputs.lines)),
    listCard("Why", [number("Bytes", "change", change), text("Cause", "text")], data.causes ?? []),
    listCard(
      "Same size, other content",
      [text("Symbol", "name", "name"), number("Bytes", "bytes")],
      data.same_size_changes ?? [],
    ),
    listCard(
      "Optimizations that stopped or started",
      [text("Place", "text")],
      data.optimizations ?? [],
    ),
    bytes ? byteCards(bytes) : [],
    memoryCards(),
    units.flatMap(unitCards),
    listCard("CPU time, beyond noise", timeColumns, times),
  ]);
});
