// The table of kernels.

import { bindSearch, onAddress, onArrival, remember } from "./address.js";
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
import { kernelCounters } from "./counters.js";
import { bars, histogram } from "./histogram.js";
import { kernelInAddress, timelineLink } from "./marks.js";
import { kernelPanels, panelsOf } from "./panel.js";
import { Table } from "./table.js";

/** @import { Column } from "./table.js" */

const places = new Map(profile.kernels.map((kernel, index) => [kernel, index]));

/** @param {Kernel} kernel */
function colourOf(kernel) {
  return `var(${kernelColour(places.get(kernel) ?? 0)})`;
}

/** @param {Kernel} kernel */
export function kernelLabel(kernel) {
  // A long name breaks best before its template arguments.
  const parts = kernel.short.split(/(?=<)/).flatMap((part) => [make("wbr"), part]);
  return make("span", "kernel", bar({ background: colourOf(kernel) }), make("span", "", ...parts));
}

/** @param {string} name */
export function fullName(name) {
  return make("div", "", make("h4", "", "Full name"), make("code", "", name));
}

/** @type {Column<Kernel>} */
export const nameColumn = {
  title: "Kernel",
  classes: "text name",
  key: (kernel) => kernel.short,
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
    key: (kernel) => (kernel.histogram.length ? kernel[field] : null),
    cell: (kernel) => (kernel.histogram.length ? duration(kernel[field]) : "–"),
  };
}

/**
 * @param {number} total
 * @param {string} colour
 */
export function shareCell(total, colour) {
  if (!profile.kernelTime) return "–";
  const share = total / profile.kernelTime;
  const text = make("span", "", `${(100 * share).toFixed(1)}%`);
  return make("span", "share", meter(share, colour), text);
}

/** @param {number[]} sides */
export function dimensions(sides) {
  if (sides.includes(0)) return "–";
  return sides.slice(0, sides.findLastIndex((side) => side > 1) + 1 || 1).join("×");
}

/** @param {Shape} shape */
export function namedShape(shape) {
  const [calls, total, grid, workgroup, registers, lds, scratch, waves, isCorrected] = shape;
  const [vgprs, agprs, sgprs] = registers;
  return { calls, total, grid, workgroup, vgprs, agprs, sgprs, lds, scratch, waves, isCorrected };
}

/** @param {number[]} sides */
function product(sides) {
  return sides.reduce((all, side) => all * side, 1);
}

/** @param {number | null} size */
function bytes(size) {
  return size === null ? "–" : `${number(size)} B`;
}

/** @type {Column<ReturnType<typeof namedShape>>[]} */
const shapeColumns = [
  { title: "Grid", key: ({ grid }) => product(grid), cell: ({ grid }) => dimensions(grid) },
  { title: "Workgroup", cell: ({ workgroup }) => dimensions(workgroup) },
  { title: "Calls", key: ({ calls }) => calls, cell: ({ calls }) => number(calls) },
  {
    title: "Total",
    key: ({ total }) => total,
    cell: ({ total }) => (total ? duration(total) : "–"),
  },
  {
    title: "VGPRs",
    cell: ({ vgprs, agprs, isCorrected }) =>
      vgprs ? `${vgprs}${agprs ? ` + ${agprs}` : ""}${isCorrected ? "*" : ""}` : "–",
  },
  { title: "SGPRs", cell: ({ sgprs }) => (sgprs ? String(sgprs) : "–") },
  { title: "LDS", cell: ({ lds }) => bytes(lds) },
  { title: "Scratch", cell: ({ scratch }) => bytes(scratch) },
  { title: "Waves per SIMD", cell: ({ waves }) => waves ?? "–" },
];

/** @type {Column<Kernel["callers"][number]>[]} */
const callerColumns = [
  { title: "Line", classes: "text name", cell: ([line, name]) => `${line}, in ${name}` },
  { title: "Calls", key: ([, , calls]) => calls, cell: ([, , calls]) => number(calls) },
  { title: "Total", key: ([, , , total]) => total, cell: ([, , , total]) => duration(total) },
];

