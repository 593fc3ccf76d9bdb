// Moving through the timeline, by keyboard and by pointer.

import { go, numberInAddress, onAddress, onArrival, remember, textInAddress } from "./address.js";
import { button, byId, duration, instant, make, number, profile } from "./common.js";
import {
  kernelInAddress,
  kernelLink,
  markInAddress,
  openKernel,
  openStep,
  UNMARKED,
} from "./marks.js";
import {
  distanceFromView,
  firstInView,
  inNextLane,
  longestCall,
  undimmedFrom,
} from "./navigation.js";
import { Painter } from "./painter.js";

/** @import { Place, View } from "./painter.js" */

const NARROWEST = 20;

/**
 * @param {[number, number]} span
 * @returns {[number, number]}
 */
function withMargins([start, end]) {
  return [start - (end - start) / 4, end + (end - start) / 4];
}

export class Explorer {
  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.length = Math.max(timeline.length, NARROWEST);
    this.painter = new Painter(timeline);
    this.lanes = this.painter.lanes;
    /** @type {View} */
    this.view = { start: 0, end: this.length, selected: null, mark: null, highlight: -1 };
    this.frame = byId("tracks");
    this.request = 0;
    byId("timeline").hidden = false;
    byId("host-notice").textContent = timeline.hostNotice;
    byId("host-notice").hidden = !timeline.hostNotice;
    byId("zoom-in").addEventListener("click", () => this.zoom(0.5));
    byId("zoom-out").addEventListener("click", () => this.zoom(2));
    byId("zoom-all").addEventListener("click", () => this.look(0, this.length));
    this.frame.addEventListener("keydown", (event) => this.onKey(event));
    this.frame.addEventListener("scroll", () => this.redraw());
    this.followPointer();
    new ResizeObserver(() => this.redraw()).observe(this.frame);
    onAddress(() => this.readAddress());
    onArrival("timeline", () => this.frame.focus({ preventScroll: true }));
  }

  readAddress() {
    const { view, lanes } = this;
    const [lane, index] = (/^(\d+)\.(\d+)$/.exec(textInAddress("event")) ?? [])
      .slice(1)
      .map(Number);
    view.selected = index < lanes[lane]?.length ? { lane, index } : null;
    view.mark = markInAddress();
    view.highlight = kernelInAddress("highlight");
    const [from, to] = [numberInAddress("from"), numberInAddress("to")];
    if (from !== null && to !== null) this.setView(from, to);
    else this.setView(...withMargins(view.mark?.span ?? [0, this.length]));
    this.describe(view.selected);
    this.describeMark();
    // This gives the canvas its height, which scrolling needs.
    this.painter.draw(view);

    const calls = view.highlight < 0 ? [] : this.painter.callsOf(view.highlight);
    const firstWithCalls = calls.findIndex(({ length }) => length > 0);
    if (view.selected) this.scrollTo(view.selected.lane);
    else if (view.mark)
      this.frame.scrollTop = this.painter.extents.get(view.mark.process)?.[0] ?? 0;
    else if (firstWithCalls >= 0) this.scrollTo(firstWithCalls);
  }

  writeAddress() {
    const { start, end, selected, mark } = this.view;
    const isDefault = !mark && this.width >= this.length;
    remember("timeline", {
      at: "timeline",
      from: isDefault ? null : Math.round(start),
      to: isDefault ? null : Math.round(end),
      event: selected && `${selected.lane}.${selected.index}`,
    });
  }

  redraw() {
    cancelAnimationFrame(this.request);
    this.request = requestAnimationFrame(() => this.painter.draw(this.view));
  }

  get width() {
    return this.view.end - this.view.start;
  }

  /**
   * Shows that time, or as near to it as the trace allows.
   * @param {number} start
   * @param {number} end
   */
  setView(start, end) {
    // Far into a long trace, a float no longer tells nanoseconds apart.
    const width = Math.min(Math.max(end - start, NARROWEST, this.length / 2 ** 40), this.length);
    this.view.start = Math.max(0, Math.min((start + end - width) / 2, this.length - width));
    this.view.end = this.view.start + width;
    byId("timeline-range").textContent =
      width < this.length
        ? `${duration(width)} of ${duration(this.length)}, from ${instant(this.view.start, width / 100)}`
        : `All ${duration(this.length)}`;
    const busy = this.painter.busyIn(this.view, this.view.mark?.process);
    byId("timeline-busy").textContent = busy && `${busy} of the view`;
    this.redraw();
  }

  /**
   * Moves the view at the user's wish.
   * @param {number} start
   * @param {number} end
   */
  look(start, end) {
    this.setView(start, end);
    this.writeAddress();
  }

  /**
   * Around the selected event if that is in view, or else the middle.
   * @param {number} factor
   * @param {number} [centre]
   */
  zoom(factor, centre = this.centre()) {
    const { start, end } = this.view;
    this.look(centre - (centre - start) * factor, centre + (end - centre) * factor);
  }

  centre() {
    const [start, end] = this.selectedSpan() ?? [-1, -1];
    const middle = (start + end) / 2;
    const isInView = this.view.start <= middle && middle <= this.view.end;
    return isInView ? middle : this.view.start + this.width / 2;
  }

  /** @param {number} time */
  pan(time) {
    this.look(this.view.start + time, this.view.end + time);
  }

  /** @param {[number, number]} span */
  fit(span) {
    this.look(...withMargins(span));
  }

  /** @returns {[number, number] | null} */
  selectedSpan() {
    if (!this.view.selected) return null;
    const { lane, index } = this.view.selected;
    return [this.lanes[lane].starts[index], this.lanes[lane].ends[index]];
  }

  /** @param {number} lane */
  scrollTo(lane) {
    const { scrollTop, clientHeight } = this.frame;
    const top = this.painter.tops[lane];
    if (top < scrollTop || top > scrollTop + clientHeight - 24) {
      this.frame.scrollTop = top - clientHeight / 2;
    }
  }

  /** The selection, unless the view has moved away from it. */
  selectedInView() {
    const { selected } = this.view;
    return selected && distanceFromView(this.lanes, this.view, selected) === 0 ? selected : null;
  }

  /** @param {number} direction */
  selectFirstInView(direction) {
    const place = firstInView(this.lanes, this.view, direction);
    if (place) this.select(place);
    else this.say("There is no event in view.");
  }

  /** @param {number} direction */
  changeLane(direction) {
    const selected = this.selectedInView();
    if (!selected) return this.selectFirstInView(1);
    const { lanes, view } = this;
    this.select(inNextLane(lanes, view, selected.lane, direction, this.centre()) ?? selected);
  }

  /**
   * The view follows to an event that lies less than its own width away.
   * @param {number} direction
   * @param {boolean} mayGoFar
   */
  changeEvent(direction, mayGoFar) {
    const selected = this.selectedInView();
    if (!selected) return this.selectFirstInView(direction);
    const { lane } = selected;
    const index = undimmedFrom(this.lanes[lane], this.view, selected.index + direction, direction);
    const [which, key] = direction > 0 ? ["next", "N"] : ["previous", "P"];
    if (index < 0) return this.say(`This lane has no ${which} event.`);
    const distance = distanceFromView(this.lanes, this.view, { lane, index });
    if (distance > this.width && !mayGoFar) {
      const far = duration(distance);
      return this.say(`The ${which} event is ${far} from the view. Shift+${key} goes there.`);
    }
    if (distance > 0) this.pan(direction * (distance + this.width / (mayGoFar ? 2 : 5)));
    this.select({ lane, index });
  }

  /** @param {Place | null} place */
  select(place) {
    this.view.selected = place;
    if (place) this.scrollTo(place.lane);
    this.describe(place);
    this.writeAddress();
    this.redraw();
  }

  /** @param {string} text Shown after the selection. */
  say(text) {
    this.describe(this.view.selected);
    byId("selection-note").textContent = text;
  }

  /**
   * @param {Place | null} place
   * @returns {Kernel | undefined}
   */
  kernelAt(place) {
    return place ? profile.kernels[this.lanes[place.lane].names[place.index]] : undefined;
  }

  /** @param {Place | null} place */
  describe(place) {
    const { selected } = this.view;
    const isSelected = place?.lane === selected?.lane && place?.index === selected?.index;
    const kernel = isSelected ? this.kernelAt(place) : undefined;
    byId("selection-note").replaceChildren(kernel ? kernelLink(kernel) : "");
    const line = byId("selection");
    if (!place) {
      return line.replaceChildren(make("span", "muted", "Point at an event, or select one."));
    }
    const [lane, index] = [this.lanes[place.lane], place.index];
    const { track, starts, ends, names, counts } = lane;
    const length = ends[index] - starts[index];
    const others = counts[index] > 1 ? ` and ${number(counts[index] - 1)} more, in all` : "";
    const where = [track.name, track.group].filter(Boolean).join(" · ");
    line.replaceChildren(
      make("code", "", this.painter.names[names[index]]),
      make("b", "", `${others} ${duration(lane.busyOf(index))}`),
      make("span", "muted", ` from ${instant(starts[index], length / 100)} · ${where}`),
    );
  }

  /** The line above the timeline that says what a link has marked. */
  describeMark() {
    const { mark, highlight } = this.view;
    const [text, tools] = [make("p"), make("span", "tools")];
    if (mark)
      text.append(make("b", "", mark.title), make("span", "muted", mark.note && ` · ${mark.note}`));
    if (mark?.step) {
      const { steps, position } = mark.step;
      for (const [label, offset] of /** @type {const} */ ([
        ["Previous", -1],
        ["Next", 1],
      ])) {
        const other = steps.series[position + offset];
        if (other)
          tools.append(button("plain link", () => openStep(steps, other[0]), `${label} step`));
      }
    }
    if (highlight >= 0) {
      const name = make("code", "", profile.kernels[highlight].short);
      const hasCalls = this.painter.callsOf(highlight).some(({ length }) => length > 0);
      const rest = hasCalls ? " stands out" : " is merged into the blocks of other kernels";
      text.append(make("span", "", mark ? " · " : "", name, rest));
      if (hasCalls)
        tools.append(button("plain link", () => this.showLongestCall(), "Longest call"));
    }
    const clear = () => {
      const { start, end } = this.view;
      go({ at: "timeline", ...UNMARKED, from: Math.round(start), to: Math.round(end) });
    };
    tools.append(button("plain link", clear, "Clear"));
    byId("mark").replaceChildren(text, tools);
    byId("mark").hidden = !mark && highlight < 0;
  }

  showLongestCall() {
    this.select(longestCall(this.lanes, this.view.highlight));
    this.fit(this.selectedSpan() ?? [0, this.length]);
    this.frame.focus({ preventScroll: true });
  }

  openSelected() {
    const kernel = this.kernelAt(this.view.selected);
    if (kernel) openKernel(kernel);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    /** @type {[keys: string, act: () => void][]} */
    const actions = [
      ["+ = w", () => this.zoom(0.5)],
      ["- _ s", () => this.zoom(2)],
      ["arrowleft a", () => this.pan(-this.width / 5)],
      ["arrowright d", () => this.pan(this.width / 5)],
      ["0 home", () => this.look(0, this.length)],
      ["arrowup", () => this.changeLane(-1)],
      ["arrowdown", () => this.changeLane(1)],
      ["n", () => this.changeEvent(1, event.shiftKey)],
      ["p", () => this.changeEvent(-1, event.shiftKey)],
      ["f", () => this.fit(this.selectedSpan() ?? this.view.mark?.span ?? [0, this.length])],
      ["enter", () => this.openSelected()],
      ["escape", () => this.select(null)],
    ];
    const action = actions.find(([keys]) => keys.split(" ").includes(event.key.toLowerCase()));
    if (action && !event.ctrlKey && !event.metaKey && !event.altKey) {
      event.preventDefault();
      action[1]();
    }
  }

  /** @param {MouseEvent} event */
  eventAt({ offsetX, offsetY }) {
    const lane = this.painter.laneAt(offsetY);
    if (lane < 0 || offsetX < this.painter.left) return null;
    const time = this.painter.timeAt(this.view, offsetX);
    const index = this.lanes[lane].nearest(time);
    const reach = this.painter.timeAt(this.view, offsetX + 4) - time;
    return this.lanes[lane].distance(index, time) <= reach ? { lane, index } : null;
  }

  followPointer() {
    const canvas = byId("slices");
    const timeAt = (/** @type {number} */ x) => this.painter.timeAt(this.view, x);
    /** @type {{ x: number, time: number, hasMoved: boolean } | null} */
    let drag = null;
    canvas.addEventListener("pointerdown", (event) => {
      drag = { x: event.offsetX, time: timeAt(event.offsetX), hasMoved: false };
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!drag) return this.describe(this.eventAt(event) ?? this.view.selected);
      drag.hasMoved ||= Math.abs(event.offsetX - drag.x) > 3;
      if (drag.hasMoved) this.pan(drag.time - timeAt(event.offsetX));
    });
    canvas.addEventListener("pointerup", (event) => {
      if (!drag?.hasMoved) this.select(this.eventAt(event));
    });
    canvas.addEventListener("lostpointercapture", () => {
      drag = null;
    });
    canvas.addEventListener("pointerleave", () => this.describe(this.view.selected));
    canvas.addEventListener("dblclick", (event) => this.zoom(0.25, timeAt(event.offsetX)));
    const onWheel = (/** @type {WheelEvent} */ event) => {
      const { deltaX, deltaY, offsetX } = event;
      if (event.ctrlKey || event.metaKey) {
        this.zoom(Math.exp(Math.max(-0.5, Math.min(deltaY / 100, 0.5))), timeAt(offsetX));
      } else if (Math.abs(deltaX) > Math.abs(deltaY)) {
        this.pan(timeAt(deltaX) - timeAt(0));
      } else return;
      event.preventDefault();
    };
    canvas.addEventListener("wheel", onWheel, { passive: false });
  }
}
