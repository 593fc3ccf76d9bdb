// The steps: a chart of their times, where a typical one goes, and the slow ones.

import { go, numberInAddress, onAddress } from "./address.js";
import {
  bar,
  button,
  byId,
  count,
  duration,
  make,
  number,
  percent,
  profile,
  visible,
  withMicro,
} from "./common.js";
import { describeStep, isWarmUp, openStep, stepsInAddress } from "./marks.js";

const SLOW_AT_FIRST = 4;
/** The chart's height in medians. A taller bar is cut off, or it would flatten all others. */
const [LOWEST_CHART, HIGHEST_CHART] = [1.5, 6];
/** In pixels. Of the bars that lie so near to the pointer, it means the tallest. */
const POINTER_REACH = 2;
const PART_COLOURS = ["--kernel-2", "--kernel-0", "--copies", "--other"];

class StepChart {
  /** @param {Steps} steps */
  constructor(steps) {
    const { series, median } = steps;
    this.steps = steps;
    this.first = series[0][0];
    this.width = series[series.length - 1][0] + 1 - this.first;
    const steady = series.filter(([step]) => !isWarmUp(steps, step)).map(([, , time]) => time);
    const longest = Math.max(LOWEST_CHART * median, 1.05 * Math.max(...steady), 1);
    this.top = Math.min(longest, HIGHEST_CHART * median || longest);
    this.position = 0;
    this.bars = series.map(([step, , time]) => this.makeBar(step, time));
    this.caption = make("p", "step-caption");

    const line = make("span", "median");
    line.style.bottom = `${(100 * median) / this.top}%`;
    this.plot = make("div", "step-plot", ...this.bars, line);
    Object.assign(this.plot, { tabIndex: 0, role: "slider", ariaLabel: "The time of each step" });
    this.plot.ariaValueMin = String(this.first);
    this.plot.ariaValueMax = String(this.first + this.width - 1);
    this.plot.addEventListener("pointermove", (event) => this.point(this.positionAt(event)));
    this.plot.addEventListener("pointerleave", () => this.pointAtOpenStep());
    this.plot.addEventListener("click", (event) => this.open(this.positionAt(event)));
    this.plot.addEventListener("keydown", (event) => this.onKey(event));
  }

  /**
   * @param {number} step
   * @param {number} time
   */
  makeBar(step, time) {
    const element = bar({
      left: `${(100 * (step - this.first)) / this.width}%`,
      width: `${85 / Math.min(this.width, this.steps.series.length)}%`,
      height: `${100 * Math.min(time / this.top, 1)}%`,
    });
    const isSlow = this.steps.slow.some(([index]) => index === step);
    element.classList.toggle("warm-up", isWarmUp(this.steps, step));
    element.classList.toggle("slow", isSlow);
    element.classList.toggle("cut-off", time > this.top);
    return element;
  }

  element() {
    const { series, count: all, warmUp, slow } = this.steps;
    const key = (/** @type {string} */ kind) => make("span", "key", make("i", kind), kind);
    const keys = ["median", warmUp ? "warm-up" : "", slow.length ? "slow" : ""]
      .filter(Boolean)
      .map(key);
    const which = series.length < all ? "The longest of each few steps" : "The time of each step";
    const title = make("h4", "", `${which}, up to ${duration(this.top)}`, ...keys);
    const ends = [this.first, this.first + this.width - 1];
    const scale = make(
      "div",
      "scale",
      ...ends.map((step) => make("span", "", `step ${number(step)}`)),
    );
    return make("div", "step-chart", title, this.plot, scale, this.caption);
  }

  /** @param {MouseEvent} event */
  positionAt({ clientX }) {
    const { left, width } = this.plot.getBoundingClientRect();
    const { series } = this.steps;
    const distances = series.map(([step]) => {
      const middle = left + ((step - this.first + 0.5) / this.width) * width;
      return Math.max(Math.abs(middle - clientX), POINTER_REACH);
    });
    const least = Math.min(...distances);
    const near = [...series.keys()].filter((position) => distances[position] === least);
    return near.reduce((tallest, other) =>
      series[other][2] > series[tallest][2] ? other : tallest,
    );
  }

