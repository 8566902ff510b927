// Size over a pipeline, as steps.

import { change, count, filled, html, nodesOf, signed, svg, trend } from "./dom.js";

/** @typedef {(value: number) => number} Scale */
/** @typedef {{left: number, right: number, top: number, bottom: number}} Box */

/** @type {<Item>(items: Item[], score: (item: Item) => number) => Item} */
const highest = (items, score) =>
  items.reduce((best, item) => (score(item) > score(best) ? item : best));

/** @type {(largest: number, wanted: number) => number[]} */
function ticks(largest, wanted) {
  const power = 10 ** Math.floor(Math.log10(Math.max(largest / wanted, 1)));
  const steps = [1, 2, 5].map((times) => times * power);
  const step = steps.find((each) => largest / each <= wanted) ?? 10 * power;
  return Array.from({ length: Math.floor(largest / step) + 1 }, (_, index) => index * step);
}

/** @type {(points: Step[], x: Scale, y: Scale, right: number) => string} */
function stepPath(points, x, y, right) {
  const steps = points.map(
    (point, index) =>
      `${index ? "H" : "M"}${x(index).toFixed(1)}${index ? "V" : " "}${y(point.size).toFixed(1)}`,
  );
  return `${steps.join("")}H${right}`;
}

/**
 * The name of a narrow stage runs upwards.
 * @type {(points: Step[], x: Scale, box: Box) => Content}
 */
function stageBands(points, x, box) {
  const starts = [...points.keys()].filter(
    (index) => index === 0 || points[index].stage !== points[index - 1].stage,
  );
  const bands = starts.map((start, index) => {
    const right = index + 1 < starts.length ? x(starts[index + 1]) : box.right;
    return { stage: points[start].stage, left: x(start), width: right - x(start) };
  });
  return bands
    .filter(({ width }) => width >= 1)
    .flatMap(({ stage, left, width }, index) => {
      const area = { class: `band band${index % 2}`, x: left, y: 0, width, height: box.bottom };
      const fits = 6.2 * stage.length + 10 < width;
      const transform = fits
        ? `translate(${left + 6} 16)`
        : `translate(${left + 14} ${box.bottom - 6}) rotate(-90)`;
      return [
        svg("rect", area, svg("title", {}, stage)),
        width > 17 && svg("text", { class: "stage", transform }, stage),
      ];
    });
}

/**
 * Names the largest jumps, as far as their labels have room.
 * @type {(points: Step[], x: Scale, y: Scale, box: Box) => Content}
 */
function jumpLabels(points, x, y, box) {
  const largest = [...points.keys()].sort(
    (a, b) => Math.abs(points[b].growth) - Math.abs(points[a].growth),
  );
  /** @type {{left: number, top: number, width: number}[]} */
  const taken = [];
  return largest.slice(0, 5).flatMap((index) => {
    const { pass, growth, size } = points[index];
    const text = `${pass.slice(0, 40)} ${signed(growth)}`;
    const width = 7.8 * text.length;
    // There is free space before a rise and after a fall.
    const goesLeft =
      growth > 0 ? x(index) - 8 - width > box.left : x(index) + 8 + width > box.right;
    const left = goesLeft ? x(index) - 8 - width : x(index) + 8;
    const top = y(size) - 7;
    const collides = taken.some(
      (other) =>
        Math.abs(other.top - top) < 15 &&
        left < other.left + other.width &&
        other.left < left + width,
    );
    if (Math.abs(y(size) - y(size - growth)) < 6 || collides) return [];
    taken.push({ left, top, width });
    const kind = `jump ${trend(growth)}`;
    return [
      svg("circle", { class: kind, cx: x(index), cy: y(size), r: 3.5 }),
      svg(
        "text",
        {
          class: kind,
          x: left + (goesLeft ? width : 0),
          y: top,
          "text-anchor": goesLeft ? "end" : "start",
        },
        text,
      ),
    ];
  });
}

/**
 * `place` gives a point's position from its index. Only a true scale of passes gets an axis.
 * @type {(points: Step[], place: Scale, hasAxis: boolean, width: number, height: number) => Content}
 */
