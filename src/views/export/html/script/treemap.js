// Bytes as nested areas: a crate or file, and its symbols. A symbol has the colour of the pass that
// added most to it.

import { drawnToWidth } from "./chart.js";
import { counted, html, meaning } from "./dom.js";

/** @typedef {{x: number, y: number, width: number, height: number}} Area */
/** @typedef {{name: string, bytes: number, leaves: Leaf[]}} Group */

const MAP_HEIGHT = 420;
const LABEL_HEIGHT = 16;

/**
 * Lays rows along the shorter side, for as long as that makes their areas more square.
 * @type {<Node extends {bytes: number}>(nodes: Node[], area: Area) => {node: Node, area: Area}[]}
 */
const squarified = (nodes, { x, y, width, height }) => {
  const placed = [];
  let left = nodes.reduce((sum, node) => sum + node.bytes, 0);
  let first = 0;
  while (first < nodes.length) {
    const [side, scale] = [Math.min(width, height), (width * height) / left];
    /** @type {(last: number, bytes: number) => number} */
    const worst = (last, bytes) => {
      const square = ((bytes * scale) / side) ** 2 / scale;
      return Math.max(nodes[first].bytes / square, square / nodes[last].bytes);
    };
    let [last, bytes] = [first, nodes[first].bytes];
    while (
      nodes[last + 1] &&
      worst(last + 1, bytes + nodes[last + 1].bytes) <= worst(last, bytes)
    ) {
      last += 1;
      bytes += nodes[last].bytes;
    }
    const [depth, isColumn] = [(bytes * scale) / side, width >= height];
    let along = 0;
    for (const node of nodes.slice(first, last + 1)) {
      const length = (side * node.bytes) / bytes;
      const area = isColumn
        ? { x, y: y + along, width: depth, height: length }
        : { x: x + along, y, width: length, height: depth };
      placed.push({ node, area });
      along += length;
    }
    if (isColumn) [x, width] = [x + depth, width - depth];
    else [y, height] = [y + depth, height - depth];
    [first, left] = [last + 1, left - bytes];
  }
  return placed.filter(({ area }) => area.width * area.height > 4);
};

/**
 * The leaves come with the largest first, and keep that order in their groups.
 * @type {(leaves: Leaf[]) => Group[]}
 */
const grouped = (leaves) => {
  /** @type {Map<string, Group>} */
  const groups = new Map();
  for (const leaf of leaves) {
    const name = leaf.group ?? "";
    const group = groups.get(name) ?? { name, bytes: 0, leaves: [] };
    group.bytes += leaf.bytes;
    group.leaves.push(leaf);
    groups.set(name, group);
  }
  return [...groups.values()].sort((a, b) => b.bytes - a.bytes);
};

/** @type {(name: string) => string} */
const lastPart = (name) => {
  const shorter = name.replace(/(::)?<[^<>]*>/g, "");
  return shorter === name
    ? (name
        .replace(/(.)\(.*/, "$1")
        .split("::")
        .pop() ?? "")
    : lastPart(shorter);
};

/** @type {(area: Area) => string} */
const styleOf = ({ x, y, width, height }) =>
  `left:${x}px;top:${y}px;width:${width}px;height:${height}px`;

/** @type {(leaves: Leaf[], colouredPasses: string[], onPick: (leaf: Leaf) => void) => Content} */
export const treemap = (leaves, colouredPasses, onPick) => {
  /** @type {(pass: Maybe<string>) => string} */
  const colour = (pass) =>
    pass && colouredPasses.includes(pass)
      ? `colour${colouredPasses.indexOf(pass)}`
      : "colour-other";
  /** @type {(placed: {node: Leaf, area: Area}) => HTMLElement} */
  const leafElement = ({ node, area }) => {
    const title = [node.name, counted(node.bytes, "byte"), node.pass].filter(Boolean).join("\n");
    const link = node.symbol
      ? { class: `leaf link ${colour(node.pass)}`, click: () => onPick(node) }
      : { class: "leaf colour-other" };
    return html(
      "div",
      { ...link, style: styleOf(area), title },
      area.width > 40 && area.height > LABEL_HEIGHT && lastPart(node.name),
    );
  };
  /** @type {(placed: {node: Group, area: Area}) => Content} */
  const groupElements = ({ node, area }) => {
    const top = area.width > 40 && area.height > 40 ? LABEL_HEIGHT : 0;
    const inner = {
      x: area.x + 1,
      y: area.y + top,
      width: area.width - 2,
      height: area.height - top - 1,
    };
    return [
      html("div", { class: "group", style: styleOf(area), title: node.name }, top > 0 && node.name),
      squarified(node.leaves, inner).map(leafElement),
    ];
  };
  const groups = grouped(leaves);
  const picture = drawnToWidth(MAP_HEIGHT, (width) =>
    squarified(groups, { x: 0, y: 0, width, height: MAP_HEIGHT }).map(groupElements),
  );
  picture.classList.replace("chart", "treemap");
  const present = colouredPasses.filter((pass) => leaves.some((leaf) => leaf.pass === pass));
  const keys = [...present, "other, or no code"].map((pass) =>
    html("span", { title: meaning(pass) }, html("i", { class: colour(pass) }), pass),
  );
  return [picture, html("p", { class: "legend" }, keys)];
};
