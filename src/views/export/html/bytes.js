// What the program's bytes are.

function byteTiles(bytes) {
  const { artifacts } = bytes;
  const place = artifacts.length === 1 ? artifacts[0].name : counted(artifacts.length, "artifact");
  return html(
    "div",
    { class: "tiles" },
    tile("Bytes", count(bytes.bytes), place),
    tile("Code", count(bytes.code), "bytes"),
    tile("Read-only data", count(bytes.rodata), "bytes"),
    tile("Data", count(bytes.data), `and ${count(bytes.bss)} zero-filled`),
  );
}

function byteCard(title, heading, rows, bytes) {
  const blamed = (row) => row.blame?.pass ?? (row.compiled === false ? "(not compiled here)" : null);
  const columns = [
    text(heading, "name", "name"),
    number("Bytes", "bytes"),
    ifAny("Code", "code"),
    ifAny("Read-only", "rodata"),
    ifAny("Data", "data"),
    ifAny("Zero-filled", "bss"),
    { title: "Most to blame", value: blamed, text: true },
    ...(bytes.artifacts.length > 1 ? [text("Artifact", "artifact", "faint")] : []),
  ];
  const list = table(columns, rows, { page: 8 });
  return card(
    title,
    search(`Search ${title.toLowerCase()}`, list, (row) => row.name),
    list,
  );
}

function byteCards(bytes) {
  if (!bytes) return [];
  const symbols = [...bytes.functions, ...bytes.other_symbols].sort((a, b) => b.bytes - a.bytes);
  return [
    byteTiles(bytes),
    byteCard(`Bytes by ${bytes.by}`, bytes.by === "crate" ? "Crate" : "File", bytes.groups, bytes),
    byteCard("Largest symbols", "Symbol", symbols, bytes),
  ];
}
