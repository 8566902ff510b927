// A report's data: unpacking its rows, and choosing those that the address asks for.

import { setting } from "./address.js";
import { pageData } from "./dom.js";

export const data = /** @type {ReportData} */ (pageData);

/**
 * `points` in texts.rs packs them.
 * @type {(packed: number[][]) => Step[]}
 */
export const unpackSteps = (packed) =>
  packed.map(([number, pass, stage, size, growth, blocks, cpu, ...texts]) => {
    const [opcodes, moved, callees] = texts.map((place) => data.texts[place]);
    return {
      number,
      pass: data.texts[pass],
      stage: data.texts[stage],
      size,
      growth,
      blocks,
      cpu,
      opcodes,
      moved,
      callees,
    };
  });

/**
 * `totals` in texts.rs packs them.
 * @type {(packed?: number[][]) => PassTotals[]}
 */
export const unpackTotals = (packed = []) =>
  packed.map(([name, added, removed, net, lasting, moved, cpu, runs, unchanged]) => ({
    name: data.texts[name],
    added,
    removed,
    net,
    lasting,
    moved,
    cpu,
    runs,
    unchanged,
  }));

/** @type {(summary: FunctionData) => Growth[]} */
export const passesOf = (summary) =>
  summary.passes.map(([pass, net, runs]) => ({ pass: data.texts[pass], net, runs }));

const scopesByName = new Map(data.scopes.map((scope) => [scope.name, scope]));
const scopesByModule = new Map(
  data.units.flatMap((unit) => unit.modules.map((module) => [module.name, module.scope])),
);

/** @type {(name: Maybe<string>) => Scope | undefined} */
export const scopeCalled = (name) => scopesByName.get(name ?? "");

/** The crate or file that the page is narrowed to, if any. */
export const currentScope = () => scopeCalled(setting("scope"));

/** @type {() => Unit | undefined} */
export const currentUnit = () =>
  data.units.find((unit) => unit.unit === setting("unit")) ?? data.units[0];

/** @type {(module: string) => string | undefined} */
export const scopeOfModule = (module) => scopesByModule.get(module);

/** @type {(module: string, scope: Scope | undefined) => boolean} */
export const isInScope = (module, scope) => !scope || scopeOfModule(module) === scope.name;

/**
 * Several modules may have compiled one function. This is the copy that has the bytes, if one has.
 * @type {(unit: Unit | undefined, name: string, module?: string) => FunctionData | undefined}
 */
export const findFunction = (unit, name, module) => {
  const copies = (unit?.functions ?? []).filter((copy) =>
    [copy.symbol, copy.linked_symbol, copy.name].includes(name),
  );
  const shipped = copies.filter((copy) => copy.fate === "shipped");
  const likely = shipped.length > 0 ? shipped : copies;
  return likely.find((copy) => copy.module === module) ?? likely[0];
};
