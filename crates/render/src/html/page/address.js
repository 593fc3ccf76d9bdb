// The state of the page, which lives in its address after the `#`. So a link can be sent, and
// reload and Back work. Anyone can edit an address: ignore a value that names nothing.

/**
 * @typedef {"at" | "kernel" | "search" | "counters" | "by" | "process" | "step" | "finding"
 *   | "highlight" | "from" | "to" | "event" | "frame" | "frames"} Key
 * `at` is the section to open at. `kernel` and `highlight` are short names, `from` and `to`
 * nanoseconds, `event` a lane and an index, and `frame` a node of the flame graph.
 * @typedef {Partial<Record<Key, string | number | null>>} Changes Null or "" removes a key.
 */

/** Browsers refuse to change the address as often as a drag would. */
const WRITE_EVERY_MS = 350;

let addressValues = new URLSearchParams(location.hash.slice(1));
let lastGesture = "";
let delayedWrite = 0;
/** @type {(() => void)[]} */
const addressListeners = [];
/** @type {Map<string, () => void>} */
const arrivalListeners = new Map();

/** @param {Key} key */
export function textInAddress(key) {
  return addressValues.get(key) ?? "";
}

/** @param {Key} key */
export function numberInAddress(key) {
  return /^\d{1,20}$/.test(textInAddress(key)) ? Number(textInAddress(key)) : null;
}

/** @param {Changes} changes */
function changed(changes) {
  const values = new URLSearchParams(addressValues);
  for (const [key, value] of Object.entries(changes)) {
    if (value === null || value === "") values.delete(key);
    else values.set(key, String(value));
  }
  return values;
}

function cancelDelayedWrite() {
  clearTimeout(delayedWrite);
  delayedWrite = 0;
}

/** @param {"pushState" | "replaceState"} how */
function writeAddress(how) {
  cancelDelayedWrite();
  const url = new URL(location.href);
  url.hash = addressValues.toString();
  history[how]({ isVisited: true }, "", url);
}

/**
 * Puts into the address what the page already shows. Back undoes a run of one gesture at once.
 * @param {string} gesture Empty for a change that Back undoes by itself.
 * @param {Changes} changes
 */
export function remember(gesture, changes) {
  const values = changed(changes);
  if (values.toString() === addressValues.toString()) return;
  if (gesture && gesture === lastGesture) {
    addressValues = values;
    delayedWrite ||= setTimeout(() => writeAddress("replaceState"), WRITE_EVERY_MS);
    return;
  }
  if (delayedWrite) writeAddress("replaceState");
  [addressValues, lastGesture] = [values, gesture];
  writeAddress("pushState");
}

/** @param {boolean} isArrival Otherwise the browser restores how far the page was scrolled. */
function showAddress(isArrival) {
  for (const listener of addressListeners) listener();
  const section = document.getElementById(textInAddress("at"));
  if (isArrival && section?.matches("section")) {
    section.scrollIntoView();
    arrivalListeners.get(section.id)?.();
  }
}

/**
 * Follows a link within the page.
 * @param {Changes} changes
 */
export function go(changes) {
  remember("", changes);
  showAddress(true);
}

/** @param {() => void} listener Makes its part of the page show what the address says. */
export function onAddress(listener) {
  addressListeners.push(listener);
}

/**
 * @param {string} section
 * @param {() => void} listener Called when a link has led to that section.
 */
export function onArrival(section, listener) {
  arrivalListeners.set(section, listener);
}

/** Call it once all parts of the page listen. */
export function followAddress() {
  addEventListener("popstate", () => {
    cancelDelayedWrite();
    [addressValues, lastGesture] = [new URLSearchParams(location.hash.slice(1)), ""];
    showAddress(!history.state);
  });
  showAddress(!history.state);
}

/**
 * Keeps a search box and a key of the address alike.
 * @param {HTMLInputElement} input
 * @param {Key} key
 * @param {() => void} onChange Also called for the first address.
 */
export function bindSearch(input, key, onChange) {
  /** @type {string | null} */
  let shown = null;
  const show = () => {
    if (shown === input.value) return;
    shown = input.value;
    onChange();
  };
  input.addEventListener("input", () => {
    remember(key, { at: input.closest("section")?.id, [key]: input.value });
    show();
  });
  onAddress(() => {
    input.value = textInAddress(key);
    show();
  });
}
