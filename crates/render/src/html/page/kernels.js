// The tables of kernels and of counters.

import {
  bar,
  byId,
  count,
  duration,
  kernelColour,
  make,
  matcher,
  meter,
  number,
  profile,
} from "./common.js";
import { bars, histogram } from "./histogram.js";
import { scroller, Table } from "./table.js";

/** @import { Column } from "./table.js" */

const MOST_COUNTER_COLUMNS = 40;

const places = new Map(profile.kernels.map((kernel, index) => [kernel, index]));

/** @param {Kernel} kernel */
function colourOf(kernel) {
  return `var(${kernelColour(places.get(kernel) ?? 0)})`;
}

/** @param {Kernel} kernel */
export function kernelLabel(kernel) {
  // A long name breaks best before its template arguments.
  const parts = kernel.short.split(/(?=<)/).flatMap((it) => [make("wbr"), it]);
  return make("span", "kernel", bar({ background: colourOf(kernel) }), make("span", "", ...parts));
}

/** @param {string} name */
export function fullName(name) {
  return make("div", "", make("h4", "", "Full name"), make("code", "", name));
}

/** @type {Column<Kernel>} */
const nameColumn = {
  title: "Kernel",
  classes: "text name",
  key: (it) => it.short,
  cell: kernelLabel,
};

/**
 * @param {string} title
 * @param {"total" | "min" | "median" | "max"} field
 * @param {string} [classes]
 * @returns {Column<Kernel>}
 */
function timeColumn(title, field, classes) {
  return {
    title,
    classes,
    key: (it) => (it.histogram.length ? it[field] : null),
    cell: (it) => (it.histogram.length ? duration(it[field]) : "–"),
  };
}

/** @param {Kernel} kernel */
function shareCell(kernel) {
  if (!profile.kernelTime) return "–";
  const share = kernel.total / profile.kernelTime;
  const text = make("span", "", `${(100 * share).toFixed(1)}%`);
  return make("span", "share", meter(share, colourOf(kernel)), text);
}

/** @param {number[]} sides */
function dimensions(sides) {
  if (sides.includes(0)) return "–";
  return sides.slice(0, sides.findLastIndex((it) => it > 1) + 1 || 1).join("×");
}

/** @param {Shape} shape */
function shapeRow([calls, total, grid, workgroup, [vgprs, agprs, sgprs], lds, scratch, waves]) {
  const bytes = (/** @type {number | null} */ it) => (it === null ? "–" : `${number(it)} B`);
  const cells = [
    dimensions(grid),
    dimensions(workgroup),
    number(calls),
    total ? duration(total) : "–",
    vgprs ? `${vgprs}${agprs ? ` + ${agprs}` : ""}` : "–",
    sgprs ? String(sgprs) : "–",
    bytes(lds),
    bytes(scratch),
    waves ?? "–",
  ];
  return make("tr", "", ...cells.map((it) => make("td", "", it)));
}

/** @param {Kernel} kernel */
function kernelDetails(kernel) {
  const titles = "Grid,Workgroup,Calls,Total,VGPRs,SGPRs,LDS,Scratch,Waves per SIMD".split(",");
  const head = make("tr", "", ...titles.map((it) => make("th", "", it)));
  const { shapes, shapeCount } = kernel;
  const which = shapes.length < shapeCount ? `: ${shapes.length} of ${number(shapeCount)}` : "";
  const launches = make(
    "div",
    "",
    make("h4", "", `Launch shapes, in work-items${which}`),
    scroller(make("table", "", head, ...shapes.map(shapeRow))),
  );
  const durations = histogram(kernel, colourOf(kernel));
  return make("div", "details", fullName(kernel.name), durations, launches);
}

/** @returns {(kernel: number) => void} Opens a kernel's row. */
export function showKernels() {
  const total = timeColumn("Total", "total");
  /** @type {Column<Kernel>[]} */
  const columns = [
    nameColumn,
    total,
    { title: "Share", classes: "optional", key: (it) => it.total, cell: shareCell },
    { title: "Calls", key: (it) => it.calls, cell: (it) => number(it.calls) },
    timeColumn("Min", "min", "optional"),
    timeColumn("Median", "median"),
    timeColumn("Max", "max", "optional"),
    {
      title: "Durations",
      classes: "optional",
      cell: (it) => (it.histogram.length ? bars(it, colourOf(it)) : ""),
    },
  ];
  const table = new Table(byId("kernel-card"), columns, kernelDetails, 25);
  const search = /** @type {HTMLInputElement} */ (byId("search"));
  const update = () => {
    const matches = matcher(search.value);
    const rows = profile.kernels.filter((it) => matches(`${it.short} ${it.name}`));
    const all = count(profile.kernelCount, "kernel");
    const time = duration(rows.reduce((sum, it) => sum + it.total, 0));
    byId("kernel-count").textContent =
      rows.length < profile.kernelCount
        ? `${number(rows.length)} of ${all}, ${time} in all`
        : `${all}. Choose one for its full name, histogram and resources.`;
    table.show(rows);
  };
  search.addEventListener("input", update);
  table.sortBy(total);
  update();
  byId("kernels").hidden = profile.kernels.length === 0;
  return (kernel) => {
    search.value = "";
    update();
    table.reveal(profile.kernels[kernel]);
  };
}

export function showCounters() {
  const rows = profile.kernels.filter((it) => it.counters.length);
  const means = new Map(rows.map((it) => [it, new Map(it.counters)]));
  /** @type {Column<Kernel>[]} */
  const all = profile.counters.map((title, counter) => {
    const key = (/** @type {Kernel} */ it) => means.get(it)?.get(counter);
    const text = (/** @type {number | null} */ mean = null) => (mean === null ? "–" : number(mean));
    return { title, key, cell: (it) => text(key(it)) };
  });
  const search = /** @type {HTMLInputElement} */ (byId("counter-search"));
  const update = () => {
    const matches = matcher(search.value);
    const columns = all.filter((it) => matches(it.title)).slice(0, MOST_COUNTER_COLUMNS);
    const part = columns.length < all.length ? `${columns.length} of ` : "";
    const counters = `${part}${count(all.length, "counter")}`;
    byId("counter-count").textContent = `${counters}, each as the mean of a dispatch`;
    new Table(byId("counter-card"), [nameColumn, ...columns], kernelDetails).show(rows);
  };
  search.addEventListener("input", update);
  update();
  byId("counters").hidden = rows.length === 0;
}
