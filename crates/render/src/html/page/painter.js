// Draws the timeline. The work follows the number of pixels, not the number of events.

import { describeBusy, gpuLanes } from "./busy.js";
import { byId, instant, kernelColour, profile, visible } from "./common.js";
import { Lane } from "./lanes.js";

/** @import { Mark } from "./marks.js" */

const LANE_HEIGHT = 20;
const AXIS_HEIGHT = 26;
const GROUP_HEIGHT = 24;
const TRACK_PADDING = 4;
/** The opacity of a stretch that is all but idle. A solid foot under it shows that it has events. */
const FAINTEST = 0.1;
const FOOT_HEIGHT = 3;
/** A line with so many empty pixels on both sides is no stretch, and is drawn strong to be seen. */
const LONE_PIXELS = 6;
const LONE_STRENGTH = 0.7;
/** The opacity of all else while one kernel stands out. */
const DIMMED = 0.25;

/** @typedef {{ lane: number, index: number }} Place Of an event. */

/**
 * @typedef {object} View
 * @property {number} start
 * @property {number} end
 * @property {Place | null} selected
 * @property {Mark | null} mark
 * @property {number} highlight The kernel that stands out, or -1.
 */

/**
 * @param {string} id
 * @param {number} width
 * @param {number} height
 */
function cleared(id, width, height) {
  const canvas = /** @type {HTMLCanvasElement} */ (byId(id));
  // Browsers refuse a canvas much higher than this.
  const scale = Math.min(devicePixelRatio, 16_000 / height);
  canvas.width = Math.round(width * scale);
  canvas.height = Math.round(height * scale);
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(scale, scale);
  pen.font = `12px ${getComputedStyle(canvas).fontFamily}`;
  pen.textBaseline = "middle";
  return pen;
}

/**
 * Writes as much of `text` as fits.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} room
 */
function write(pen, text, x, y, room) {
  let shown = visible(text);
  for (let keep = Math.min(shown.length, room / 4); pen.measureText(shown).width > room; keep--) {
    if (keep < 3) return;
    shown = `${shown.slice(0, keep - 1)}…`;
  }
  pen.fillText(shown, x, y);
}

export class Painter {
  /** @param {Timeline} timeline */
  constructor({ tracks, labels }) {
    this.names = [...profile.kernels.map((kernel) => kernel.short), ...labels];
    /** @type {Lane[]} */
    this.lanes = [];
    /** @type {number[]} The top of each lane. */
    this.tops = [];
    /** @type {{ text: string, top: number, process: number, isGroup: boolean }[]} */
    this.headings = [];
    /** @type {Map<string, string>} */
    this.colours = new Map();
    /** @type {Map<number, [top: number, bottom: number]>} Of each process. */
    this.extents = new Map();
    this.height = 0;
    tracks.forEach((track, index) => {
      const { process } = track;
      const top = this.extents.get(process)?.[0] ?? this.height;
      if (track.group && process !== tracks[index - 1]?.process) {
        this.headings.push({ text: track.group, top: this.height, process, isGroup: true });
        this.height += GROUP_HEIGHT;
      }
      this.headings.push({ text: track.name, top: this.height, process, isGroup: false });
      this.height += TRACK_PADDING;
      for (const lane of track.lanes) {
        this.lanes.push(Lane.decode(track, lane));
        this.tops.push(this.height);
        this.height += LANE_HEIGHT;
      }
      this.height += TRACK_PADDING - 1;
      this.extents.set(process, [top, this.height]);
    });
    this.gpus = gpuLanes(this.lanes);
    /** @type {{ kernel: number, lanes: Lane[] }} The calls of the kernel that last stood out. */
    this.highlighted = { kernel: -1, lanes: [] };
    this.width = 0;
    /** Where the tracks' names end. */
    this.left = 0;
  }

  /** @param {string} variable */
  colour(variable) {
    const colour =
      this.colours.get(variable) ?? getComputedStyle(document.body).getPropertyValue(variable);
    this.colours.set(variable, colour);
    return colour;
  }

  /**
   * @param {View} view
   * @param {number} [process] Without it, of all processes.
   */
  busyIn(view, process) {
    const gpus = this.gpus.filter(({ track }) => track.process === (process ?? track.process));
    return describeBusy(gpus, view);
  }

  /**
   * Each lane, with only the calls of that kernel.
   * @param {number} kernel
   */
  callsOf(kernel) {
    if (this.highlighted.kernel !== kernel) {
      this.highlighted = { kernel, lanes: this.lanes.map((lane) => lane.only(kernel)) };
    }
    return this.highlighted.lanes;
  }

  /** @param {number} y */
  laneAt(y) {
    return this.tops.findIndex((top) => top <= y && y < top + LANE_HEIGHT);
  }

  /**
   * @param {View} view
   * @param {number} x
   */
  timeAt({ start, end }, x) {
    return start + ((x - this.left) / (this.width - this.left)) * (end - start);
  }

  /**
   * Within the plot.
   * @param {View} view
   * @param {number} time
   */
  xOf({ start, end }, time) {
    const fraction = Math.max(0, Math.min((time - start) / (end - start), 1));
    return this.left + fraction * (this.width - this.left);
  }

