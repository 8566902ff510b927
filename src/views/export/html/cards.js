// The parts that a page is made of.

const data = JSON.parse(document.getElementById("data").textContent);

const note = (words) => html("small", {}, words);
const tile = (label, value, below) =>
  html("div", { class: "tile" }, note(label), html("strong", {}, value), note(below));
const tiles = (...all) => html("div", { class: "tiles" }, ...all);
const card = (title, extra, ...content) =>
  html(
    "section",
    { "aria-label": title, tabindex: -1 },
    html("header", {}, html("h2", {}, title), extra),
    ...content,
  );

function listCard(title, columns, rows, options = {}, ...more) {
  const list = table(title, columns, rows, options);
  const isWanted = rows.length > 0 || options.all > 0;
  return isWanted && card(title, list.search("Search"), ...more, list);
}

function menu(label, options, chosen, onChange) {
  const option = ([value, words]) =>
    html("option", { value, selected: value === chosen ? "" : null }, words);
  const attributes = { "aria-label": label, "data-key": label, autocomplete: "off" };
  const change = ({ target }) => onChange(target.value);
  return html("select", { ...attributes, change }, options.map(option));
}

function showPage(name, controls, parts) {
  document.title = `${name} · passdelta`;
  const shown = parts.flat().filter(Boolean);
  const entry = (title) => {
    const click = (event) => (event.preventDefault(), go({ at: title }), showSection());
    return html("a", { href: `#${addressWith({ at: title })}`, click }, title);
  };
  const titles = shown.map((part) => part.getAttribute("aria-label")).filter(Boolean);
  document
    .querySelector("main")
    .replaceChildren(
      html("header", {}, html("h1", {}, html("span", {}, "passdelta "), name), controls),
      html("nav", { class: "contents", "aria-label": "Contents" }, titles.map(entry)),
      ...shown,
    );
}
