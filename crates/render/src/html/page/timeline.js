// Moving through the timeline, by keyboard and by pointer.

import { byId, duration, instant, make, number, profile } from "./common.js";
import { Painter } from "./painter.js";

/** @import { View } from "./painter.js" */

const NARROWEST = 20;

export class Explorer {
  /**
   * @param {Timeline} timeline
   * @param {(kernel: number) => void} openKernel
   */
  constructor(timeline, openKernel) {
    this.length = Math.max(timeline.length, NARROWEST);
    this.openKernel = openKernel;
    this.painter = new Painter(timeline);
    /** @type {View} */
    this.view = { start: 0, end: this.length, selected: null, marked: null };
    this.frame = byId("tracks");
    this.request = 0;
    byId("timeline").hidden = false;
    byId("zoom-in").addEventListener("click", () => this.zoom(0.5));
    byId("zoom-out").addEventListener("click", () => this.zoom(2));
    byId("zoom-all").addEventListener("click", () => this.look(0, this.length));
    this.frame.addEventListener("keydown", (event) => this.onKey(event));
    this.frame.addEventListener("scroll", () => this.redraw());
    this.followPointer();
    new ResizeObserver(() => this.redraw()).observe(this.frame);
    this.describe(null);
    this.look(0, this.length);
    this.painter.draw(this.view);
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
  look(start, end) {
    // Far into a long trace, a float no longer tells nanoseconds apart.
    const width = Math.min(Math.max(end - start, NARROWEST, this.length / 2 ** 40), this.length);
    this.view.start = Math.max(0, Math.min((start + end - width) / 2, this.length - width));
    this.view.end = this.view.start + width;
    byId("timeline-range").textContent =
      width < this.length
        ? `${duration(width)} of ${duration(this.length)}, from ${instant(this.view.start, width / 100)}`
        : `All ${duration(this.length)}`;
    this.redraw();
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
  fit([start, end]) {
    this.look(start - (end - start) / 4, end + (end - start) / 4);
  }

  /** @param {[number, number]} span The example of a finding. */
  mark(span) {
    this.view.marked = span;
    this.fit(span);
    byId("timeline").scrollIntoView();
    this.frame.focus({ preventScroll: true });
  }

  /** @returns {[number, number] | null} */
  selectedSpan() {
    if (!this.view.selected) return null;
    const { lane, index } = this.view.selected;
    return [this.painter.lanes[lane].starts[index], this.painter.lanes[lane].ends[index]];
  }

  /**
   * Moves the selection, which starts at the first event in view.
   * @param {number} lanes
   * @param {number} events
   */
  step(lanes, events) {
    const all = this.painter.lanes;
    const { selected } = this.view;
    const lane = Math.max(0, Math.min((selected?.lane ?? -lanes) + lanes, all.length - 1));
    let index = all[lane].search(all[lane].ends, this.view.start);
    if (selected) index = lanes ? all[lane].nearest(this.centre()).index : selected.index + events;
    this.select({ lane, index: Math.max(0, Math.min(index, all[lane].length - 1)) });
    const [start, end] = this.selectedSpan() ?? [0, 0];
    if (start > this.view.end || end < this.view.start) this.pan(start - this.centre());
    this.frame.scrollTop = this.painter.tops[lane] - this.frame.clientHeight / 2;
  }

  /** @param {View["selected"]} event */
  select(event) {
    this.view.selected = event;
    this.describe(event);
    this.redraw();
  }

  /** @param {View["selected"]} event */
  describe(event) {
    const line = byId("selection");
    if (!event)
      return line.replaceChildren(make("span", "muted", "Point at an event, or select one."));
    const { track, starts, ends, names, counts, before } = this.painter.lanes[event.lane];
    const { index } = event;
    const length = ends[index] - starts[index];
    const busy = duration(before[index + 1] - before[index]);
    const others = counts[index] > 1 ? ` and ${number(counts[index] - 1)} more, in all` : "";
    const place = [track.name, track.group].filter((it) => it).join(" · ");
    line.replaceChildren(
      make("code", "", this.painter.names[names[index]]),
      make("b", "", `${others} ${busy}`),
      make("span", "muted", ` from ${instant(starts[index], length / 100)} · ${place}`),
    );
  }

  openSelected() {
    const { selected } = this.view;
    const name = selected ? this.painter.lanes[selected.lane].names[selected.index] : Infinity;
    if (name < profile.kernels.length) this.openKernel(name);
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
      ["arrowup", () => this.step(-1, 0)],
      ["arrowdown", () => this.step(1, 0)],
      ["n", () => this.step(0, 1)],
      ["p", () => this.step(0, -1)],
      ["f", () => this.fit(this.selectedSpan() ?? [0, this.length])],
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
    const { index, distance } = this.painter.lanes[lane].nearest(time);
    return distance <= this.painter.timeAt(this.view, offsetX + 4) - time ? { lane, index } : null;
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
