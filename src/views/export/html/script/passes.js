// What the passes did to one unit's instructions.

import { go, resetOf, setting } from "./address.js";
import { card, listCard, menu, narrowedNote, tableCard, tile, tiles } from "./cards.js";
import { chart, sparkline } from "./chart.js";
import { CPU_COLUMN, growthColumn, SIZE_COLUMNS, sizeTiles } from "./columns.js";
import { change, count, counted, duration, html, meaning, note, trend } from "./dom.js";
import { openFunction } from "./panel.js";
import { data, isInScope, passesOf, unpackSteps, unpackTotals } from "./report_data.js";
import { ifAny, number, text } from "./table.js";

const FUNCTIONS = "Functions";
const CURVE = "Size over the pipeline";

/** @type {(changes: Record<string, string>) => void} */
const narrowFunctions = (changes) =>
  go({ ...resetOf(FUNCTIONS), pass: null, generic: null, ...changes, at: FUNCTIONS });

/** @type {(name: Column<PassTotals>, title: string, main: (row: PassTotals) => number, rows: PassTotals[]) => Column<PassTotals>[]} */
const effectColumns = (name, title, main, rows) => {
  const most = Math.max(1, ...rows.map((row) => Math.abs(main(row))));
  /** @type {(net: number) => Content} */
  const withBar = (net) => [
    html("span", { class: `bar ${trend(net)}`, style: `width:${(90 * Math.abs(net)) / most}px` }),
    html("span", { class: "figure" }, change(net)),
  ];
  return [
    name,
    number(title, main, withBar),
    number("Added", (row) => row.added),
    number("Removed", (row) => row.removed),
    {
      ...ifAny("Moved", (row) => row.moved),
      hint: "The part of both that only moved between functions",
    },
    CPU_COLUMN,
    number("Runs", (row) => row.runs),
    {
      ...number(
        "No change",
        (row) => row.unchanged,
        (percent) => `${percent}%`,
      ),
      hint: "Runs that changed no count",
    },
  ];
};

/** @type {(unit: Unit, totals: Totals) => Content} */
const passesCard = (unit, totals) => {
  const rows = unpackTotals(totals.passes).sort(
    (a, b) => Math.abs(b.lasting) - Math.abs(a.lasting),
  );
  const columns = effectColumns(
    text("Pass", (row) => row.name, "pass"),
    "Lasting",
    (row) => row.lasting,
    rows,
  );
  columns.push(text("What it does", (row) => meaning(row.name), "prose faint"));
  /** @type {TableOptions<PassTotals>} */
  const options = {
    page: 6,
    canPick: (row) => row.added + row.removed > 0,
    onPick: (row) => narrowFunctions({ pass: row.name }),
  };
  const linking =
    rows.some((row) => row.name === "(linking)") && ` (linking) is no pass: ${unit.linking}.`;
  const about = [
    `In ${unit.unit}. Lasting growth leaves out what a pass added only to prepare for others.`,
    linking,
  ];
  return listCard("Passes", columns, rows, options, note(about));
};

/** @type {(unit: Unit, totals: Totals) => Content} */
const stagesCard = (unit, totals) => {
  const rows = unpackTotals(totals.stages).filter((row) => row.name);
  const columns = effectColumns(
    text("Stage", (row) => row.name),
    "Net",
    (row) => row.net,
    rows,
  );
  return listCard("Stages", columns, rows, {}, note(`In ${unit.unit}.`));
};

/** @type {(unit: Unit, scope: Scope | undefined) => Content} */
const functionsCard = (unit, scope) => {
  const [pass, generic] = [setting("pass"), setting("generic")];
  /** @type {(row: FunctionData) => number | undefined} */
  const byPass = (row) =>
    pass ? passesOf(row).find((growth) => growth.pass === pass)?.net : undefined;
  /** @type {Column<FunctionData>[]} */
  const columns = [
    text("Function", (row) => row.name, "name"),
    number("By this pass", byPass, change),
    ...SIZE_COLUMNS,
    number(
      "Bytes",
      (row) => row.bytes,
      (bytes, row) => (row.fate === "shipped" ? count(bytes) : note(row.fate)),
    ),
    number(
      "Timeline",
      (row) => row.timeline?.length || null,
      (_, row) => sparkline(unpackSteps(row.timeline ?? []), row.peak),
    ),
    {
      ...ifAny("Moved in", (row) => row.moved_in),
      hint: "Taken over from other functions, so not new code",
    },
    CPU_COLUMN,
    growthColumn("Pass that added most", (row) => row.blame),
    text("Module", (row) => (unit.modules.length > 1 ? row.module : null), "faint"),
  ];
  const rows = unit.functions.filter(
    (row) =>
      isInScope(row.module, scope) &&
      (!pass || byPass(row) !== undefined) &&
      (!generic || row.generic === generic),
  );
  if (pass) rows.sort((a, b) => Math.abs(byPass(b) ?? 0) - Math.abs(byPass(a) ?? 0));
  const aboutPass = data.texts.includes(pass ?? "")
    ? `${pass} changed ${counted(rows.length, "function")}${scope ? " here" : ""}.`
    : `This report has no pass called ${pass}.`;
  const kept = unit.functions.length;
  return tableCard(
    FUNCTIONS,
    columns,
    rows,
    { sortBy: pass ? null : "Change", onPick: (row) => openFunction(row) },
    pass && narrowedNote(aboutPass, "pass"),
    generic && narrowedNote(`Only the instances of ${generic}.`, "generic"),
    unit.all_functions > kept &&
      note(
        `The page has only the ${count(kept)} largest of ${count(unit.all_functions)} functions.`,
      ),
  );
};

