// The report of one recording.

const sizes = [
  number("Change", "change", change),
  number("Start", "start"),
  number("Peak", "peak"),
  number("End", "end"),
];
const time = number("Time", "duration", duration);
const share = (growth) => [
  growth.pass,
  " ",
  change(growth.net),
  growth.runs > 1 && html("small", {}, ` in ${growth.runs} runs`),
];
const blame = (title, key) => ({
  title,
  value: (row) => row[key]?.pass,
  show: (_, row) => share(row[key]),
  text: true,
});
const moduleColumns = (unit) =>
  unit.modules.length > 1 ? [text("Module", "module", "faint")] : [];
const unchanged = (totals) =>
  totals.unchanged_runs == null || !totals.runs
    ? null
    : Math.floor((100 * totals.unchanged_runs) / totals.runs);

function sizeTiles({ start, peak, end }, unit) {
  const percent = start ? ` (${signed(Math.round((1000 * (end - start)) / start) / 10)}%)` : "";
  const over = peak > start ? `${signed(peak - start)} over the start` : "never above the start";
  return [
    tile("At the start", count(start), unit),
    tile("At the peak", count(peak), over),
    tile("At the end", count(end), [change(end - start), percent]),
  ];
}

function effectColumns(name, main, rows) {
  const most = Math.max(1, ...rows.map((row) => Math.abs(main.value(row))));
  const bar = (net) =>
    html("span", { class: `bar ${trend(net)}`, style: `width:${(110 * Math.abs(net)) / most}px` });
  return [
    name,
    { ...main, show: (net) => [bar(net), html("span", { class: "figure" }, change(net))] },
    number("Added", "added"),
    number("Removed", "removed"),
    ifAny("Moved", "moved", "The part of both that only moved between functions"),
    time,
    number("Runs", "runs"),
    {
      title: "No change",
      value: unchanged,
      show: (percent) => `${percent}%`,
      hint: "Runs that changed no count",
    },
  ];
}

function passesCard(unit) {
  const rows = [...unit.passes].sort((a, b) => Math.abs(b.lasting) - Math.abs(a.lasting));
  const lasting = {
    ...number("Lasting", "lasting"),
    hint: "Net, without what only prepared for other passes",
  };
  const onPick = (row) =>
    go({ pass: row.pass, "Functions.q": null, "Functions.sort": null, at: "Functions" });
  const linking =
    rows.some((row) => row.pass === "(linking)") && note(`(linking) is no pass: ${unit.linking}.`);
  const lacking =
    unit.lacks_passes && note("The page had no room for the passes of all these modules.");
  return listCard(
    "Passes",
    effectColumns(text("Pass", "pass"), lasting, rows),
    rows,
    { page: 6, onPick },
    linking,
    lacking,
  );
}

function functionsCard(unit, scope) {
  const pass = view.get("pass");
  const ofPass = (row) => row.passes.find((at) => at.pass === pass)?.net;
  const columns = [
    text("Function", "name", "name"),
    { title: "By this pass", value: ofPass, show: change },
    ...sizes,
    {
      title: "Bytes",
      value: (row) => row.bytes,
      show: (bytes, row) => (row.fate === "shipped" ? count(bytes) : note(row.fate)),
    },
    {
      title: "Timeline",
      value: (row) => row.timeline?.length || null,
      show: (_, row) => sparkline(unpack(row.timeline), row.peak),
    },
    ifAny("Moved in", "moved_in", "Taken over from other functions, so not new code"),
    time,
    blame("Pass that added most", "blame"),
    ...moduleColumns(unit),
  ];
  const rows = pass ? unit.functions.filter((row) => ofPass(row) != null) : unit.functions;
  if (pass) rows.sort((a, b) => Math.abs(ofPass(b)) - Math.abs(ofPass(a)));
  const list = table("Functions", columns, rows, {
    sortBy: pass ? null : "Change",
    onPick: openFunction,
  });
  const clear = html(
    "button",
    { click: () => go({ pass: null }), "data-key": "Functions search" },
    "Show all",
  );
  const kept = currentUnit().functions.length;
  return card(
    "Functions",
    list.search("Search"),
    pass &&
      html(
        "p",
        { class: "more" },
        `${pass} changed ${counted(rows.length, "function")}${scope.name ? " here" : ""}.`,
        clear,
      ),
    list,
    unit.all_functions > kept &&
      note(
        `The page has only the ${count(kept)} largest of ${count(unit.all_functions)} functions.`,
      ),
  );
}

function sizeCard(unit) {
  const modules = [...unit.modules].sort((a, b) => b.peak - a.peak);
  const module = modules.find((at) => at.name === view.get("module")) ?? modules[0];
  if (!module) return null;
  const points = unpack(module.curve);
  const names = modules.map(({ name }) => [name, name]);
  const choice =
    modules.length > 1 && menu("Module", names, module.name, (name) => go({ module: name }));
  return card(
    "Size over the pipeline",
    choice,
    chart(points, (at) => points[at].number, true, 270),
  );
}

