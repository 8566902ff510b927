// Elements and numbers. Text from a recording only ever becomes a text node or an attribute.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child != null && child !== false));
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const count = (number) => number.toLocaleString("en-US");
const signed = (number) => (number > 0 ? "+" : number < 0 ? "−" : "") + count(Math.abs(number));
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const trend = (number) => (number > 0 ? "up" : number < 0 ? "down" : "flat");
const change = (number) => html("span", { class: trend(number) }, signed(number));
const highest = (items, score) =>
  items.reduce((best, item) => (score(item) > score(best) ? item : best), items[0]);

function duration(nanoseconds) {
  const [size, unit] =
    nanoseconds >= 1e9 ? [1e9, "s"] : nanoseconds >= 1e6 ? [1e6, "ms"] : [1e3, "µs"];
  return `${(nanoseconds / size).toFixed(1)} ${unit}`;
}
