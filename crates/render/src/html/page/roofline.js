// The roofline: each kernel's FLOPs per second against its FLOPs per byte, under the GPU's ceilings.

import { byId, duration, kernelColour, make, number, profile, visible } from "./common.js";
import { openKernel } from "./marks.js";

const PLOT = { width: 1000, height: 420, left: 84, right: 16, top: 14, bottom: 44 };
const NAMED_POINTS = 8;
/** The least room between two labels of ceilings. */
const LABEL_HEIGHT = 14;

/**
 * @param {string} tag
 * @param {Record<string, number | string>} attributes
 * @param {(Node | string)[]} children
 */
function drawn(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @param {number} perSecond */
function flopRate(perSecond) {
  const [size, prefix] =
    perSecond >= 1e12 ? [1e12, "T"] : perSecond >= 1e9 ? [1e9, "G"] : [1e6, "M"];
  return `${number(perSecond / size)} ${prefix}FLOP/s`;
}

/**
 * A logarithmic axis from one power of ten to another, which holds all the values.
 * @param {number[]} values
 * @param {number} start
 * @param {number} end
 */
function logAxis(values, start, end) {
  const low = Math.floor(Math.log10(Math.min(...values)) - 0.05);
  const high = Math.ceil(Math.log10(Math.max(...values)) + 0.05);
  return {
    ticks: Array.from({ length: high - low + 1 }, (_, index) => 10 ** (low + index)),
    at: (/** @type {number} */ value) =>
      start + ((Math.log10(value) - low) / (high - low)) * (end - start),
  };
}

/**
 * @param {Roofline} roofline
 * @param {number} memory
 * @param {{ panel: Panel, point: Point }[]} points
 */
function rooflinePlot({ compute }, memory, points) {
  // Only the ceilings of the types that some kernel mostly uses.
  const used = compute.filter(([type]) => points.some(({ point }) => point[2] === type));
  const ceilings = used.toSorted((a, b) => a[1] - b[1]);
  const rates = [...ceilings.map(([, rate]) => rate), ...points.map(({ point }) => point[1])];
  const intensities = [
    ...ceilings.flatMap(([, rate]) => [rate / memory / 10, (4 * rate) / memory]),
    ...points.map(({ point }) => point[0]),
  ];
  const [left, right] = [PLOT.left, PLOT.width - PLOT.right];
  const [top, bottom] = [PLOT.top, PLOT.height - PLOT.bottom];
  const x = logAxis(intensities, left, right);
  const y = logAxis([...rates, memory * Math.min(...intensities)], bottom, top);
  const plot = drawn("svg", { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, class: "roofline" });
  const line = (/** @type {string} */ kind, /** @type {number[]} */ [x1, y1, x2, y2]) =>
    plot.append(drawn("line", { class: kind, x1, y1, x2, y2 }));
  const label = (
    /** @type {string} */ text,
    /** @type {Record<string, number | string>} */ place,
  ) => plot.append(drawn("text", place, text));

  for (const tick of x.ticks) {
    line("grid", [x.at(tick), top, x.at(tick), bottom]);
    const anchor = tick === x.ticks.at(-1) ? "end" : "middle";
    label(number(tick), { x: x.at(tick), y: bottom + 16, "text-anchor": anchor });
  }
  for (const tick of y.ticks) {
    line("grid", [left, y.at(tick), right, y.at(tick)]);
    label(flopRate(tick), { x: left - 6, y: y.at(tick) + 4, "text-anchor": "end" });
  }
  const middle = { x: (left + right) / 2, y: PLOT.height - 6, "text-anchor": "middle" };
  label("FLOPs for each byte between L2 and memory", middle);

  const first = Math.max(x.ticks[0], y.ticks[0] / memory);
  const last = Math.max(...rates) / memory;
  const slope = [x.at(first), y.at(first * memory), x.at(last), y.at(last * memory)];
  line("roof", slope);
  const angle = (Math.atan2(slope[3] - slope[1], slope[2] - slope[0]) * 180) / Math.PI;
  const along = `translate(${slope[0]} ${slope[1]}) rotate(${angle})`;
  label(`memory, ${number(memory / 1e9)} GB/s`, { class: "roof", x: 30, y: -8, transform: along });
  let highest = Number.POSITIVE_INFINITY;
  for (const [type, rate] of ceilings) {
    line("roof", [x.at(rate / memory), y.at(rate), right, y.at(rate)]);
    // Labels of ceilings that lie close together stack upwards.
    highest = Math.min(y.at(rate) - 12, highest - LABEL_HEIGHT);
    const place = { x: right - 6, y: highest, "text-anchor": "end" };
    label(`${type}, ${flopRate(rate)}`, { class: "roof", ...place });
  }

  // The largest come last, so that they lie on top.
  for (const { panel, point } of points.toReversed()) {
    const kernel = profile.kernels[panel.kernel];
    const about = `${flopRate(point[1])} of mostly ${point[2]}, ${duration(panel.total)} in all`;
    const name = visible(`${kernel.short}: ${about}`);
    const radius = 3.5 + 9 * Math.sqrt(panel.total / (profile.kernelTime || 1));
    const place = { cx: x.at(point[0]), cy: y.at(point[1]), r: radius };
    const fill = `var(${kernelColour(panel.kernel)})`;
    const control = { tabindex: 0, role: "button", "aria-label": name };
    const dot = drawn("circle", { ...place, fill, ...control }, drawn("title", {}, name));
    dot.addEventListener("click", () => openKernel(kernel));
    dot.addEventListener("keydown", (event) => {
      if (event.key !== "Enter") return;
      // The key would go on to the kernel's button, which gets the focus, and close it again.
      event.preventDefault();
      openKernel(kernel);
    });
    plot.append(dot);
  }
  return plot;
}

/** @param {(kernel: Kernel) => Node} legendEntry */
export function showRooflines(legendEntry) {
  profile.explained.rooflines.forEach((roofline, gpu) => {
    const panels = profile.explained.panels.filter((panel) => panel.gpu === gpu);
    const points = panels.flatMap((panel) => (panel.point ? [{ panel, point: panel.point }] : []));
    if (!roofline.memory || !points.length) return;
    const named = new Set(
      points.map(({ panel }) => panel.kernel).filter((row) => row < NAMED_POINTS),
    );
    const legend = make(
      "p",
      "legend",
      ...[...named].map((row) => legendEntry(profile.kernels[row])),
    );
    const caption = `${roofline.name}. ${roofline.source} Packed instructions count once.`;
    const plot = make("div", "scroller", rooflinePlot(roofline, roofline.memory, points));
    byId("rooflines").append(make("div", "card padded", plot, legend, make("p", "muted", caption)));
    byId("roofline").hidden = false;
  });
}