/** @type {(unit: Unit, totals: Totals) => Content} */
const genericsCard = (unit, totals) => {
  /** @type {Column<Generic>[]} */
  const columns = [
    text("Generic", (row) => row.name, "name"),
    number("End", (row) => row.end),
    number("Instances", (row) => row.instances),
    number("Start", (row) => row.start),
    number("Change", (row) => row.change, change),
    growthColumn("Pass that added most", (row) => row.blame),
  ];
  /** @type {TableOptions<Generic>} */
  const options = {
    page: 8,
    all: totals.all_generics,
    onPick: (row) => narrowFunctions({ generic: row.name }),
  };
  const about = note(`In ${unit.unit}, for the instances that remain at the end.`);
  return listCard("Instructions by generic", columns, totals.generics ?? [], options, about);
};

/** @type {(modules: ModuleData[]) => Content} */
const curveCard = (modules) => {
  const module = modules.find((each) => each.name === setting("module")) ?? modules[0];
  const steps = unpackSteps(module.curve);
  const options = modules.map(({ name }) => ({ value: name, words: name }));
  const choice =
    modules.length > 1 && menu("Module", options, module.name, (name) => go({ module: name }));
  return card(
    CURVE,
    choice,
    chart(steps, (place) => steps[place].number, true, 270),
  );
};

/** @type {(modules: ModuleData[]) => Content} */
const modulesCard = (modules) => {
  /** @type {Column<ModuleData>[]} */
  const columns = [
    text("Module", (row) => row.name, "name"),
    ...SIZE_COLUMNS,
    CPU_COLUMN,
    number("Runs", (row) => row.runs),
  ];
  return (
    modules.length > 1 &&
    listCard("Modules", columns, modules, {
      onPick: (row) => go({ scope: row.scope, module: row.name, at: CURVE }),
    })
  );
};

/** @type {(counters: CounterTable, scope: Scope | undefined) => Content} */
const counterCard = ({ title, columns, rows, all_rows: allRows }, scope) => {
  // The last column names the unit, which says nothing if there is only one.
  /** @type {Column<CounterRow>[]} */
  const all = columns.slice(0, data.units.length > 1 ? undefined : -1).map((name, place) => ({
    title: name[0].toUpperCase() + name.slice(1).replaceAll("_", " "),
    value: (row) => row[place],
    isText: rows.some((row) => typeof row[place] === "string"),
    kind: name === "pass" ? "pass" : undefined,
  }));
  const texts = all.filter((column) => column.isText);
  const name =
    texts.find((column) => ["Callee", "Variable", "Description"].includes(column.title)) ??
    texts[0];
  const modulePlace = columns.indexOf("module");
  return listCard(
    `Counters: ${title.toLowerCase()}`,
    name ? [name, ...all.filter((column) => column !== name)] : all,
    rows.filter((row) => modulePlace < 0 || isInScope(String(row[modulePlace]), scope)),
    { page: 8, searched: (row) => texts.map((column) => column.value(row)).join(" ") },
    scope && modulePlace < 0 && note("Of the whole build."),
    allRows > rows.length &&
      note(`The page has only the first ${count(rows.length)} of ${count(allRows)}.`),
  );
};

/** @type {(unit: Unit, scope: Scope | undefined) => Content} */
export const unitCards = (unit, scope) => {
  const totals = scope ? unit.scopes.find((each) => each.name === scope.name) : unit.whole;
  if (!totals)
    return html(
      "p",
      {},
      `This build has no ${unit.unit} for ${scope?.name}, so there are no passes to show.`,
    );
  const modules = unit.modules
    .filter((module) => isInScope(module.name, scope))
    .sort((a, b) => b.peak - a.peak);
  const runs = [
    totals.cpu && `${duration(totals.cpu)} of CPU`,
    typeof totals.unchanged === "number" && `${totals.unchanged}% changed no count`,
  ];
  return [
    tiles(
      sizeTiles(totals, unit.unit, totals.ends_before_lto ? "Handed to LTO" : undefined),
      tile("Pass runs", count(totals.runs), runs.filter(Boolean).join(" · ")),
      totals.grower &&
        tile("Added most", totals.grower.pass, [change(totals.grower.net), " that lasted"]),
    ),
    totals.ends_before_lto &&
      html(
        "p",
        {},
        "These passes ran before the link. The merged module, which has the rest, is in the menu above.",
      ),
    unit.merged_loop_passes &&
      html(
        "p",
        {},
        "Some loop passes were merged. Record with --no-merge-loop-passes to part them.",
      ),
    !totals.passes &&
      html(
        "p",
        {},
        "The page had no room for the passes, stages and generics of this part of the build.",
      ),
    curveCard(modules),
    passesCard(unit, totals),
    functionsCard(unit, scope),
    stagesCard(unit, totals),
    genericsCard(unit, totals),
    modulesCard(modules),
    data.tables.map((counters) => counterCard(counters, scope)),
  ];
};
