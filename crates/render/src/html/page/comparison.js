// The comparison with a base.

import { bar, byId, capitalised, duration, make, profile } from "./common.js";
import { fullName, kernelLabel } from "./kernels.js";
import { Table } from "./table.js";

/** @import { Column } from "./table.js" */

const VERDICTS = ["same", "gone", "new", "inconclusive", "faster", "slower"];

/** @param {Change} row */
function changeLabel(row) {
  const name = row.kernel === null ? row.short : kernelLabel(profile.kernels[row.kernel]);
  const notes = [row.shape.trim(), row.note].filter((it) => it);
  return make("span", "", name, ...notes.map((it) => make("span", "note", it)));
}

/**
 * The interval as a bar beside a line at no change.
 * @param {Change} row
 * @param {number} reach The change at either edge.
 */
function intervalBar({ interval, verdict }, reach) {
  if (!interval) return "";
  const [low, high] = interval.map((it) => 50 + 48 * Math.max(-1, Math.min(it / reach, 1)));
  const colour = verdict === "slower" || verdict === "faster" ? verdict : "muted";
  return make("span", `interval ${colour}`, bar({ left: `${low}%`, width: `${high - low}%` }));
}

/** @param {Comparison} comparison */
export function showComparison({ verdict, headline, circumstances, warnings, rows }) {
  const sizes = rows.flatMap((it) => it.interval ?? []).map(Math.abs);
  const reach = Math.min(Math.max(0.1, ...sizes), 1);
  const time = (/** @type {number | null} */ ns = null) => (ns === null ? "–" : duration(ns));
  /** @type {Column<Change>[]} */
  const columns = [
    { title: "Kernel", classes: "text name", key: (it) => it.short, cell: changeLabel },
    {
      title: "Verdict",
      key: (it) => VERDICTS.indexOf(it.verdict) + Number(it.fails ?? false),
      cell: (it) => make("span", `tag ${it.verdict}`, it.fails ? "slower: fails" : it.verdict),
    },
    { title: "Change", key: (it) => it.change, cell: (it) => it.changeText ?? "–" },
    { title: "95% interval", classes: "optional", cell: (it) => it.intervalText ?? "–" },
    { title: "Faster | slower", classes: "optional", cell: (it) => intervalBar(it, reach) },
    { title: "Base", classes: "optional", key: (it) => it.base, cell: (it) => time(it.base) },
    { title: "New", classes: "optional", key: (it) => it.new, cell: (it) => time(it.new) },
  ];
  if (rows.some((it) => it.moreRuns)) {
    columns.push({ title: "More runs", classes: "optional", cell: (it) => it.moreRuns ?? "" });
  }
  const lines = [circumstances, ...warnings].map((it) => make("p", "muted", it));
  const frame = make("div");
  const summary = make("div", "padded", make("h3", verdict, capitalised(headline)), ...lines);
  byId("comparison-card").append(summary, frame);
  new Table(frame, columns, (it) => make("div", "details", fullName(it.name))).show(rows);
  byId("comparison").hidden = false;
}
