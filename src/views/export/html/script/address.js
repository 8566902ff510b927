// The view lives in the address, so that a link, a reload and Back all show the same.

/** @typedef {Record<string, Maybe<string | number>>} Changes An empty value removes its key. */

let view = new URLSearchParams(location.hash.slice(1));
/** @type {(changedKeys?: string[]) => void} */
let redraw = () => {};

/** @type {(key: string) => string | null} */
export const setting = (key) => view.get(key);

/** @type {(changes: Changes) => URLSearchParams} */
export const addressWith = (changes) => {
  const next = new URLSearchParams(view);
  for (const [key, value] of Object.entries(changes)) {
    if ((value ?? "") === "") next.delete(key);
    else next.set(key, String(value));
  }
  return next;
};

/**
 * The changes that take these tables back to their first order, with no search.
 * @type {(...tables: string[]) => Changes}
 */
export const resetOf = (...tables) =>
  Object.fromEntries(
    tables.flatMap((id) => ["q", "sort", "rows"].map((key) => [`${id}.${key}`, null])),
  );

/**
 * For what the page has drawn already, and Back should not step through, such as a search.
 * @type {(changes: Changes) => void}
 */
export const remember = (changes) => {
  view = addressWith(changes);
  history.replaceState(null, "", `#${view}`);
};

const focusedKey = () => document.activeElement?.getAttribute("data-key");

/**
 * The element with the same key has the focus afterwards.
 * @type {(draw: () => void) => void}
 */
export const keepingFocus = (draw) => {
  const key = focusedKey();
  draw();
  if (!key || focusedKey() === key) return;
  const holder = document.querySelector("dialog[open]") ?? document;
  const same = [...holder.querySelectorAll("[data-key]")].find(
    (element) => element.getAttribute("data-key") === key,
  );
  if (same instanceof HTMLElement) same.focus({ preventScroll: true });
};

function showSection() {
  const sections = [...document.querySelectorAll("section")];
  const section = sections.find(
    (each) => view.has("at") && each.getAttribute("aria-label") === view.get("at"),
  );
  section?.scrollIntoView();
  section?.focus({ preventScroll: true });
}

function followAddress() {
  const earlier = view;
  view = new URLSearchParams(location.hash.slice(1));
  const keys = [...new Set([...earlier.keys(), ...view.keys()])];
  const changed = keys.filter((key) => earlier.get(key) !== view.get(key));
  keepingFocus(() => redraw(changed));
  if (changed.includes("at")) showSection();
}

/**
 * The key `at` names a section to scroll to, also if the address has it already.
 * @type {(changes: Changes) => void}
 */
export const go = (changes) => {
  history.pushState(null, "", `#${addressWith(changes)}`);
  followAddress();
  if (changes.at) showSection();
};

/**
 * `draw` gets the keys that have changed, or nothing the first time.
 * @type {(draw: (changedKeys?: string[]) => void) => void}
 */
export const start = (draw) => {
  redraw = draw;
  addEventListener("popstate", followAddress);
  draw();
  showSection();
};
