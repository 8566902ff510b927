// Elements and numbers. Text from a recording only ever becomes a text node or an attribute.

/** @type {(content: Content) => (Node | string)[]} */
export const nodesOf = (content) => {
  if (Array.isArray(content)) return content.flatMap(nodesOf);
  return content ? [content] : [];
};

/**
 * An attribute whose value is a function listens for the event of that name.
 * @type {<Kind extends Element>(element: Kind, attributes: Attributes, children: Content) => Kind}
 */
export const filled = (element, attributes, children) => {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function")
      element.addEventListener(name, /** @type {EventListener} */ (value));
    else if (value !== null && value !== undefined) element.setAttribute(name, String(value));
  }
  element.append(...nodesOf(children));
  return element;
};

/** @type {(tag: string, attributes?: Attributes, ...children: Content[]) => HTMLElement} */
export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Attributes, ...children: Content[]) => SVGElement} */
export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(number: number) => string} */
export const count = (number) => number.toLocaleString("en-US");

/** @type {(number: number) => string} */
export const signed = (number) => ["−", "", "+"][Math.sign(number) + 1] + count(Math.abs(number));

/** @type {(number: number, noun: string) => string} */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @type {(number: number) => string} */
export const trend = (number) => ["down", "flat", "up"][Math.sign(number) + 1];

/** @type {(number: number) => HTMLElement} */
export const change = (number) => html("span", { class: trend(number) }, signed(number));

/** @type {(percent: Maybe<number>) => string} */
export const inBrackets = (percent) =>
  typeof percent === "number" ? ` (${signed(Math.round(10 * percent) / 10)}%)` : "";

/** @type {(nanoseconds: number) => string} */
export const duration = (nanoseconds) => {
  if (nanoseconds >= 1e9) return `${(nanoseconds / 1e9).toFixed(1)} s`;
  if (nanoseconds >= 1e6) return `${(nanoseconds / 1e6).toFixed(1)} ms`;
  return `${(nanoseconds / 1e3).toFixed(1)} µs`;
};

/** @type {(words: Content) => HTMLElement} */
export const note = (words) => html("small", {}, words);

/** @type {PageData} */
export const pageData = JSON.parse(document.getElementById("data")?.textContent ?? "{}");

/**
 * The line that explains a pass or a word in brackets.
 * @type {(word: string) => string | undefined}
 */
export const meaning = (word) =>
  Object.hasOwn(pageData.glossary, word) ? pageData.glossary[word] : undefined;
