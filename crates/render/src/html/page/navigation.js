// Which event a key selects. No key leads far from the view, unless the user asks for that.

/** @import { Lane } from "./lanes.js" */
/** @import { Place, View } from "./painter.js" */

/**
 * @param {Lane[]} lanes
 * @param {View} view
 * @param {Place} place
 */
export function distanceFromView(lanes, view, { lane, index }) {
  return lanes[lane].distance(index, view.start, view.end);
}

/**
 * The first block from `index` on, in that direction, that is not dimmed. -1 if there is none.
 * @param {Lane} lane
 * @param {View} view
 * @param {number} index
 * @param {number} direction
 */
export function undimmedFrom(lane, { highlight }, index, direction) {
  for (let at = index; at >= 0 && at < lane.length; at += direction) {
    if (highlight < 0 || lane.names[at] === highlight) return at;
  }
  return -1;
}

/**
 * Where the keys start: at the first event in view, or the last if they go back. A mark in view
 * narrows that to its time and process, and the lane of an earlier selection comes first.
 * @param {Lane[]} lanes
 * @param {View} view
 * @param {number} direction
 * @returns {Place | null}
 */
export function firstInView(lanes, view, direction) {
  const { mark, selected } = view;
  const isMarked = mark && mark.span[0] <= view.end && view.start <= mark.span[1];
  const start = Math.max(view.start, isMarked ? mark.span[0] : 0);
  const end = Math.min(view.end, isMarked ? mark.span[1] : Infinity);
  const order = [...lanes.keys()].filter(
    (lane) => !isMarked || lanes[lane].track.process === mark.process,
  );
  if (selected && order.includes(selected.lane)) order.unshift(selected.lane);
  for (const lane of order) {
    const blocks = lanes[lane];
    const edge =
      direction > 0 ? blocks.search(blocks.ends, start) : blocks.search(blocks.starts, end + 1) - 1;
    const index = undimmedFrom(blocks, view, edge, direction);
    if (index >= 0 && blocks.distance(index, start, end) === 0) return { lane, index };
  }
  return isMarked ? firstInView(lanes, { ...view, mark: null }, direction) : null;
}

/**
 * The event nearest to `time` in the next lane, up or down, that has one in view.
 * @param {Lane[]} lanes
 * @param {View} view
 * @param {number} from
 * @param {number} direction
 * @param {number} time
 * @returns {Place | null}
 */
export function inNextLane(lanes, view, from, direction, time) {
  for (let lane = from + direction; lane >= 0 && lane < lanes.length; lane += direction) {
    const blocks = lanes[lane];
    const first = blocks.search(blocks.ends, view.start);
    const last = blocks.search(blocks.starts, Math.floor(view.end) + 1) - 1;
    if (first <= last)
      return { lane, index: Math.max(first, Math.min(blocks.nearest(time), last)) };
  }
  return null;
}

/**
 * @param {Lane[]} lanes
 * @param {number} kernel
 * @returns {Place | null}
 */
export function longestCall(lanes, kernel) {
  let [longest, most] = [/** @type {Place | null} */ (null), -1];
  for (const [lane, blocks] of lanes.entries()) {
    for (let index = 0; index < blocks.length; index++) {
      if (blocks.names[index] !== kernel) continue;
      const time = blocks.busyOf(index) / blocks.counts[index];
      if (time > most) [longest, most] = [{ lane, index }, time];
    }
  }
  return longest;
}
