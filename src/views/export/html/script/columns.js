// Columns and phrases that several of a report's tables have.

import { tile } from "./cards.js";
import { change, count, duration, html, inBrackets, meaning, note, signed } from "./dom.js";
import { number, text } from "./table.js";

/** @type {Column<Sizes>[]} */
export const SIZE_COLUMNS = [
  number("Change", (row) => row.change, change),
  number("Start", (row) => row.start),
  number("Peak", (row) => row.peak),
  number("End", (row) => row.end),
];

/** @type {Column<{cpu?: Maybe<number>, samples?: Maybe<number>}>} */
export const CPU_COLUMN = {
  title: "CPU",
  hint: "A figure with ~ is from samples",
  value: (row) => row.cpu,
  show: (row) => (row.samples ? "~" : "") + duration(row.cpu ?? 0),
};

/** @type {(growth: Growth) => Content} */
export const growthPhrase = ({ pass, net, runs = 1 }) => [
  html("span", { title: meaning(pass) }, pass),
  " ",
  change(net),
  runs > 1 && note(` in ${runs} runs`),
];

/** @type {<Row>(title: string, growthOf: (row: Row) => Maybe<Growth>) => Column<Row>} */
export const growthColumn = (title, growthOf) => ({
  ...text(title, (row) => growthOf(row)?.pass, "pass"),
  show: (row) => {
    const growth = growthOf(row);
    return growth && growthPhrase(growth);
  },
});

/** @type {(sizes: Sizes, unit: string, endLabel?: string) => Content} */
export const sizeTiles = (
  { start, peak, end, change: growth, percent },
  unit,
  endLabel = "At the end",
) => [
  tile("At the start", count(start), unit),
  tile(
    "At the peak",
    count(peak),
    peak > start ? `${signed(peak - start)} over the start` : "never above the start",
  ),
  tile(endLabel, count(end), [change(growth), inBrackets(percent)]),
];
