// What limits a kernel: its verdict, its units against their peaks, and what to try.

import { count, make, meter, percent, profile, withMicro } from "./common.js";
import { Table } from "./table.js";

/** @type {Map<Kernel, Panel[]>} */
const panelsByKernel = new Map();
for (const panel of profile.explained.panels) {
  const kernel = profile.kernels[panel.kernel];
  panelsByKernel.set(kernel, [...panelsOf(kernel), panel]);
}

/**
 * One for each launch shape, the largest first.
 * @param {Kernel} kernel
 */
export function panelsOf(kernel) {
  return panelsByKernel.get(kernel) ?? [];
}

/** @param {Panel["units"]} units */
function unitBars(units) {
  const cells = units.flatMap(([name, share, isLimiter]) => [
    make(isLimiter ? "b" : "span", "", name),
    share ? meter(Math.min(share, 1), isLimiter ? "" : "var(--other)") : make("span", "meter"),
    make("span", share === null ? "muted" : "", share === null ? "not counted" : percent(share)),
  ]);
  return make(
    "div",
    "",
    make("h4", "", "Each unit's share of its peak"),
    make("div", "units", ...cells),
  );
}

/** @param {Advice} advice */
function adviceBox({ title, evidence, lines, advice, assumption }) {
  const box = make("div", "advice", make("b", "", title), make("p", "", withMicro(evidence)));
  box.append(...lines.map((line) => make("code", "", line)), make("p", "", `Try: ${advice}`));
  if (assumption) box.append(make("p", "bound", `The bound holds ${assumption}`));
  return box;
}

/**
 * @param {number} all
 * @param {HotSpot[]} spots
 * @param {string} what
 */
function hotSpotTable(all, spots, what) {
  const parent = make("div");
  const place = (/** @type {HotSpot} */ [, instruction, line]) =>
    make("code", "", [instruction, line].filter(Boolean).join(" at "));
  new Table(parent, [
    { title: what, classes: "text", cell: place },
    { title: `Of ${count(all, "sample")}`, cell: ([samples]) => percent(samples / all) },
    { title: "States", classes: "text", cell: ([, , , states]) => states || "–" },
  ]).show(spots);
  return spots.length ? [parent] : [];
}

/** @param {Panel} panel */
function panelBody({ units, figures, advice, samples }) {
  const list = figures.flatMap(([label, text]) => [make("dt", "", label), make("dd", "", text)]);
  const body = make("div", "panel-body");
  if (units.some(([, share]) => share !== null)) body.append(unitBars(units));
  if (list.length) body.append(make("dl", "", ...list));
  if (advice.length) body.append(make("div", "wide", ...advice.map(adviceBox)));
  if (samples) {
    const lines = hotSpotTable(samples.count, samples.lines, "Line");
    const instructions = hotSpotTable(samples.count, samples.instructions, "Instruction");
    body.append(make("div", "wide", ...lines, ...instructions));
  }
  return body;
}

/** @param {Kernel} kernel */
export function kernelPanels(kernel) {
  return panelsOf(kernel).map((panel, index) => {
    const verdict = make("b", "", withMicro(panel.verdict));
    const summary = make(
      "summary",
      "",
      verdict,
      " ",
      make("span", "muted", withMicro(panel.shape)),
    );
    const details = make("details", "panel wide", summary, panelBody(panel));
    details.open = index === 0;
    return details;
  });
}
