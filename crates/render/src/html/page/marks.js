// The links between the parts of the page, and the place on the timeline that a link has marked.

import { go, numberInAddress, textInAddress } from "./address.js";
import { button, duration, number, profile, withMicro } from "./common.js";

/** @import { Changes } from "./address.js" */

/**
 * @typedef {object} Mark
 * @property {number} process
 * @property {[number, number]} span
 * @property {string} title
 * @property {string} note
 * @property {{ steps: Steps, position: number }} [step] Its position in the series.
 */

/** @type {Changes} */
export const UNMARKED = { step: null, finding: null, highlight: null };

/** @param {Changes} changes What to mark. Without `from` and `to`, the view fits the mark. */
export function openTimeline(changes) {
  go({ at: "timeline", ...UNMARKED, from: null, to: null, event: null, ...changes });
}

/**
 * @param {Steps} steps
 * @param {number} step
 */
export function openStep({ process }, step) {
  openTimeline({ process: profile.steps.length > 1 ? process : null, step });
}

/** @param {Kernel} kernel */
export function openKernel(kernel) {
  go({ at: "kernels", kernel: kernel.short, search: null });
}

/** @param {Kernel} kernel */
export function kernelLink(kernel) {
  return button("plain link", () => openKernel(kernel), "Show the kernel");
}

/** @param {Changes} changes */
export function timelineLink(changes) {
  return button("plain link", () => openTimeline(changes), "Show on the timeline");
}

/**
 * A row of the kernel table, or -1.
 * @param {"kernel" | "highlight"} key
 */
export function kernelInAddress(key) {
  const name = textInAddress(key);
  return name ? profile.kernels.findIndex((kernel) => kernel.short === name) : -1;
}

/** @returns {Steps | undefined} Those of the slowest process, unless the address names another. */
export function stepsInAddress() {
  const process = numberInAddress("process");
  return profile.steps.find((steps) => steps.process === process) ?? profile.steps[0];
}

/**
 * @param {Steps} steps
 * @param {number} step
 */
export function isWarmUp({ series, warmUp }, step) {
  return step < series[0][0] + warmUp;
}

/**
 * How long a step took, and what is special about it.
 * @param {Steps} steps
 * @param {number} position
 */
export function describeStep(steps, position) {
  const [step, , time] = steps.series[position];
  const cause = steps.slow.find(([index]) => index === step)?.[1];
  const of = profile.steps.length > 1 ? ` of ${steps.name}` : "";
  return {
    title: `Step ${number(step)}${of} took ${duration(time)}`,
    note: isWarmUp(steps, step) ? "warm-up" : withMicro(cause ?? ""),
  };
}

/** @returns {Mark | null} */
export function markInAddress() {
  const finding = profile.findings[numberInAddress("finding") ?? -1];
  if (finding?.example && finding.process !== null) {
    const title = withMicro(finding.title);
    return { process: finding.process, span: finding.example, title, note: finding.exampleNote };
  }
  const [steps, step] = [stepsInAddress(), numberInAddress("step")];
  const position = steps?.series.findIndex(([index]) => index === step) ?? -1;
  if (!steps || position < 0) return null;
  const [, start, time] = steps.series[position];
  return {
    process: steps.process,
    span: [start, start + time],
    ...describeStep(steps, position),
    step: { steps, position },
  };
}
