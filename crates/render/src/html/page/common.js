// The data, and how elements and numbers are made. Text only ever becomes text nodes.
//
// The page joins all modules into one, without their imports. So no two modules share a name at
// their top level.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @type {Profile} */
export const profile = JSON.parse(byId("data").textContent ?? "");

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {(Node | string)[]} children
 */
export function make(tag, classes = "", ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  element.append(...children.map((child) => (typeof child === "string" ? visible(child) : child)));
  return element;
}

/**
 * With escapes for the characters that would hide, break a line or reorder the text around them.
 * @param {string} text
 */
export function visible(text) {
  const hidden = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;
  return text.replace(hidden, (character) => `\\u{${character.charCodeAt(0).toString(16)}}`);
}

/**
 * @param {string} classes
 * @param {() => void} act
 * @param {(Node | string)[]} children
 */
export function button(classes, act, ...children) {
  const element = make("button", classes, ...children);
  element.type = "button";
  element.addEventListener("click", act);
  return element;
}

/** @param {Partial<CSSStyleDeclaration>} style */
export function bar(style) {
  const element = make("i");
  Object.assign(element.style, style);
  return element;
}

/**
 * @param {number} fraction
 * @param {string} [background]
 */
export function meter(fraction, background = "") {
  return make("span", "meter", bar({ width: `${100 * fraction}%`, background }));
}

/**
 * The name of a colour's variable. The kernels with the most time have one each.
 * @param {number} kernel
 */
export function kernelColour(kernel) {
  return kernel < 8 ? `--kernel-${kernel}` : "--other";
}

/**
 * @param {number} ns
 * @returns {[size: number, name: string]}
 */
export function unitFor(ns) {
  if (ns < 999.5) return [1, "ns"];
  if (ns < 999_995) return [1e3, "µs"];
  return ns < 999_995e3 ? [1e6, "ms"] : [1e9, "s"];
}

/** @param {number} ns */
export function duration(ns) {
  const [size, name] = unitFor(ns);
  return `${(ns / size).toFixed(size === 1 ? 0 : 2)} ${name}`;
}

/**
 * A time on the timeline, with the digits that tell it from one that is `step` away.
 * @param {number} ns
 * @param {number} step
 * @param {number} [largest] Times up to this get the same unit.
 */
export function instant(ns, step, largest = ns) {
  const [size, name] = unitFor(Math.max(largest, step));
  const digits = Math.ceil(Math.log10(size / Math.max(step, 1)) - 1e-9);
  return `${(ns / size).toFixed(Math.max(digits, 0))} ${name}`;
}

const wholeFormat = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const preciseFormat = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

/** @param {number} value */
export function number(value) {
  return (Math.abs(value) < 1000 ? preciseFormat : wholeFormat).format(value);
}

/**
 * @param {number} value
 * @param {string} thing
 */
export function count(value, thing) {
  return `${number(value)} ${thing}${value === 1 ? "" : "s"}`;
}

/**
 * With two digits for what is nearly nothing, so that 0.3% does not read as 0%.
 * @param {number} fraction
 */
export function percent(fraction) {
  if (fraction > 0 && fraction < 0.0001) return "under 0.01%";
  return `${fraction < 0.0995 ? Number((100 * fraction).toPrecision(2)) : Math.round(100 * fraction)}%`;
}

/**
 * A sentence that was written for a terminal, with the page's unit for microseconds.
 * @param {string} text
 */
export function withMicro(text) {
  return text.replace(/(\d) us\b/g, "$1 µs");
}

/** @param {string} text */
export function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * Whether a text has every word of what was typed, in any case.
 * @param {string} typed
 */
export function matcher(typed) {
  const words = typed.toLowerCase().split(/\s+/);
  return (/** @type {string} */ text) => {
    const lower = text.toLowerCase();
    return words.every((word) => lower.includes(word));
  };
}
