// The report itself.

const data = JSON.parse(document.getElementById("data").textContent);
const dialog = document.querySelector("dialog");
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());

const unpack = (points) =>
  points.map(([number, pass, stage, size, growth, moved, opcodes]) => ({
    number,
    pass: data.texts[pass],
    stage: data.texts[stage],
    size,
    growth,
    moved,
    opcodes,
  }));

const number = (title, key, show) => ({ title, value: (row) => row[key], show });
const ifAny = (title, key, hint) => ({ title, value: (row) => row[key] || null, hint });
const text = (title, key, kind) => ({ title, value: (row) => row[key] || null, text: true, kind });
const sizes = [
  number("Start", "start"),
  number("Peak", "peak"),
  number("End", "end"),
  number("Change", "change", change),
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

const card = (title, extra, ...content) =>
  html(
    "section",
    { "aria-label": title },
    html("header", {}, html("h2", {}, title), extra),
    ...content,
  );
const note = (words) => html("small", {}, words);
const tile = (label, value, below) =>
  html("div", { class: "tile" }, note(label), html("strong", {}, value), html("small", {}, below));
const search = (label, list, textOf) => {
  const input = ({ target }) => {
    const words = target.value.toLowerCase().split(/\s+/);
    list.keep((row) => words.every((word) => textOf(row).toLowerCase().includes(word)));
  };
  return html("input", { type: "search", placeholder: label, "aria-label": label, input });
};

function sizeTiles({ start, peak, end }, unit) {
  const percent = start ? ` (${signed(Math.round((1000 * (end - start)) / start) / 10)}%)` : "";
  return [
    tile("At the start", count(start), unit),
    tile(
      "At the peak",
      count(peak),
      peak > start ? `${signed(peak - start)} over the start` : "never above the start",
    ),
    tile("At the end", count(end), [change(end - start), percent]),
  ];
}

function openFunction(unit, summary) {
  const points = unpack(summary.timeline ?? []);
  const bar = (size) => html("span", { class: "bar", style: `width:${(90 * size) / summary.peak}px` });
  const steps = table(
    [
      number("Number", "number", String),
      text("Pass", "pass"),
      number("Size", "size", (size) => [bar(size), html("span", { class: "figure" }, count(size))]),
      { title: "Change", value: (row) => row.growth || null, show: change },
      { ...ifAny("Moved", "moved", "Only moved from, or to, other functions"), show: signed },
      text("Opcodes", "opcodes", "faint"),
    ],
    points,
    { page: 200 },
  );
  const callees = summary.inlined_callees.map((callee) => `${callee.name} ${signed(callee.added)}`);
  const close = html("button", { click: () => dialog.close() }, "Close");
  const content = html(
    "div",
    {},
    html("header", {}, html("h2", { class: "name" }, summary.name), close),
    html("p", { class: "faint" }, summary.symbol !== summary.name && `${summary.symbol} · `, summary.module),
    html("div", { class: "tiles" }, sizeTiles(summary, unit.unit)),
    summary.blame &&
      html(
        "p",
        {},
        "Most to blame: ",
        share(summary.blame),
        summary.moved_in > 0 && `. ${count(summary.moved_in)} only moved here from other functions.`,
      ),
    summary.moved_code_grown_by &&
      html("p", {}, "The moved code had been grown by ", share(summary.moved_code_grown_by)),
    callees.length > 0 && html("p", {}, `Inlined: ${callees.join(", ")}`),
    summary.timeline
      ? [chart(points, (at) => at, false, 230), steps]
      : html("p", {}, "The page had no room for this timeline. `passdelta show` prints it."),
  );
  dialog.replaceChildren(content);
  dialog.showModal();
  dialog.scrollTop = 0;
}

function effects(title, key, rows, options) {
  const most = Math.max(1, Math.abs(highest(rows, (row) => Math.abs(row.net))?.net ?? 0));
  const bar = (net) =>
    html("span", { class: `bar ${trend(net)}`, style: `width:${(110 * Math.abs(net)) / most}px` });
  const columns = [
    text(title, key),
    number("Net", "net", (net) => [bar(net), html("span", { class: "figure" }, change(net))]),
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
  return table(columns, rows, options);
}

function passesCard(unit) {
  const rows = [...unit.passes].sort((a, b) => Math.abs(b.net) - Math.abs(a.net));
  const list = effects("Pass", "pass", rows, { page: 5 });
  return card(
    "Passes",
    search("Search passes", list, (row) => row.pass),
    list,
  );
}

function functionsCard(unit) {
  const life = (_, row) => sparkline(unpack(row.timeline), row.peak);
  const columns = [
    text("Function", "name", "name"),
    {
      title: "Timeline",
      value: (row) => (row.timeline?.length ? row.timeline.length : null),
      show: life,
    },
    ...sizes,
    {
      title: "Bytes",
      value: (row) => row.bytes,
      show: (bytes, row) => (row.fate === "shipped" ? count(bytes) : note(row.fate)),
    },
    ifAny("Moved in", "moved_in", "Taken over from other functions, so not new code"),
    time,
    blame("Most to blame", "blame"),
    ...moduleColumns(unit),
  ];
  const list = table(columns, unit.functions, {
    sortBy: "Change",
    onPick: (row) => openFunction(unit, row),
  });
  // The name of an only module would match every function.
  const textOf = (row) =>
    [row.name, row.symbol, row.blame?.pass, unit.modules.length > 1 ? row.module : ""].join(" ");
  const isCut = unit.all_functions > unit.functions.length;
  const cut =
    isCut &&
    note(
      `Only the ${count(unit.functions.length)} largest of ${count(unit.all_functions)} are here.`,
    );
  return card("Functions", search("Search functions", list, textOf), list, cut);
}

function sizeCards(unit) {
  const modules = [...unit.modules].sort((a, b) => b.peak - a.peak);
  const holder = html("div");
  const draw = (at) => {
    const points = unpack(modules[at].curve);
    holder.replaceChildren(chart(points, (point) => points[point].number, true, 270));
  };
  const options = modules.map((module) => html("option", {}, module.name));
  const menu = html(
    "select",
    { "aria-label": "Module", change: () => draw(menu.selectedIndex) },
    options,
  );
  const size = card("Module size over the pipeline", modules.length > 1 && menu, holder);
  draw(0);
  const onPick = (row) => (
    draw((menu.selectedIndex = modules.indexOf(row))),
    size.scrollIntoView()
  );
  const list = table(
    [text("Module", "name", "name"), ...sizes, time, number("Runs", "runs")],
    modules,
    { onPick },
  );
  return [
    size,
    modules.length > 1 &&
      card(
        "Modules",
        search("Search modules", list, (row) => row.name),
        list,
      ),
  ];
}

function counterCard({ title, columns, rows, all_rows }) {
  const column = (name, at) => ({
    title: name[0].toUpperCase() + name.slice(1).replaceAll("_", " "),
    value: (row) => row[at],
    text: rows.some((row) => typeof row[at] === "string"),
  });
  const list = table(columns.slice(0, data.units.length > 1 ? undefined : -1).map(column), rows, {
    page: 8,
  });
  const cut =
    all_rows > rows.length &&
    note(`Only the first ${count(rows.length)} of ${count(all_rows)} are here.`);
  return card(
    `Counters: ${title.toLowerCase()}`,
    search("Search", list, (row) => row.join(" ")),
    list,
    cut,
  );
}

function showUnit(unit) {
  const name =
    unit.modules.length === 1 ? unit.modules[0].name : counted(unit.modules.length, "module");
  document.title = `${name} · passdelta`;
  const tab = (other) =>
    html("button", { "aria-pressed": other === unit, click: () => showUnit(other) }, other.unit);
  const { total, passes, generics, slowest_runs } = unit;
  const grower = passes[0]?.net > 0 && passes[0];
  const runs = total.duration == null ? [] : [duration(total.duration)];
  if (unchanged(total) != null) runs.push(`${unchanged(total)}% changed no count`);
  const [size, modules] = sizeCards(unit);
  const genericColumns = [
    text("Generic", "name", "name"),
    number("Instances", "instances"),
    sizes[0],
    sizes[2],
    sizes[3],
    blame("Most to blame", "blame"),
  ];
  const slowColumns = [
    text("Pass", "pass"),
    time,
    text("Function", "function", "name"),
    number("Size", "instructions"),
    blame("Grown to that by", "grown_by"),
    ...moduleColumns(unit),
  ];
  const parts = [
    html(
      "header",
      {},
      html("h1", {}, html("span", {}, "passdelta "), name),
      data.units.length > 1 && html("nav", {}, data.units.map(tab)),
    ),
    !data.complete &&
      html(
        "section",
        { class: "flaw" },
        html("h2", {}, "The recording is incomplete"),
        data.flaws.slice(0, 20).map((flaw) => html("pre", {}, flaw)),
      ),
    ...byteCards(data.bytes),
    html(
      "div",
      { class: "tiles" },
      sizeTiles(unit, unit.unit),
      tile("Pass runs", count(total.runs), runs.join(" · ")),
      grower && tile("Added most", grower.pass, [change(grower.net), " net"]),
    ),
    unit.merged_loop_passes &&
      html(
        "p",
        {},
        "Some loop passes were merged. Record with --no-merge-loop-passes to part them.",
      ),
    size,
    passesCard(unit),
    functionsCard(unit),
    card("Stages", null, effects("Stage", "stage", unit.stages)),
    generics.length > 0 &&
      card(
        "Generics and templates",
        note("The instances that remain at the end"),
        table(genericColumns, generics, { page: 8 }),
      ),
    slowest_runs.length > 0 &&
      card(
        "Slowest runs",
        note("A slow pass is often the victim of an earlier one"),
        table(slowColumns, slowest_runs, { page: 6 }),
      ),
    modules,
    ...data.tables.map(counterCard),
  ];
  document.querySelector("main").replaceChildren(...parts.filter(Boolean));
}

if (data.units.length) showUnit(data.units[0]);
else document.querySelector("main").replaceChildren(...byteCards(data.bytes));
