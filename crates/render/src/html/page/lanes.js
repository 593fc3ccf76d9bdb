// One lane of the timeline: blocks in order of time that never overlap. `lanes.rs` writes them.

export class Lane {
  /**
   * @param {Track} track
   * @param {number} capacity
   */
  constructor(track, capacity) {
    this.track = track;
    this.length = 0;
    this.starts = new Float64Array(capacity);
    this.ends = new Float64Array(capacity);
    /** The time of the events in all earlier blocks. */
    this.before = new Float64Array(capacity + 1);
    this.names = new Uint32Array(capacity);
    /** The events in each block. */
    this.counts = new Uint32Array(capacity);
  }

  /**
   * @param {Track} track
   * @param {string} base64
   */
  static decode(track, base64) {
    const bytes = atob(base64);
    const lane = new Lane(track, Math.floor(bytes.length / 3));
    let at = 0;
    const next = () => {
      for (let value = 0, scale = 1; ; scale *= 128) {
        const byte = bytes.charCodeAt(at++);
        value += (byte & 127) * scale;
        if (!(byte & 128)) return value;
      }
    };
    for (let end = 0; at < bytes.length; ) {
      const start = end + next();
      end = start + next();
      const name = next();
      if (name & 1) lane.push(start, end, name >>> 1, next(), next());
      else lane.push(start, end, name >>> 1, 1, end - start);
    }
    return lane;
  }

  /**
   * @param {number} start
   * @param {number} end
   * @param {number} name
   * @param {number} events
   * @param {number} busy The time of those events.
   */
  push(start, end, name, events, busy) {
    const index = this.length++;
    this.starts[index] = start;
    this.ends[index] = end;
    this.names[index] = name;
    this.counts[index] = events;
    this.before[index + 1] = this.before[index] + busy;
  }

  /**
   * A lane of the blocks with that name.
   * @param {number} name
   */
  only(name) {
    const names = this.names.subarray(0, this.length);
    const lane = new Lane(this.track, names.filter((other) => other === name).length);
    for (let at = names.indexOf(name); at >= 0; at = names.indexOf(name, at + 1)) {
      lane.push(this.starts[at], this.ends[at], name, this.counts[at], this.busyOf(at));
    }
    return lane;
  }

  /** @param {number} index */
  busyOf(index) {
    return this.before[index + 1] - this.before[index];
  }

  /**
   * Less than 1 for a block of several events with gaps between them.
   * @param {number} index
   */
  busyShareOf(index) {
    return this.busyOf(index) / (this.ends[index] - this.starts[index] || 1);
  }

  /**
   * The time of all events up to `time`.
   * @param {number} time
   */
  busyUntil(time) {
    const index = this.search(this.ends, time);
    const within = index < this.length ? Math.max(time - this.starts[index], 0) : 0;
    return this.before[index] + (within && within * this.busyShareOf(index));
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
   * How far a block lies from the time between `start` and `end`: 0 if it touches that.
   * @param {number} index
   * @param {number} start
   */
  distance(index, start, end = start) {
    return Math.max(this.starts[index] - end, start - this.ends[index], 0);
  }

  /**
   * The block that is closest to `time`.
   * @param {number} time
   */
  nearest(time) {
    const after = Math.min(this.search(this.ends, time), this.length - 1);
    const isFarther = after > 0 && this.distance(after - 1, time) < this.distance(after, time);
    return isFarther ? after - 1 : after;
  }
}
