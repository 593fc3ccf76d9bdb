// The time and the bandwidth of collectives, and how much of that time is waiting.

import { byId, duration, make, meter, number, percent, profile } from "./common.js";
import { numberColumn, Table } from "./table.js";

/** @import { Column } from "./table.js" */

/** @param {number} bytesPerSecond */
function busRate(bytesPerSecond) {
  return `${(bytesPerSecond / 1e9).toFixed(2)} GB/s`;
}

/** @param {number} share */
function waitingCell(share) {
  return make("span", "share", meter(share, "var(--accent)"), make("span", "", percent(share)));
}

/** @type {Column<Collective>[]} */
const collectiveColumns = [
  {
    title: "Collective",
    classes: "text name",
    key: (row) => row.operation,
    cell: (row) => row.operation,
  },
  { title: "Size", key: (row) => row.bytes, cell: (row) => row.size ?? "–" },
  numberColumn("Ranks", (row) => row.ranks, number, "optional"),
  numberColumn("Total", (row) => row.total, duration),
  numberColumn("Calls", (row) => row.calls, number, "optional"),
  numberColumn("Mean", (row) => row.mean, duration, "optional"),
  numberColumn("Bus bandwidth", (row) => row.rate, busRate),
];

/** @type {Column<Collective>[]} */
const waitingColumns = [
  numberColumn("Waiting", (row) => row.waiting, waitingCell),
  numberColumn("For rank", (row) => row.lastRank, String, "optional"),
  numberColumn("Without waiting", (row) => row.movingRate, busRate, "optional"),
];

export function showCollectives() {
  const { rows, notes } = profile.collectives;
  if (rows.length === 0) return;
  byId("collectives").hidden = false;
  const isMatched = rows.some((row) => row.waiting !== null);
  const columns = [...collectiveColumns, ...(isMatched ? waitingColumns : [])];
  new Table(byId("collective-card"), columns).show(rows);
  const method =
    "Across ranks, the shortest kernel counts as moving the data, and the rest of the others as waiting.";
  byId("collective-notes").textContent = [...(isMatched ? [method] : []), ...notes].join(" ");
}
