// The view lives in the address, so that a link, a reload and Back all show the same.

let view = new URLSearchParams(location.hash.slice(1));
let redraw = () => {};

// A null value removes its key.
function addressWith(changes) {
  const next = new URLSearchParams(view);
  for (const [key, value] of Object.entries(changes))
    value == null || value === "" ? next.delete(key) : next.set(key, value);
  return next;
}

// For what the page has drawn already, and Back should not step through: a search, an order.
function remember(changes) {
  view = addressWith(changes);
  history.replaceState(null, "", `#${view}`);
}

function go(changes) {
  history.pushState(null, "", `#${addressWith(changes)}`);
  follow();
}

// The element with the same key has the focus afterwards.
function keepingFocus(draw) {
  const key = document.activeElement?.dataset?.key;
  draw();
  if (key == null || document.activeElement?.dataset?.key === key) return;
  const holder = document.querySelector("dialog[open]") ?? document;
  const same = [...holder.querySelectorAll("[data-key]")].find((at) => at.dataset.key === key);
  same?.focus({ preventScroll: true });
}

function follow() {
  const earlier = view;
  view = new URLSearchParams(location.hash.slice(1));
  const keys = [...new Set([...earlier.keys(), ...view.keys()])];
  const changed = keys.filter((key) => earlier.get(key) !== view.get(key));
  keepingFocus(() => redraw(changed));
  if (changed.includes("at")) showSection();
}

function showSection() {
  const sections = [...document.querySelectorAll("main section")];
  const section = sections.find((at) => at.getAttribute("aria-label") === view.get("at"));
  section?.scrollIntoView();
  section?.focus({ preventScroll: true });
}

// `draw` gets the keys that have changed, or nothing the first time.
function start(draw) {
  redraw = draw;
  addEventListener("popstate", follow);
  draw();
  showSection();
}
