// Bytes as nested areas: crate, file, function. A leaf has the colour of the pass to blame.

const COLOURED = 7;

// Lays rows along the shorter side, for as long as that makes their areas more square.
function squarified(nodes, { x, y, width, height }) {
  const boxes = [];
  let left = nodes.reduce((sum, node) => sum + node.bytes, 0);
  for (let first = 0; first < nodes.length;) {
    const [side, scale] = [Math.min(width, height), (width * height) / left];
    const worst = (last, bytes) => {
      const depth = (bytes * scale) / side;
      const ratio = (node) => (node.bytes * scale) / depth ** 2;
      return Math.max(ratio(nodes[first]), 1 / ratio(nodes[last]));
    };
    let [last, bytes] = [first, nodes[first].bytes];
    while (nodes[last + 1] && worst(last + 1, bytes + nodes[last + 1].bytes) <= worst(last, bytes))
      bytes += nodes[++last].bytes;
    const [depth, isColumn] = [(bytes * scale) / side, width >= height];
    let along = 0;
    for (const node of nodes.slice(first, last + 1)) {
      const length = (side * node.bytes) / bytes;
      const box = isColumn
        ? { x, y: y + along, width: depth, height: length }
        : { x: x + along, y, width: length, height: depth };
      boxes.push([node, box]);
      along += length;
    }
    if (isColumn) ((x += depth), (width -= depth));
    else ((y += depth), (height -= depth));
    [first, left] = [last + 1, left - bytes];
  }
  return boxes;
}

// A level that only repeats the one above it is left out.
function nested(leaves, keys, outer) {
  const bySize = (nodes) => nodes.sort((a, b) => b.bytes - a.bytes);
  if (!keys.length) return bySize([...leaves]);
  const groups = new Map();
  for (const leaf of leaves)
    groups.get(leaf[keys[0]])?.push(leaf) ?? groups.set(leaf[keys[0]], [leaf]);
  if (groups.size === 1 && groups.has(outer)) return nested(leaves, keys.slice(1), outer);
  const group = ([name, inside]) => ({
    name,
    bytes: inside.reduce((sum, leaf) => sum + leaf.bytes, 0),
    children: nested(inside, keys.slice(1), name),
  });
  return bySize([...groups].map(group));
}

function lastPart(name) {
  for (let earlier; name !== earlier;) [earlier, name] = [name, name.replace(/(::)?<[^<>]*>/g, "")];
  return name
    .replace(/(.)\(.*/, "$1")
    .split("::")
    .pop();
}

function treemap(leaves, onPick) {
  const byPass = new Map();
  for (const { blame, bytes } of leaves)
    if (blame) byPass.set(blame, (byPass.get(blame) ?? 0) + bytes);
  const passes = [...byPass]
    .sort((a, b) => b[1] - a[1])
    .slice(0, COLOURED)
    .map(([pass]) => pass);
  const colour = (pass) => `colour${passes.includes(pass) ? passes.indexOf(pass) : "-other"}`;
  const areas = (nodes, outer) =>
    squarified(nodes, outer).flatMap(([node, { x, y, width, height }]) => {
      if (!(width * height > 4)) return [];
      const style = `left:${x}px;top:${y}px;width:${width}px;height:${height}px`;
      const title = [node.name, counted(node.bytes, "byte"), node.blame].filter(Boolean).join("\n");
      const hasRoom = width > 40 && height > (node.children ? 40 : 16);
      if (!node.children) {
        const attributes = { class: `leaf ${colour(node.blame)}`, style, title };
        return [
          html("div", { ...attributes, click: () => onPick(node) }, hasRoom && lastPart(node.name)),
        ];
      }
      const top = hasRoom ? 16 : 0;
      const inner = { x: x + 1, y: y + top, width: width - 2, height: height - top - 1 };
      return [
        html("div", { class: "group", style, title }, hasRoom && node.name),
        ...areas(node.children, inner),
      ];
    });
  const tree = nested(leaves, ["crate", "file"]);
  const picture = drawnToWidth(420, (width) => areas(tree, { x: 0, y: 0, width, height: 420 }));
  picture.classList.replace("chart", "treemap");
  const key = (pass, words) => html("span", {}, html("i", { class: colour(pass) }), words ?? pass);
  return [
    picture,
    html(
      "p",
      { class: "legend" },
      passes.map((pass) => key(pass)),
      key(null, "other, or no code"),
    ),
  ];
}
