// Unpacks the units, and narrows one to a module or a crate.

const unpack = (points) =>
  points.map(([number, pass, stage, size, growth, moved, blocks, time, ...texts]) => {
    const [opcodes, partner, callees] = texts.map((at) => data.texts[at]);
    [pass, stage] = [data.texts[pass], data.texts[stage]];
    return { number, pass, stage, size, growth, moved, blocks, time, opcodes, partner, callees };
  });

for (const unit of data.units) {
  unit.byLabel = new Map(unit.modules.map((module) => [module.name, module]));
  for (const summary of unit.functions) {
    const { source, crate } = unit.byLabel.get(summary.module);
    const passes = summary.passes.map(([pass, net, runs]) => ({
      pass: data.texts[pass],
      net,
      runs,
    }));
    Object.assign(summary, { source, crate, passes, generic: data.texts[summary.generic] });
  }
}

const currentUnit = () =>
  data.units.find((unit) => unit.unit === view.get("unit")) ?? data.units[0];

// `has` takes anything with a `source` and a `crate`.
function currentScope() {
  const name = view.get("scope");
  return { name, has: (item) => !name || item.source === name || item.crate === name };
}

// As `totals` in texts.rs packs them.
const FIGURES = ["added", "removed", "lasting", "moved", "duration", "runs", "unchanged_runs"];

function summed(modules, list, key) {
  const sums = new Map();
  for (const [name, ...figures] of modules.flatMap((module) => module[list] ?? [])) {
    const sum = sums.get(name) ?? sums.set(name, { [key]: data.texts[name] }).get(name);
    FIGURES.forEach(
      (field, at) => figures[at] != null && (sum[field] = (sum[field] ?? 0) + figures[at]),
    );
    sum.net = sum.added - sum.removed;
  }
  return [...sums.values()];
}

function genericsOf(functions) {
  const sums = new Map();
  for (const { generic: name, start, end } of functions.filter((at) => at.generic && at.end)) {
    const sum = sums.get(name) ?? { instances: 0, start: 0, end: 0 };
    [sum.instances, sum.start, sum.end] = [sum.instances + 1, sum.start + start, sum.end + end];
    sums.set(name, { ...sum, name, change: sum.end - sum.start });
  }
  return [...sums.values()].filter((sum) => sum.instances > 1).sort((a, b) => b.end - a.end);
}

function narrowed(unit, scope) {
  if (!scope.name) return unit;
  const [modules, functions] = [unit.modules.filter(scope.has), unit.functions.filter(scope.has)];
  const sum = (items, key) => items.reduce((sum, item) => sum + (item[key] ?? 0), 0);
  const passes = summed(modules, "passes", "pass");
  const firsts = modules.filter((module) => !module.continues);
  const lasts = modules.some((module) => module.is_final)
    ? modules.filter((module) => module.is_final)
    : modules;
  return {
    ...unit,
    modules,
    functions,
    passes,
    stages: summed(modules, "stages", "stage"),
    lacks_passes: modules.some((module) => !module.passes),
    start: sum(firsts, "start"),
    peak: Math.max(sum(firsts, "peak"), sum(lasts, "peak")),
    end: sum(lasts, "end"),
    total: {
      runs: sum(modules, "runs"),
      duration: unit.total.duration && sum(modules, "duration"),
    },
    generics: genericsOf(functions),
    all_generics: 0,
    slowest_runs: unit.slowest_runs.filter((run) => scope.has(unit.byLabel.get(run.module))),
  };
}
