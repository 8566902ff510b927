// The parts that both kinds of page are made of.

import { addressWith, go } from "./address.js";
import { html, nodesOf, note, pageData } from "./dom.js";
import { table, text } from "./table.js";

/** @type {(label: string, value: Content, below: Content) => HTMLElement} */
export const tile = (label, value, below) =>
  html("div", { class: "tile" }, note(label), html("strong", {}, value), note(below));

/** @type {(...all: Content[]) => HTMLElement} */
export const tiles = (...all) => html("div", { class: "tiles" }, all);

/** @type {(title: string, extra: Content, ...content: Content[]) => HTMLElement} */
export const card = (title, extra, ...content) =>
  html(
    "section",
    { "aria-label": title, tabindex: -1 },
    html("header", {}, html("h2", {}, title), extra),
    content,
  );

/** @type {<Row>(title: string, columns: Column<Row>[], rows: Row[], options?: TableOptions<Row>, ...above: Content[]) => HTMLElement} */
export const tableCard = (title, columns, rows, options, ...above) => {
  const { element, search } = table(title, columns, rows, options);
  return card(title, search, above, element);
};

/**
 * The same, but nothing if there are no rows.
 * @type {<Row>(title: string, columns: Column<Row>[], rows: Row[], options?: TableOptions<Row>, ...above: Content[]) => Content}
 */
export const listCard = (title, columns, rows, options, ...above) =>
  rows.length > 0 && tableCard(title, columns, rows, options, above);

/** @type {(heading: Maybe<string>, lines: string[]) => Content} */
export const flawCard = (heading, lines) =>
  (Boolean(heading) || lines.length > 0) &&
  html(
    "section",
    { class: "flaw" },
    heading && html("h2", {}, heading),
    lines.map((line) => html("pre", {}, line)),
  );

/**
 * Says that a table shows only some rows, with a button that removes this key from the address.
 * @type {(words: string, key: string) => HTMLElement}
 */
export const narrowedNote = (words, key) =>
  html(
    "p",
    { class: "more" },
    words,
    html("button", { click: () => go({ [key]: null }) }, "Show all"),
  );

/** @type {(label: string, options: {value: string, words: string}[], chosen: string, onChange: (value: string) => void) => HTMLElement} */
export const menu = (label, options, chosen, onChange) =>
  html(
    "select",
    {
      "aria-label": label,
      "data-key": label,
      autocomplete: "off",
      change: (/** @type {{target: HTMLSelectElement}} */ { target }) => onChange(target.value),
    },
    options.map(({ value, words }) =>
      html("option", { value, selected: value === chosen ? "" : null }, words),
    ),
  );

export function findingsCard() {
  const items = pageData.findings.map((finding) =>
    html("li", {}, finding.text, html("code", {}, finding.command)),
  );
  return (
    items.length > 0 &&
    card("Findings", note("Each has the command to run next"), html("ol", {}, items))
  );
}

function glossaryCard() {
  const rows = Object.entries(pageData.glossary).map(([word, line]) => ({ word, line }));
  /** @type {Column<{word: string, line: string}>[]} */
  const columns = [text("Word", (row) => row.word), text("Meaning", (row) => row.line, "prose")];
  return listCard("Glossary", columns, rows, { searched: (row) => `${row.word} ${row.line}` });
}

/** @type {(name: string, controls: Content, parts: Content) => void} */
export const showPage = (name, controls, parts) => {
  document.title = `${name} · passdelta`;
  const shown = nodesOf([parts, glossaryCard()]);
  const entries = shown.map((part) => {
    const title = part instanceof Element && part.getAttribute("aria-label");
    const click = (/** @type {Event} */ event) => {
      event.preventDefault();
      go({ at: title || null });
    };
    return title && html("a", { href: `#${addressWith({ at: title })}`, click }, title);
  });
  document
    .querySelector("main")
    ?.replaceChildren(
      html("header", {}, html("h1", {}, html("span", {}, "passdelta "), name), controls),
      html("nav", { class: "contents", "aria-label": "Contents" }, entries),
      ...shown,
    );
};
