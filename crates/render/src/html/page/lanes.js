// One lane of the timeline: blocks in order of time that never overlap. `lanes.rs` writes them.

export class Lane {
  /**
   * @param {Track} track
   * @param {string} base64
   */
  constructor(track, base64) {
    this.track = track;
    const bytes = atob(base64);
    const most = Math.floor(bytes.length / 3);
    this.starts = new Float64Array(most);
    this.ends = new Float64Array(most);
    /** The time of the events in all earlier blocks. */
    this.before = new Float64Array(most + 1);
    this.names = new Uint32Array(most);
    /** The events in each block. */
    this.counts = new Uint32Array(most);

    let at = 0;
    const next = () => {
      for (let value = 0, scale = 1; ; scale *= 128) {
        const byte = bytes.charCodeAt(at++);
        value += (byte & 127) * scale;
        if (!(byte & 128)) return value;
      }
    };
    let index = 0;
    for (let end = 0; at < bytes.length; index++) {
      const start = end + next();
      end = start + next();
      const name = next();
      this.starts[index] = start;
      this.ends[index] = end;
      this.names[index] = name >>> 1;
      this.counts[index] = name & 1 ? next() : 1;
      this.before[index + 1] = this.before[index] + (name & 1 ? next() : end - start);
    }
    this.length = index;
  }

  /**
   * The first block from `from` on whose value is at least `least`, or else `length`.
   * @param {Float64Array} values
   * @param {number} least
   */
  search(values, least, from = 0) {
    let [low, high] = [from, this.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (values[middle] < least) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /**
   * The block that is closest to `time`, and how far away it is.
   * @param {number} time
   */
  nearest(time) {
    const away = (/** @type {number} */ index) =>
      Math.max(this.starts[index] - time, time - this.ends[index], 0);
    const after = Math.min(this.search(this.ends, time), this.length - 1);
    const index = after > 0 && away(after - 1) < away(after) ? after - 1 : after;
    return { index, distance: away(index) };
  }
}