function drawChart(points, place, hasAxis, width, height) {
  const box = { left: 62, right: width - 8, top: 44, bottom: height - (hasAxis ? 24 : 8) };
  const last = Math.max(place(points.length - 1) + (hasAxis ? 0 : 1), 1);
  const peak = Math.max(highest(points, (point) => point.size).size, 1);
  /** @type {Scale} */
  const across = (position) => box.left + ((box.right - box.left) * position) / last;
  /** @type {Scale} */
  const x = (index) => across(place(index));
  /** @type {Scale} */
  const y = (size) => box.bottom - ((box.bottom - box.top) * size) / peak;
  const line = stepPath(points, x, y, box.right);
  const cursor = svg("circle", { class: "cursor", r: 0 });
  const tip = html("div", { class: "tip", hidden: "" });

  /** @param {PointerEvent} event */
  function pointermove(event) {
    const mouse = event.clientX - picture.getBoundingClientRect().left;
    const index = highest([...points.keys()], (point) => -Math.abs(x(point) - mouse));
    const { number, pass, stage, size, growth } = points[index];
    filled(cursor, { cx: x(index), cy: y(size), r: 4.5 }, []);
    tip.replaceChildren(
      html("b", {}, pass),
      " ",
      change(growth),
      html("br"),
      `${count(size)} after pass ${number} · ${stage}`,
    );
    tip.hidden = false;
    tip.style.left = `${Math.max(0, Math.min(x(index) + 12, width - tip.offsetWidth))}px`;
    tip.style.top = `${Math.min(y(size) + 14, height - 50)}px`;
  }
  function pointerleave() {
    tip.hidden = true;
    cursor.setAttribute("r", "0");
  }

  const picture = svg(
    "svg",
    { width, height, role: "img", "aria-label": "Size after each pass", pointermove, pointerleave },
    stageBands(points, x, box),
    ticks(peak, 5).flatMap((size) => [
      svg("path", { class: "grid", d: `M${box.left} ${y(size)}H${box.right}` }),
      svg(
        "text",
        { class: "axis", x: box.left - 8, y: y(size) + 4, "text-anchor": "end" },
        count(size),
      ),
    ]),
    (hasAxis ? ticks(last * 0.97, width / 130) : []).map((number) =>
      svg(
        "text",
        { class: "axis", x: across(number), y: height - 6, "text-anchor": "middle" },
        number ? count(number) : "pass 0",
      ),
    ),
    svg("path", { class: "area", d: `${line}V${box.bottom}H${x(0)}Z` }),
    svg("path", { class: "line", d: line }),
    jumpLabels(points, x, y, box),
    cursor,
  );
  return [picture, tip];
}

/**
 * Where two labels overlap, the earlier kind stays.
 * @type {(element: Element) => void}
 */
function dropOverprints(element) {
  /** @type {Box[]} */
  const kept = [];
  for (const kind of ["text.axis", "text.jump", "text.stage"]) {
    for (const label of element.querySelectorAll(kind)) {
      const box = label.getBoundingClientRect();
      const overlaps = kept.some(
        (other) =>
          box.left < other.right &&
          other.left < box.right &&
          box.top < other.bottom &&
          other.top < box.bottom,
      );
      if (overlaps) label.remove();
      else kept.push(box);
    }
  }
}

/**
 * Draws as soon as it is on the page, and again whenever its width changes.
 * @type {(height: number, parts: (width: number) => Content) => HTMLElement}
 */
export function drawnToWidth(height, parts) {
  const element = html("div", { class: "chart", style: `height:${height}px` });
  let drawnWidth = 0;
  const draw = () => {
    if (!element.clientWidth || element.clientWidth === drawnWidth) return;
    drawnWidth = element.clientWidth;
    element.replaceChildren(...nodesOf(parts(drawnWidth)));
    dropOverprints(element);
  };
  queueMicrotask(draw);
  new ResizeObserver(draw).observe(element);
  return element;
}

/** @type {(points: Step[], place: Scale, hasAxis: boolean, height: number) => HTMLElement} */
export const chart = (points, place, hasAxis, height) =>
  drawnToWidth(
    height,
    (width) => points.length > 0 && drawChart(points, place, hasAxis, width, height),
  );

/** @type {(points: Step[], peak: number) => SVGElement} */
export function sparkline(points, peak) {
  const line = stepPath(
    points,
    (index) => (96 * index) / points.length,
    (size) => 19 - (17 * size) / Math.max(peak, 1),
    96,
  );
  const area = svg("path", { class: "area", d: `${line}V20H0Z` });
  return svg(
    "svg",
    { class: "spark", width: 96, height: 20 },
    area,
    svg("path", { class: "line", d: line }),
  );
}
