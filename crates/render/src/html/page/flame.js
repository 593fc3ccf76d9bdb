// The flame graph: the time of kernels, under the stacks that launched them.

import { numberInAddress, onAddress, remember, textInAddress } from "./address.js";
import { button, byId, count, duration, kernelColour, make, percent, profile } from "./common.js";
import { openKernel } from "./marks.js";

const FRAME_HEIGHT = 20;
/** Of the width. */
const NARROWEST_FRAME = 0.002;
const FRAME_COLOURS = { own: "--markers", package: "--copies", system: "--calls" };

/**
 * @typedef {object} Frame
 * @property {number | null} id The first node that it stands for.
 * @property {Frame | null} parent
 * @property {string} name
 * @property {string} colour
 * @property {Kernel} [kernel]
 * @property {number} calls
 * @property {number} total
 * @property {Map<string, Frame>} children
 */

/**
 * The root, and the frame of each node. A node that is left out has that of its parent.
 * @param {Flame} flame
 * @param {boolean} hasSystem
 */
function buildFrames({ names, nodes }, hasSystem) {
  const empty = () => ({ calls: 0, total: 0, children: new Map() });
  /** @type {Frame} */
  const root = { id: null, parent: null, name: "All kernels", colour: "--other", ...empty() };
  /** @type {Frame[]} */
  const frames = [];
  nodes.forEach(([outer, name, kind, calls, total, row], id) => {
    const parent = outer === null ? root : frames[outer];
    if (outer === null) [root.calls, root.total] = [root.calls + calls, root.total + total];
    frames.push(parent);
    if (kind === "system" && !hasSystem) return;
    const colour = kind === "kernel" ? kernelColour(row ?? Infinity) : FRAME_COLOURS[kind];
    const kernel = row === null ? undefined : profile.kernels[row];
    const key = `${kind} ${name}`;
    const fresh = { id, parent, name: names[name], colour, kernel, ...empty() };
    const frame = parent.children.get(key) ?? fresh;
    parent.children.set(key, frame);
    [frame.calls, frame.total] = [frame.calls + calls, frame.total + total];
    frames[id] = frame;
  });
  return { root, frames };
}

/**
 * @param {Frame} frame
 * @param {Frame} root
 */
function describeFrame({ name, calls, total }, root) {
  const share = percent(total / Math.max(root.total, 1));
  const figures = `${duration(total)}, ${share} of all, in ${count(calls, "call")}`;
  byId("flame-line").replaceChildren(make("code", "", name), make("br"), figures);
}

/**
 * Draws `focus` at the full width, below the frames around it.
 * @param {Frame} focus
 * @param {Frame} root
 * @param {(frame: Frame) => void} zoom
 */
function drawFlame(focus, root, zoom) {
  /** @type {Frame[]} */
  const path = [];
  for (let frame = focus.parent; frame; frame = frame.parent) path.unshift(frame);
  const places = [...path, focus].map((frame, depth) => ({ frame, depth, left: 0, width: 1 }));
  for (let next = path.length; next < places.length; next++) {
    let { frame, depth, left } = places[next];
    for (const child of [...frame.children.values()].sort((a, b) => b.total - a.total)) {
      const width = child.total / Math.max(focus.total, 1);
      if (width >= NARROWEST_FRAME) places.push({ frame: child, depth: depth + 1, left, width });
      left += width;
    }
  }
  byId("flame").replaceChildren();
  for (const { frame, depth, left, width } of places) {
    const act = () => (frame.kernel ? openKernel(frame.kernel) : zoom(frame));
    const box = button(frame === focus ? "chosen" : "", act, frame.name);
    Object.assign(box.style, {
      top: `${depth * FRAME_HEIGHT}px`,
      left: `${100 * left}%`,
      width: `${100 * width}%`,
      background: `var(${frame.colour})`,
    });
    for (const event of ["mouseenter", "focus"]) {
      box.addEventListener(event, () => describeFrame(frame, root));
    }
    byId("flame").append(box);
  }
  byId("flame").style.height = `${(places[places.length - 1].depth + 1) * FRAME_HEIGHT}px`;
  describeFrame(focus, root);
}

/** @param {Flame} flame */
export function showFlame(flame) {
  byId("stacks").hidden = false;
  const hasOwnCode = flame.nodes.some(([, , kind]) => kind === "own" || kind === "package");
  const showsAll = () => !hasOwnCode || textInAddress("frames") === "all";
  const show = () => {
    const { root, frames } = buildFrames(flame, showsAll());
    byId("all-frames").ariaPressed = String(showsAll());
    drawFlame(frames[numberInAddress("frame") ?? -1] ?? root, root, (frame) => {
      remember("", { at: "stacks", frame: frame.id });
      show();
      /** @type {HTMLElement | null} */ (byId("flame").querySelector(".chosen"))?.focus();
    });
  };
  byId("all-frames").hidden = !hasOwnCode;
  byId("all-frames").addEventListener("click", () => {
    remember("", { at: "stacks", frames: showsAll() ? null : "all" });
    show();
  });
  onAddress(show);
}
