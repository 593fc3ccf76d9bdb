// Puts the page together.

import { byId, capitalised, duration, make, number, profile, visible } from "./common.js";
import { showComparison } from "./comparison.js";
import { showFindings } from "./findings.js";
import { showCounters, showKernels } from "./kernels.js";
import { Explorer } from "./timeline.js";

function showHeader() {
  document.title = `${visible(profile.title)} · hsaprof`;
  byId("title").textContent = visible(profile.title);
  byId("facts").textContent = visible(profile.facts.join(" · "));
  const figures = [
    ["Trace length", profile.timeline && duration(profile.timeline.length)],
    ["Kernel time", profile.kernelTime ? duration(profile.kernelTime) : null],
    ["Dispatches", number(profile.dispatches)],
    ["Kernels", number(profile.kernelCount)],
  ];
  for (const [name, value] of figures) {
    if (name && value)
      byId("figures").append(make("div", "", make("dt", "", name), make("dd", "", value)));
  }

  const lead = (/** @type {string} */ word, /** @type {string} */ rest) =>
    make("li", "", make("b", "", `${word}. `), rest);
  const caveats = byId("caveats");
  if (profile.simulated) {
    caveats.append(lead("Simulated", "These times come from a model, not from hardware."));
  }
  if (!profile.complete) {
    caveats.append(lead("Incomplete", "Part of the run is missing, so the totals may be too low."));
  }
  // A caveat that starts with a file's name keeps its case.
  const sentence = (/** @type {string} */ it) => (/^[a-z]+:? /.test(it) ? capitalised(it) : it);
  caveats.append(
    ...[...profile.caveats, ...profile.limits].map((it) => make("li", "", sentence(it))),
  );
  caveats.hidden = !caveats.children.length;
  byId("footer").textContent = `Made by hsaprof ${profile.version}. This file uses no network.`;
}

function showLinks() {
  for (const section of document.querySelectorAll("section:not([hidden])")) {
    const link = make("a", "", section.querySelector("h2")?.textContent ?? "");
    link.href = `#${section.id}`;
    byId("links").append(link);
  }
}

/**
 * Follows the system until the button is pressed.
 * @param {() => void} onChange
 */
function followTheme(onChange) {
  const { dataset } = document.documentElement;
  const use = (/** @type {boolean} */ isDark) => {
    dataset.theme = isDark ? "dark" : "light";
    byId("theme").textContent = isDark ? "Light" : "Dark";
    onChange();
  };
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.addEventListener("change", () => use(system.matches));
  byId("theme").addEventListener("click", () => use(dataset.theme !== "dark"));
  use(system.matches);
}

function start() {
  showHeader();
  const openKernel = showKernels();
  showCounters();
  if (profile.comparison) showComparison(profile.comparison);
  const explorer = profile.timeline && new Explorer(profile.timeline, openKernel);
  showFindings(openKernel, (span) => explorer?.mark(span));
  showLinks();
  followTheme(() => explorer?.redraw());
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && !(event.target instanceof HTMLInputElement)) {
      event.preventDefault();
      byId("search").focus();
    }
  });
}

start();