function counterCard({ title, columns, rows, all_rows }, unit, scope) {
  const column = (name, at) => ({
    title: name[0].toUpperCase() + name.slice(1).replaceAll("_", " "),
    value: (row) => row[at],
    text: rows.some((row) => typeof row[at] === "string"),
  });
  const all = columns.slice(0, data.units.length > 1 ? undefined : -1).map(column);
  const name =
    all.find((at) => ["Callee", "Variable", "Description"].includes(at.title)) ??
    all.find((at) => at.text);
  const shown = name ? [name, ...all.filter((at) => at !== name)] : all;
  const place = columns.indexOf("module");
  const isHere = (row) => place < 0 || scope.has(unit.byLabel.get(row[place]) ?? {});
  const names = (row) =>
    shown
      .filter((at) => at.text)
      .map((at) => at.value(row))
      .join(" ");
  const [own, whole] = [
    rows.filter(isHere),
    scope.name && place < 0 && note("Of the whole build."),
  ];
  const cut =
    all_rows > rows.length &&
    note(`The page has only the first ${count(rows.length)} of ${count(all_rows)}.`);
  return listCard(`Counters: ${title.toLowerCase()}`, shown, own, { page: 8, names }, whole, cut);
}

function unitCards(unit, scope) {
  const { total, passes, generics, slowest_runs } = unit;
  const grower = highest(
    passes.filter((at) => at.lasting > 0 && at.pass !== "(linking)"),
    (at) => at.lasting,
  );
  const runs = [
    total.duration && duration(total.duration),
    unchanged(total) != null && `${unchanged(total)}% changed no count`,
  ];
  const genericColumns = [
    text("Generic", "name", "name"),
    sizes[3],
    number("Instances", "instances"),
    sizes[1],
    sizes[0],
    blame("Pass that added most", "blame"),
  ];
  const target = (run) => run.functions.join(", ") || `all of ${run.module}`;
  const slowColumns = [
    { ...text("On", "function", "name"), value: target },
    time,
    text("Pass", "pass"),
    number("Size", "instructions"),
    blame("Grown to that by", "grown_by"),
    ...moduleColumns(unit),
  ];
  const sourceOf = (run) => unit.byLabel.get(run.module).source;
  const openRun = (run) =>
    run.function
      ? openByName(run.function, sourceOf(run))
      : go({ scope: sourceOf(run), module: run.module, at: "Size over the pipeline" });
  const narrow = (module) =>
    go({ scope: module.source, module: module.name, at: "Size over the pipeline" });
  const modules = unit.modules.length > 1 ? [...unit.modules].sort((a, b) => b.peak - a.peak) : [];
  return [
    tiles(
      sizeTiles(unit, unit.unit),
      tile("Pass runs", count(total.runs), runs.filter(Boolean).join(" · ")),
      grower && tile("Added most", grower.pass, [change(grower.lasting), " that lasted"]),
    ),
    unit.merged_loop_passes &&
      html(
        "p",
        {},
        "Some loop passes were merged. Record with --no-merge-loop-passes to part them.",
      ),
    sizeCard(unit),
    passesCard(unit),
    functionsCard(unit, scope),
    listCard(
      "Stages",
      effectColumns(text("Stage", "stage"), number("Net", "net"), unit.stages),
      unit.stages,
    ),
    listCard(
      "Generics and templates",
      genericColumns,
      generics,
      { page: 8, all: unit.all_generics },
      note("The instances that remain at the end"),
    ),
    listCard(
      "Slowest runs",
      slowColumns,
      slowest_runs,
      { page: 6, onPick: openRun },
      note(
        `Of the build's ${data.top} slowest. A slow pass is often the victim of an earlier one.`,
      ),
    ),
    listCard(
      "Modules",
      [text("Module", "name", "name"), ...sizes, time, number("Runs", "runs")],
      modules,
      { onPick: narrow },
    ),
    ...data.tables.map((counters) => counterCard(counters, unit, scope)),
  ];
}

function controls(unit, scope) {
  const distinct = (key) =>
    [...new Set(unit.modules.map((module) => module[key]).filter(Boolean))].sort();
  const scopes = [
    ...distinct("crate").map((name) => [name, `crate ${name}`]),
    ...distinct("source").map((name) => [name, name]),
  ];
  const choose = (name) => go({ scope: name, module: null, at: null });
  const tab = (other) => {
    const click = () => go({ unit: other.unit, pass: null, module: null, "Functions.q": null });
    return html(
      "button",
      { "aria-pressed": other === unit, "data-key": other.unit, click },
      other.unit,
    );
  };
  const narrowing =
    distinct("source").length > 1 &&
    menu("Narrow to", [["", "The whole build"], ...scopes], scope.name ?? "", choose);
  return html(
    "nav",
    { class: "controls" },
    narrowing,
    data.units.length > 1 && data.units.map(tab),
  );
}

start((changed) => {
  const [unit, scope] = [currentUnit(), currentScope()];
  const isElsewhere = (key) =>
    !/^(function|in|at)$|^(steps|Inlined callees|Lost variables)\./.test(key);
  if (changed?.some(isElsewhere) ?? true) {
    const whole =
      unit?.modules.length === 1
        ? unit.modules[0].name
        : counted(unit?.modules.length ?? 0, "module");
    const flaws = data.flaws.slice(0, 20).map((flaw) => html("pre", {}, flaw));
    showPage(
      scope.name ?? (unit ? whole : data.bytes.artifacts[0].name),
      unit && controls(unit, scope),
      [
        !data.complete &&
          html("section", { class: "flaw" }, html("h2", {}, "The recording is incomplete"), flaws),
        byteCards(scope),
        timeCard(scope),
        unit ? unitCards(narrowed(unit, scope), scope) : [],
      ],
    );
  }
  showPanel(unit);
});
