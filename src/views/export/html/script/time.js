// Where the build's time went.

import { go } from "./address.js";
import { listCard } from "./cards.js";
import { CPU_COLUMN, growthColumn } from "./columns.js";
import { count, duration, html, meaning, note } from "./dom.js";
import { openFunction } from "./panel.js";
import { data, isInScope, scopeCalled, scopeOfModule } from "./report_data.js";
import { ifAny, number, text } from "./table.js";

/** @type {{key: PhaseKey, title: string}[]} */
const PHASES = [
  { key: "front_end", title: "Front end" },
  { key: "optimizer", title: "Optimizer" },
  { key: "code_generation", title: "Code generation" },
  { key: "link", title: "Link" },
  { key: "unsplit", title: "Not split" },
  { key: "rest", title: "Other programs" },
];

/** @type {(phases: Phases) => Content} */
const phaseBar = (phases) => {
  const parts = PHASES.map(({ key, title }) => ({
    title,
    kind: `phase-${key}`,
    cpu: phases[key] ?? 0,
  })).filter((part) => part.cpu > 0);
  return [
    html(
      "div",
      { class: "phases" },
      parts.map(({ title, kind, cpu }) =>
        html("span", { class: kind, style: `flex:${cpu}`, title }),
      ),
    ),
    html(
      "p",
      { class: "legend" },
      parts.map(({ title, kind, cpu }) =>
        html("span", {}, html("i", { class: kind }), `${title} ${duration(cpu)}`),
      ),
    ),
  ];
};

/** @type {(time: TimeData, scope: Scope | undefined) => Content} */
const compilesCard = (time, scope) => {
  const { lto, build_tools: buildTools } = time.subtotals;
  const lines = [
    time.headline,
    lto > 0 && `LTO takes ${duration(lto)} of that.`,
    buildTools > 0 && `Build scripts and proc macros take ${duration(buildTools)} of that.`,
    ...time.not_measured.map((what) => `Not measured: ${what}.`),
  ];
  /** @type {Column<Compile>[]} */
  const columns = [
    text("Compile", (row) => row.name, "name"),
    CPU_COLUMN,
    ...PHASES.map(({ key, title }) =>
      ifAny(title, (/** @type {Compile} */ row) => row[key], duration),
    ),
    number(
      "Memory",
      (row) => row.peak_memory,
      (bytes) => `${count(Math.floor(bytes / 2 ** 20))} MB`,
    ),
  ];
  return listCard(
    "Time",
    columns,
    time.compiles.filter((compile) => !scope || compile.scope === scope.name),
    {
      page: 6,
      canPick: (row) => !scope && Boolean(scopeCalled(row.scope)),
      onPick: (row) => go({ scope: row.scope, module: null, at: "Time" }),
    },
    phaseBar((scope ? scope.phases : time.phases) ?? {}),
    !scope && lines.map((line) => line && html("p", { class: "more" }, line)),
  );
};

/** @type {(time: TimeData) => Content} */
const wholeBuildCards = (time) => {
  /** @type {Column<{name: string, wall: number}>[]} */
  const pathColumns = [
    text("Command", (row) => row.name, "name"),
    number("Adds", (row) => row.wall, duration),
  ];
  /** @type {Column<PassTime>[]} */
  const passColumns = [
    text("Pass", (row) => row.pass, "pass"),
    CPU_COLUMN,
    text("What it does", (row) => meaning(row.pass), "prose faint"),
  ];
  const path = time.compiles.length > 1 ? (time.critical_path?.steps ?? []) : [];
  return [
    listCard(
      "Critical path",
      pathColumns,
      path,
      {},
      note(["Each command waits for the one above it. ", time.about_cores]),
    ),
    listCard("Slowest passes", passColumns, time.passes, { page: 6 }),
  ];
};

/** @type {(run: SlowRun) => void} */
const openRun = (run) => {
  for (const unit of data.units.filter((each) =>
    each.modules.some((module) => module.name === run.module),
  )) {
    const copies = unit.functions.filter((summary) => summary.name === run.functions[0]);
    const summary =
      copies.find((copy) => copy.module === run.module) ??
      copies.find((copy) => copy.fate === "shipped") ??
      copies[0];
    if (summary) {
      openFunction(summary, unit);
      return;
    }
  }
  go({ scope: scopeOfModule(run.module), module: run.module, at: "Size over the pipeline" });
};

/** @type {(scope: Scope | undefined) => Content} */
const runsCard = (scope) => {
  /** @type {Column<SlowRun>[]} */
  const columns = [
    text("On", (run) => run.functions.join(", ") || `all of ${run.module}`, "name"),
    CPU_COLUMN,
    text("Pass", (run) => run.pass, "pass"),
    number("Size", (run) => run.instructions),
    growthColumn("Grown to that by", (run) => run.grown_by),
    text("Module", (run) => run.module, "faint"),
  ];
  const runs = data.slowest_runs.filter((run) => isInScope(run.module, scope));
  /** @type {TableOptions<SlowRun>} */
  const options = {
    page: 6,
    onPick: openRun,
    canPick: (run) => Boolean(scopeOfModule(run.module)),
  };
  const about = `Of the build's ${data.slowest_runs.length} slowest. A slow pass is often the victim of an earlier one.`;
  return listCard("Slowest runs", columns, runs, options, note(about));
};

/** @type {(scope: Scope | undefined) => Content} */
export const timeCards = (scope) => [
  data.time && [compilesCard(data.time, scope), !scope && wholeBuildCards(data.time)],
  runsCard(scope),
];
