// Puts the page together.

import { followAddress, remember } from "./address.js";
import { showCollectives } from "./collectives.js";
import { byId, capitalised, duration, make, number, profile, visible } from "./common.js";
import { showComparison } from "./comparison.js";
import { showCounters } from "./counters.js";
import { showFindings } from "./findings.js";
import { showFlame } from "./flame.js";
import { showGraphs } from "./graphs.js";
import { showGroups } from "./groups.js";
import { kernelDetails, kernelLabel, nameColumn, showKernels } from "./kernels.js";
import { showRooflines } from "./roofline.js";
import { showSteps } from "./steps.js";
import { Explorer } from "./timeline.js";

function showHeader() {
  document.title = `${visible(profile.title)} · hsaprof`;
  byId("title").textContent = visible(profile.title);
  byId("facts").textContent = visible(profile.facts.join(" · "));
  const figures = [
    ["Median step", profile.steps[0] && duration(profile.steps[0].median)],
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
  const sentence = (/** @type {string} */ line) =>
    /^[a-z]+:? /.test(line) ? capitalised(line) : line;
  caveats.append(
    ...[...profile.explained.warnings, ...profile.caveats, ...profile.limits].map((line) =>
      make("li", "", sentence(line)),
    ),
  );
  caveats.hidden = !caveats.children.length;
  byId("footer").textContent = `Made by hsaprof ${profile.version}. This file uses no network.`;
}

function showLinks() {
  for (const section of document.querySelectorAll("section:not([hidden])")) {
    const link = make("a", "", section.querySelector("h2")?.textContent ?? "");
    link.href = `#at=${section.id}`;
    // Following the link itself would drop the rest of the address.
    link.addEventListener("click", (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      remember("", { at: section.id });
      section.scrollIntoView();
      section.querySelector("h2")?.focus({ preventScroll: true });
    });
    section.querySelector("h2")?.setAttribute("tabindex", "-1");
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
  showSteps();
  showFindings();
  showKernels();
  if (profile.flame) showFlame(profile.flame);
  showGroups();
  showGraphs();
  showCollectives();
  showRooflines(kernelLabel);
  showCounters(nameColumn, kernelDetails);
  if (profile.comparison) showComparison(profile.comparison);
  const explorer = profile.timeline && new Explorer(profile.timeline);
  showLinks();
  followTheme(() => explorer?.redraw());
  followAddress();
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && !(event.target instanceof HTMLInputElement)) {
      event.preventDefault();
      byId("search").focus();
    }
  });
}

start();
