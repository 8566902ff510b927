// The report of one recording.

import { go, resetOf, setting, start } from "./address.js";
import { byteCards } from "./bytes.js";
import { findingsCard, flawCard, menu, showPage } from "./cards.js";
import { html } from "./dom.js";
import { PANEL_TABLES, showPanel } from "./panel.js";
import { unitCards } from "./passes.js";
import { currentScope, currentUnit, data } from "./report_data.js";
import { timeCards } from "./time.js";

/** @type {(unit: Unit | undefined, scope: Scope | undefined) => HTMLElement} */
const controls = (unit, scope) => {
  // A C library has hundreds of small files, which are reached from the table of bytes.
  const listed = data.scopes.filter(
    (each) =>
      each.is_compiled ||
      each === scope ||
      (data.bytes?.by === "crate" && !each.name.startsWith("(")),
  );
  const options = [
    { value: "", words: "The whole build" },
    ...listed.map(({ name }) => ({ value: name, words: name })),
  ];
  const tabs = data.units.map((other) => {
    const click = () =>
      go({ ...resetOf("Functions"), unit: other.unit, pass: null, generic: null, module: null });
    return html(
      "button",
      { "aria-pressed": other === unit, "data-key": other.unit, click },
      other.unit,
    );
  });
  return html(
    "nav",
    { class: "controls" },
    (scope || listed.length > 1) &&
      menu("Narrow to", options, scope?.name ?? "", (name) =>
        go({ scope: name, module: null, "bytes of": null, at: null }),
      ),
    tabs.length > 1 && tabs,
  );
};

/** An address may be from the report of another build. */
function unknownNames() {
  const names = [
    { what: "crate or file", name: setting("scope"), isKnown: Boolean(currentScope()) },
    { what: "unit", name: setting("unit"), isKnown: currentUnit()?.unit === setting("unit") },
    {
      what: "module",
      name: setting("module"),
      isKnown: currentUnit()?.modules.some((module) => module.name === setting("module")),
    },
  ];
  const unknown = names.filter(({ name, isKnown }) => name && !isKnown);
  return unknown.map(
    ({ what, name }) =>
      `This report has no ${what} called ${name}, so that part of the address is ignored.`,
  );
}

/** @type {(key: string) => boolean} */
const leavesPageAlone = (key) =>
  ["function", "symbol", "in", "at"].includes(key) ||
  PANEL_TABLES.some((id) => key.startsWith(`${id}.`));

start((changedKeys) => {
  if (!changedKeys?.every(leavesPageAlone)) {
    const [unit, scope] = [currentUnit(), currentScope()];
    showPage(scope ? `${scope.name} in ${data.title}` : data.title, controls(unit, scope), [
      flawCard(null, unknownNames()),
      !data.complete && flawCard("The recording is incomplete", data.flaws.slice(0, 20)),
      !scope && findingsCard(),
      byteCards(scope),
      timeCards(scope),
      unit && unitCards(unit, scope),
    ]);
  }
  showPanel();
});
