// The findings, largest first.

import { byId, capitalised, duration, make, meter, profile, withMicro } from "./common.js";
import { kernelLink, timelineLink } from "./marks.js";

const OPEN_AT_FIRST = 2;

/**
 * @param {Finding} finding
 * @param {number} largest The saving that fills its meter.
 */
function findingCard(finding, largest) {
  const saving = make("b", "", duration(finding.saving));
  const part = meter(Math.min(finding.saving / largest, 1));
  const title = make("h3", "", withMicro(finding.title));
  if (finding.isStartUp) title.append(make("span", "tag", "start-up"));
  if (finding.simulated) title.append(make("span", "tag", "simulated"));

  const advice = make(
    "div",
    "advice",
    make("h4", "", "What to try"),
    make("p", "", finding.advice),
  );
  const kernel = finding.kernel === null ? null : profile.kernels[finding.kernel];
  const links = advice.appendChild(make("p", "links"));
  if (kernel) links.append(kernelLink(kernel));
  if (finding.example) {
    const highlight = kernel?.short ?? null;
    links.append(timelineLink({ finding: profile.findings.indexOf(finding), highlight }));
  }
  const body = make(
    "div",
    "finding-body",
    make("p", "bound", capitalised(finding.assumption)),
    make("ul", "evidence", ...finding.evidence.map((line) => make("li", "", withMicro(line)))),
    advice,
  );
  const summary = make("summary", "", make("span", "saving", "up to ", saving, part), title);
  return make("details", "card", summary, body);
}

export function showFindings() {
  // Start-up happens once, so it comes last whatever it could save.
  const findings = profile.findings.toSorted((a, b) => Number(a.isStartUp) - Number(b.isStartUp));
  const cards = findings.map((finding, index) => {
    const card = findingCard(finding, findings[0].saving || 1);
    card.open = index < OPEN_AT_FIRST;
    return make("li", "", card);
  });
  const none = profile.kernelTime
    ? "Nothing stands out in what was recorded."
    : "Findings need the times of kernels, and this input has none.";
  byId("finding-list").append(...(cards.length ? cards : [make("li", "card padded muted", none)]));
  if (profile.steps.length) byId("finding-order").prepend("About the steady state. ");
  if (profile.unchecked.length) {
    byId("unchecked").textContent = `Not checked: ${profile.unchecked.join("; ")}.`;
  }
}