/** @param {Kernel} kernel */
function callers(kernel) {
  if (kernel.callers.length === 0) return [];
  const table = make("div");
  new Table(table, callerColumns, { firstBatch: 5 }).show(kernel.callers);
  return [make("div", "callers", make("h4", "", "Launched from"), table)];
}

/** @param {Kernel} kernel */
export function kernelDetails(kernel) {
  const { shapes, shapeCount } = kernel;
  const part = shapes.length < shapeCount ? `${number(shapes.length)} of ` : "";
  const title = make("h4", "", `${part}${count(shapeCount, "launch shape")}, in work-items`);
  const table = make("div", "shapes");
  new Table(table, shapeColumns, { firstBatch: 5 }).show(shapes.map(namedShape));
  const durations = histogram(kernel, colourOf(kernel));
  if (profile.timeline && kernel.histogram.length) {
    durations.append(make("p", "", timelineLink({ highlight: kernel.short })));
  }
  const resources = make("div", "", title, table);
  if (shapes.some((shape) => namedShape(shape).isCorrected)) {
    const note =
      "* Corrected to twice the input's count: its profiler did not know that gfx950 allocates VGPRs in eights.";
    resources.append(make("p", "bound", note));
  }
  const counters = kernel.counters.length ? [kernelCounters(kernel)] : [];
  const parts = [fullName(kernel.name), ...kernelPanels(kernel), durations, resources];
  return make("div", "details", ...parts, ...callers(kernel), ...counters);
}

/** @type {Column<Kernel>} */
const limiterColumn = {
  title: "Limiter",
  classes: "text unit optional",
  key: (kernel) => panelsOf(kernel)[0]?.limiter,
  cell: (kernel) => {
    const [panel] = panelsOf(kernel);
    return panel?.limiter ? `${panel.limiter}${panel.certain ? "" : "?"}` : "–";
  },
};

export function showKernels() {
  const { panels, notKnown } = profile.explained;
  if (notKnown) byId("not-known").textContent = `Not known: ${notKnown}`;
  const total = timeColumn("Total", "total");
  /** @type {Column<Kernel>[]} */
  const columns = [
    nameColumn,
    ...(panels.some((panel) => panel.limiter) ? [limiterColumn] : []),
    total,
    {
      title: "Share",
      classes: "optional",
      key: (kernel) => kernel.total,
      cell: (kernel) => shareCell(kernel.total, colourOf(kernel)),
    },
    { title: "Calls", key: (kernel) => kernel.calls, cell: (kernel) => number(kernel.calls) },
    timeColumn("Min", "min", "optional"),
    timeColumn("Median", "median"),
    timeColumn("Max", "max", "optional"),
    {
      title: "Durations",
      classes: "optional",
      cell: (kernel) => (kernel.histogram.length ? bars(kernel, colourOf(kernel)) : ""),
    },
  ];
  const table = new Table(byId("kernel-card"), columns, {
    details: kernelDetails,
    firstBatch: 25,
    onToggle: () => {
      const lastOpened = [...table.opened].at(-1);
      remember("", { at: "kernels", kernel: lastOpened?.short ?? null });
    },
  });
  table.sortBy(total);
  const search = /** @type {HTMLInputElement} */ (byId("search"));
  bindSearch(search, "search", () => {
    const matches = matcher(search.value);
    const rows = profile.kernels.filter(({ short, name }) => matches(`${short} ${name}`));
    const all = count(profile.kernelCount, "kernel");
    const time = duration(rows.reduce((sum, kernel) => sum + kernel.total, 0));
    byId("kernel-count").textContent =
      rows.length < profile.kernelCount
        ? `${number(rows.length)} of ${all}, ${time} in all`
        : `${all}. Choose one for its ${panels.length ? "verdict" : "full name"}, histogram and resources.`;
    table.show(rows);
  });
  const named = () => profile.kernels[kernelInAddress("kernel")];
  onAddress(() => table.openOnly(named()));
  onArrival("kernels", () => table.focus(named()));
  byId("kernels").hidden = profile.kernels.length === 0;
}
