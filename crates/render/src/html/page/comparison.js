// The comparison with a base.

import { bar, byId, capitalised, duration, make, percent, profile, withMicro } from "./common.js";
import { fullName, kernelLabel } from "./kernels.js";
import { kernelLink } from "./marks.js";
import { Table } from "./table.js";

/** @import { Column } from "./table.js" */

const VERDICTS = ["same", "gone", "new", "inconclusive", "faster", "slower"];

/** @param {Change} row */
function changeLabel(row) {
  const name =
    row.kernel === null
      ? make("span", "unlisted", row.short)
      : kernelLabel(profile.kernels[row.kernel]);
  const notes = [row.shape.trim(), row.note].filter(Boolean);
  return make("span", "", name, ...notes.map((note) => make("span", "note", withMicro(note))));
}

/**
 * The interval as a bar beside a line at no change.
 * @param {Change} row
 * @param {number} reach The change at either edge.
 */
function intervalBar({ interval, verdict }, reach) {
  if (!interval) return "";
  const [low, high] = interval.map((end) => 50 + 48 * Math.max(-1, Math.min(end / reach, 1)));
  const colour = verdict === "slower" || verdict === "faster" ? verdict : "muted";
  return make("span", `interval ${colour}`, bar({ left: `${low}%`, width: `${high - low}%` }));
}

/** @param {Change} row */
function changeDetails({ name, kernel }) {
  const link = kernel === null ? "" : make("p", "", kernelLink(profile.kernels[kernel]));
  return make("div", "details", fullName(name), link);
}

/** @param {Comparison} comparison */
export function showComparison(comparison) {
  const { verdict, headline, circumstances, warnings, rows } = comparison;
  const sizes = rows.flatMap((row) => row.interval ?? []).map(Math.abs);
  const reach = Math.min(Math.max(0.1, ...sizes), 1);
  const time = (/** @type {number | null} */ ns = null) => (ns === null ? "–" : duration(ns));
  /** @type {Column<Change>[]} */
  const columns = [
    { title: "Kernel", classes: "text name", key: (row) => row.short, cell: changeLabel },
    {
      title: "Verdict",
      key: (row) => VERDICTS.indexOf(row.verdict) + Number(row.fails ?? false),
      cell: (row) => make("span", `tag ${row.verdict}`, row.fails ? "slower: fails" : row.verdict),
    },
    { title: "Change", key: (row) => row.change, cell: (row) => row.changeText ?? "–" },
    {
      title: "Share",
      classes: "optional",
      key: (row) => row.share,
      cell: (row) => percent(row.share),
    },
    { title: "95% interval", classes: "optional", cell: (row) => row.intervalText ?? "–" },
    { title: "Faster | slower", classes: "optional", cell: (row) => intervalBar(row, reach) },
    { title: "Base", classes: "optional", key: (row) => row.base, cell: (row) => time(row.base) },
    { title: "New", classes: "optional", key: (row) => row.new, cell: (row) => time(row.new) },
  ];
  if (rows.some((row) => row.moreRuns)) {
    columns.push({ title: "More runs", classes: "optional", cell: (row) => row.moreRuns ?? "" });
  }
  const title = make("h3", `padded ${verdict}`, capitalised(withMicro(headline)));
  if (comparison.simulated) title.append(make("span", "tag", "simulated"));
  if (!comparison.complete) title.append(make("span", "tag", "incomplete"));
  const table = make("div");
  new Table(table, columns, { details: changeDetails }).show(rows);
  // These come last, so that a phone's first screen has the verdict and the first rows.
  const lines = [...circumstances, ...warnings].map((line) => make("p", "", withMicro(line)));
  byId("comparison-card").append(title, table, make("div", "padded muted footnotes", ...lines));
  byId("comparison").hidden = false;
}
