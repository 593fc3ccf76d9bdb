// Counters, a page at a time: those of one kernel as rows, and those of all kernels as columns.

import { bindSearch } from "./address.js";
import { button, byId, count, make, matcher, number, profile } from "./common.js";
import { Table } from "./table.js";

/** @import { Column } from "./table.js" */

const COUNTER_ROWS = 12;
const COUNTER_COLUMNS = 20;

/**
 * Whether a counter's name, unit or meaning has what was typed.
 * @param {string} typed
 */
function counterMatcher(typed) {
  const matches = matcher(typed);
  return (/** @type {number} */ counter) => matches(profile.counters[counter].join(" "));
}

/**
 * Buttons that turn the pages of a list, whose first page is shown at once.
 * @template Item
 * @param {Item[]} items
 * @param {number} size
 * @param {(page: Item[]) => void} show
 */
function pager(items, size, show) {
  let first = 0;
  const place = make("span", "muted");
  const turn = (/** @type {number} */ by) => {
    first += by * size;
    const page = items.slice(first, first + size);
    const range =
      items.length > size ? `${number(first + 1)}–${number(first + page.length)} of ` : "";
    place.textContent = range + count(items.length, "counter");
    previous.disabled = first === 0;
    next.disabled = first + size >= items.length;
    previous.hidden = next.hidden = items.length <= size;
    show(page);
  };
  const previous = button("", () => turn(-1), "Previous");
  const next = button("", () => turn(1), "Next");
  turn(0);
  return make("span", "pager", place, previous, next);
}

/** @type {Column<Kernel["counters"][number]>[]} */
const counterColumns = [
  {
    title: "Counter",
    classes: "text",
    cell: ([counter]) => make("code", "", profile.counters[counter][0]),
  },
  { title: "Mean", cell: ([, mean]) => (mean === null ? "–" : number(mean)) },
  { title: "Unit", classes: "text unit", cell: ([counter]) => profile.counters[counter][1] },
  { title: "Meaning", classes: "text meaning", cell: ([counter]) => profile.counters[counter][2] },
];

/** @param {Kernel} kernel */
export function kernelCounters(kernel) {
  const search = make("input", "tools");
  Object.assign(search, {
    type: "search",
    placeholder: "Search counters",
    ariaLabel: "Search this kernel's counters",
  });
  const [pages, parent] = [make("span"), make("div")];
  const table = new Table(parent, counterColumns, { firstBatch: COUNTER_ROWS });
  const update = () => {
    const matches = counterMatcher(search.value);
    const found = kernel.counters.filter(([counter]) => matches(counter));
    pages.replaceChildren(pager(found, COUNTER_ROWS, (page) => table.show(page)));
  };
  search.addEventListener("input", update);
  update();
  const title = make("h4", "", `Counters of ${kernel.short}`);
  return make("div", "wide own-counters", make("div", "heading", title, pages, search), parent);
}

/**
 * @param {Column<Kernel>} nameColumn
 * @param {(kernel: Kernel) => Node} details
 */
export function showCounters(nameColumn, details) {
  const rows = profile.kernels.filter((kernel) => kernel.counters.length);
  const means = new Map(rows.map((kernel) => [kernel, new Map(kernel.counters)]));
  /** @type {(counter: number) => Column<Kernel>} */
  const column = (counter) => {
    const [title, unit, meaning] = profile.counters[counter];
    const key = (/** @type {Kernel} */ kernel) => means.get(kernel)?.get(counter);
    const text = (/** @type {number | null} */ mean = null) => (mean === null ? "–" : number(mean));
    return {
      title,
      note: unit ? `In ${unit}. ${meaning}` : meaning,
      key,
      cell: (kernel) => text(key(kernel)),
    };
  };
  const show = (/** @type {number[]} */ page) =>
    new Table(byId("counter-card"), [nameColumn, ...page.map(column)], { details }).show(rows);
  const search = /** @type {HTMLInputElement} */ (byId("counter-search"));
  bindSearch(search, "counters", () => {
    const found = [...profile.counters.keys()].filter(counterMatcher(search.value));
    byId("counter-count").replaceChildren(pager(found, COUNTER_COLUMNS, show));
  });
  byId("counters").hidden = rows.length === 0;
}
