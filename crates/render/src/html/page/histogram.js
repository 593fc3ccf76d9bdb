// How the durations of a kernel spread.

import { bar, count, duration, make } from "./common.js";

/**
 * @param {Kernel} kernel
 * @param {number} bins From 0 to the number of bins.
 */
function edge({ min, max, histogram }, bins) {
  const low = Math.max(min, 1);
  return bins === 0 ? min : low * (max / low) ** (bins / histogram.length);
}

/**
 * @param {Kernel} kernel
 * @param {string} colour
 */
export function bars(kernel, colour) {
  const most = Math.max(...kernel.histogram);
  const bins = kernel.histogram.map((calls, index) => {
    // A single call among a million still shows.
    const bin = bar({ height: calls ? `max(2px, ${(100 * calls) / most}%)` : "0" });
    const range = `${duration(edge(kernel, index))} to ${duration(edge(kernel, index + 1))}`;
    bin.title = `${count(calls, "call")}: ${range}`;
    return bin;
  });
  const element = make("span", "bars", ...bins);
  element.style.color = colour;
  element.setAttribute("role", "img");
  element.ariaLabel = `Durations from ${duration(kernel.min)} to ${duration(kernel.max)}`;
  return element;
}

/**
 * @param {Kernel} kernel
 * @param {string} colour
 */
export function histogram(kernel, colour) {
  const bins = kernel.histogram.length;
  if (bins === 0) return make("div", "muted", "The input has no times for this kernel.");
  if (bins === 1) {
    const calls = count(kernel.histogram[0], "call");
    return make("div", "", make("h4", "", "Durations"), `${calls} of ${duration(kernel.max)}`);
  }
  const ticks = [0, bins / 2, bins].map((at) => make("span", "", duration(edge(kernel, at))));
  const title = make("h4", "", "Calls by duration, on a log scale");
  return make("div", "", title, bars(kernel, colour), make("div", "scale", ...ticks));
}