  /** @param {number} position */
  point(position) {
    this.bars[this.position].classList.remove("current");
    this.position = Math.max(0, Math.min(position, this.bars.length - 1));
    this.bars[this.position].classList.add("current");
    const { title, note } = describeStep(this.steps, this.position);
    this.caption.replaceChildren(make("b", "", title), make("span", "muted", note && ` · ${note}`));
    this.plot.ariaValueNow = String(this.steps.series[this.position][0]);
    this.plot.ariaValueText = this.caption.textContent;
  }

  pointAtOpenStep() {
    const open = numberInAddress("step");
    const position = this.steps.series.findIndex(([step]) => step === open);
    this.point(position);
    if (position >= 0) return;
    this.bars[0].classList.remove("current");
    this.caption.replaceChildren(make("span", "muted", "Choose a step to see it on the timeline."));
  }

  /** @param {number} position */
  open(position) {
    openStep(this.steps, this.steps.series[position][0]);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowLeft: () => this.point(this.position - 1),
      ArrowRight: () => this.point(this.position + 1),
      Home: () => this.point(0),
      End: () => this.point(this.bars.length),
      Enter: () => this.open(this.position),
    };
    if (!Object.hasOwn(actions, event.key) || event.altKey || event.metaKey) return;
    event.preventDefault();
    actions[event.key]();
  }
}

/** @param {Steps} steps */
function typicalStep({ typical }) {
  const whole = typical.reduce((sum, [time]) => sum + time, 0) || 1;
  const [stack, list] = [make("div", "stack"), make("ul", "parts")];
  for (const [index, [time, name]] of typical.entries()) {
    if (time / whole < 0.005) continue;
    const background = `var(${PART_COLOURS[index]})`;
    stack.append(bar({ background, flexGrow: String(time) }));
    const amount = make("b", "", `${duration(time)} (${percent(time / whole)})`);
    list.append(make("li", "key", bar({ background }), make("span", "", amount, ` ${name}`)));
  }
  return make("div", "", make("h4", "", "A typical step"), stack, list);
}

/** @param {Steps} steps */
function slowSteps(steps) {
  const times = new Map(steps.series.map(([step, , time]) => [step, time]));
  const timeOf = (/** @type {number} */ step) => times.get(step) ?? 0;
  const longestFirst = steps.slow.toSorted(([a], [b]) => timeOf(b) - timeOf(a));
  const items = longestFirst.map(([step, cause]) => {
    const link = button("plain link", () => openStep(steps, step), `Step ${number(step)}`);
    return make("li", "", link, " ", make("b", "", duration(timeOf(step))), " ", withMicro(cause));
  });
  const list = make("ul", "", ...items.slice(0, SLOW_AT_FIRST));
  const rest = items.slice(SLOW_AT_FIRST);
  const showRest = () => {
    more.remove();
    list.append(...rest);
    rest[0].querySelector("button")?.focus();
  };
  const more = button("plain link", showRest, `Show ${rest.length} more`);
  const all = count(steps.slowCount, "slow step");
  const title = items.length < steps.slowCount ? `The longest ${items.length} of ${all}` : all;
  return make("div", "slow-steps", make("h4", "", title), list, rest.length ? more : "");
}

export function showSteps() {
  if (profile.steps.length === 0) return;
  byId("steps").hidden = false;
  const choice = /** @type {HTMLSelectElement} */ (byId("step-process"));
  for (const { name, median, process } of profile.steps) {
    choice.append(new Option(visible(`${name}: ${duration(median)}`), String(process)));
  }
  choice.hidden = profile.steps.length === 1;
  choice.addEventListener("change", () => go({ at: "steps", process: choice.value, step: null }));

  /** @type {StepChart | null} */
  let chart = null;
  onAddress(() => {
    const steps = /** @type {Steps} */ (stepsInAddress());
    choice.value = String(steps.process);
    if (chart?.steps !== steps) {
      chart = new StepChart(steps);
      const notes = steps.notes.map((note) => make("p", "muted", withMicro(note)));
      byId("step-card").replaceChildren(
        make("div", "whole-row", make("h3", "", withMicro(steps.headline)), ...notes),
        chart.element(),
        typicalStep(steps),
        ...(steps.slow.length ? [slowSteps(steps)] : []),
      );
    }
    chart.pointAtOpenStep();
  });
}