  /** @param {View} view */
  draw(view) {
    this.colours.clear();
    this.width = Math.max(byId("tracks").clientWidth, 200);
    this.left = this.width < 600 ? 116 : 156;
    const pen = cleared("slices", this.width, this.height);
    this.drawFrame(pen, view);
    const { scrollTop, clientHeight } = byId("tracks");
    for (const [index, lane] of this.lanes.entries()) {
      const top = this.tops[index];
      if (top + LANE_HEIGHT <= scrollTop || top >= scrollTop + clientHeight) continue;
      this.drawLane(pen, view, lane, top, { opacity: view.highlight < 0 ? 1 : DIMMED });
      if (view.highlight >= 0) {
        this.drawLane(pen, view, this.callsOf(view.highlight)[index], top, { faintest: 1 });
      }
    }
    if (view.selected) {
      const { lane, index } = view.selected;
      const [start, end] = [this.lanes[lane].starts[index], this.lanes[lane].ends[index]];
      if (start > view.end || end < view.start) return;
      const [from, to] = [this.xOf(view, start), this.xOf(view, end)];
      pen.strokeStyle = this.colour("--text");
      pen.lineWidth = 2;
      pen.strokeRect(from - 1, this.tops[lane], Math.max(to - from, 1) + 2, LANE_HEIGHT - 1);
    }
  }

  /**
   * The axis, the grid, the marked time and the names.
   * @param {CanvasRenderingContext2D} pen
   * @param {View} view
   */
  drawFrame(pen, view) {
    const axis = cleared("axis", this.width, AXIS_HEIGHT);
    const least = Math.max(this.timeAt(view, this.left + 100) - view.start, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    pen.fillStyle = this.colour("--line");
    axis.fillStyle = this.colour("--muted");
    for (let tick = Math.ceil(view.start / step); tick * step < view.end; tick++) {
      const x = Math.round(this.xOf(view, tick * step));
      const text = tick ? instant(tick * step, step, view.end) : "0";
      pen.fillRect(x, 0, 1, this.height);
      if (x + axis.measureText(text).width < this.width)
        axis.fillText(text, x, AXIS_HEIGHT / 2 + 1);
    }
    if (view.mark) {
      const [from, to] = view.mark.span.map((time) => this.xOf(view, time));
      const [top, bottom] = this.extents.get(view.mark.process) ?? [0, 0];
      pen.fillStyle = this.colour("--saving");
      pen.globalAlpha = 0.14;
      pen.fillRect(from, top, to - from, bottom - top);
      pen.globalAlpha = 1;
    }
    for (const { text, top, process, isGroup } of this.headings) {
      pen.fillStyle = this.colour("--sunken");
      if (isGroup) pen.fillRect(0, top, this.width, GROUP_HEIGHT);
      pen.fillStyle = this.colour("--line");
      pen.fillRect(0, top, this.width, 1);
      pen.fillStyle = this.colour(isGroup ? "--text" : "--muted");
      const busy = isGroup ? this.busyIn(view, process) : "";
      const busyWidth = busy ? pen.measureText(busy).width + 12 : 0;
      write(pen, text, 12, top + 14, (isGroup ? this.width - busyWidth : this.left) - 16);
      pen.fillText(busy, this.width - busyWidth, top + 14);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {View} view
   * @param {Lane} lane
   * @param {number} top
   */
  drawLane(pen, view, lane, top, { opacity = 1, faintest = FAINTEST } = {}) {
    const pixel = this.timeAt(view, this.left + 1) - view.start;
    const { starts, ends, before, track } = lane;
    let index = lane.search(ends, view.start);
    while (index < lane.length && starts[index] <= view.end) {
      let [from, to] = [this.xOf(view, starts[index]), this.xOf(view, ends[index])];
      let [shown, next] = [index, index + 1];
      let filled = lane.busyShareOf(index);
      if (to - from < 1) {
        // All that ends within this pixel is one line, as strong as it is busy.
        from = Math.floor(from);
        to = from + 1;
        next = lane.search(ends, this.timeAt(view, to), next);
        filled = (before[next] - before[index]) / pixel;
        const gapBefore = index > 0 ? starts[index] - ends[index - 1] : Infinity;
        const gapAfter = next < lane.length ? starts[next] - ends[next - 1] : Infinity;
        if (Math.min(gapBefore, gapAfter) > LONE_PIXELS * pixel) filled = LONE_STRENGTH;
        shown = Math.max(lane.search(before, (before[index] + before[next]) / 2, index) - 1, index);
      }
      const name = lane.names[shown];
      const height = LANE_HEIGHT - 3;
      pen.fillStyle = this.colour(
        track.kind === "kernels" ? kernelColour(name) : `--${track.kind}`,
      );
      const width = to - from > 4 ? to - from - 1 : to - from;
      pen.globalAlpha = opacity * (faintest + (1 - faintest) * Math.min(filled, 1));
      pen.fillRect(from, top + 1, width, height - FOOT_HEIGHT);
      pen.globalAlpha = opacity;
      pen.fillRect(from, top + 1 + height - FOOT_HEIGHT, width, FOOT_HEIGHT);
      if (to - from > 34) {
        const others = lane.counts[shown] > 1 ? ` and ${lane.counts[shown] - 1} more` : "";
        pen.fillStyle = this.colour(opacity === 1 && filled > 0.5 ? "--on-slice" : "--text");
        pen.globalAlpha = Math.sqrt(opacity);
        write(pen, this.names[name] + others, from + 4, top + LANE_HEIGHT / 2, to - from - 8);
      }
      index = next;
    }
    pen.globalAlpha = 1;
  }
}
