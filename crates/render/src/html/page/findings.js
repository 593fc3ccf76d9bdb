// The findings, largest first.

import { button, byId, capitalised, duration, make, meter, profile } from "./common.js";

const OPEN_AT_FIRST = 2;

/**
 * @param {(kernel: number) => void} openKernel
 * @param {(span: [number, number]) => void} openTime
 */
export function showFindings(openKernel, openTime) {
  const text = (/** @type {string} */ it) => it.replace(/(\d) us\b/g, "$1 µs");
  const cards = profile.findings.map((finding, index) => {
    const { kernel, example } = finding;
    const saving = make("b", "", duration(finding.saving));
    const part = meter(finding.saving / (profile.findings[0].saving || 1));
    const title = make("h3", "", text(finding.title));
    if (finding.simulated) title.append(make("span", "tag", "simulated"));

    const advice = make(
      "div",
      "advice",
      make("h4", "", "What to try"),
      make("p", "", finding.advice),
    );
    if (kernel !== null)
      advice.append(button("plain link", () => openKernel(kernel), "Show the kernel"));
    if (example)
      advice.append(button("plain link", () => openTime(example), "Show on the timeline"));
    const body = make(
      "div",
      "finding-body",
      make("p", "bound", capitalised(finding.assumption)),
      make("ul", "evidence", ...finding.evidence.map((it) => make("li", "", text(it)))),
      advice,
    );
    const summary = make("summary", "", make("span", "saving", "up to ", saving, part), title);
    const card = make("details", "card", summary, body);
    card.open = index < OPEN_AT_FIRST;
    return make("li", "", card);
  });
  const none = profile.kernelTime
    ? "Nothing stands out in what was recorded. Checks that need more were left out: " +
      "some need the GPU's architecture, and others copies, ranks or counters."
    : "Findings need the times of kernels, and this input has none.";
  byId("finding-list").append(...(cards.length ? cards : [make("li", "card padded muted", none)]));
}
