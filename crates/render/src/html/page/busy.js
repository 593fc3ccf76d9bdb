// How much of a stretch of time each GPU of each process was running kernels.

import { percent } from "./common.js";
import { Lane } from "./lanes.js";

/**
 * One lane that is busy whenever either is. Merged blocks that overlap count as if their events
 * did not.
 * @param {Lane} a
 * @param {Lane} b
 */
function overlay(a, b) {
  const both = new Lane(a.track, 2 * (a.length + b.length));
  let [inA, inB, time] = [0, 0, 0];
  for (;;) {
    while (inA < a.length && a.ends[inA] <= time) inA++;
    while (inB < b.length && b.ends[inB] <= time) inB++;
    const startA = inA < a.length ? a.starts[inA] : Infinity;
    const startB = inB < b.length ? b.starts[inB] : Infinity;
    time = Math.max(time, Math.min(startA, startB));
    if (time === Infinity) return both;
    const runsA = startA <= time;
    const runsB = startB <= time;
    const end = Math.min(runsA ? a.ends[inA] : startA, runsB ? b.ends[inB] : startB);
    const share = (runsA ? a.busyShareOf(inA) : 0) + (runsB ? b.busyShareOf(inB) : 0);
    both.push(time, end, 0, 1, Math.min(share, 1) * (end - time));
    time = end;
  }
}

/**
 * @param {Lane[]} lanes
 * @returns {Lane}
 */
function overlayAll(lanes) {
  if (lanes.length === 1) return lanes[0];
  const half = lanes.length >>> 1;
  return overlay(overlayAll(lanes.slice(0, half)), overlayAll(lanes.slice(half)));
}

/**
 * A lane for each GPU of each process, in which kernels that overlap count once.
 * @param {Lane[]} lanes
 */
export function gpuLanes(lanes) {
  /** @type {Map<string, Lane[]>} */
  const byGpu = new Map();
  for (const lane of lanes.filter(({ track }) => track.gpu !== null)) {
    const key = `${lane.track.process} ${lane.track.gpu}`;
    byGpu.set(key, [...(byGpu.get(key) ?? []), lane]);
  }
  return [...byGpu.values()].map(overlayAll);
}

/**
 * Such as "GPU 0 busy 37%". Empty if there is no GPU.
 * @param {Lane[]} gpus From `gpuLanes`.
 * @param {{ start: number, end: number }} view
 */
export function describeBusy(gpus, { start, end }) {
  const shares = gpus.map((lane) => (lane.busyUntil(end) - lane.busyUntil(start)) / (end - start));
  if (gpus.length === 0) return "";
  if (gpus.length === 1) return `${gpus[0].track.gpu} busy ${percent(shares[0])}`;
  const [least, most] = [Math.min(...shares), Math.max(...shares)].map(percent);
  return `GPUs busy ${least === most ? most : `${least} to ${most}`}`;
}
