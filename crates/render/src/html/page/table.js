// A table that sorts by any column, shows its rows in batches, and opens a row's details.

import { button, make, number } from "./common.js";

const LATER_BATCH = 200;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} [note] Stands under the title.
 * @property {string} [classes]
 * @property {(row: Row) => number | string | null | undefined} [key] Without it, it does not sort.
 * @property {(row: Row) => Node | string} cell
 */

/** @template Row */
export class Table {
  /**
   * @param {HTMLElement} parent
   * @param {Column<Row>[]} columns
   * @param {object} options
   * @param {(row: Row) => Node} [options.details] With it, the first column's cells open a row.
   * @param {(row: Row, isOpen: boolean) => void} [options.onToggle]
   * @param {number} [options.firstBatch]
   */
  constructor(parent, columns, { details, onToggle, firstBatch = 10 } = {}) {
    this.onToggle = onToggle;
    this.firstBatch = firstBatch;
    this.columns = columns;
    this.details = details;
    /** @type {Row[]} */
    this.rows = [];
    /** @type {Set<Row>} */
    this.opened = new Set();
    /** @type {Map<Row, HTMLElement>} */
    this.openers = new Map();
    /** @type {{ column: Column<Row>, sign: number } | null} */
    this.order = null;
    this.shown = firstBatch;
    this.body = make("tbody");
    this.more = button("more", () => this.showMore());
    this.headers = columns.map((column) => {
      const sort = () => this.sortBy(column);
      const title = column.key ? button("plain", sort, column.title) : column.title;
      const note = column.note ? [make("small", "", column.note)] : [];
      return make("th", column.classes?.replace("name", ""), title, ...note);
    });
    const head = make("thead", "", make("tr", "", ...this.headers));
    parent.replaceChildren(make("div", "scroller", make("table", "", head, this.body)), this.more);
  }

  /** @param {Row[]} rows */
  show(rows) {
    this.rows = rows;
    this.shown = this.firstBatch;
    this.draw();
  }

  /**
   * Numbers start with the largest, and text with the first.
   * @param {Column<Row>} column
   */
  sortBy(column) {
    const first = column.classes?.includes("text") ? 1 : -1;
    const sign = this.order?.column === column ? -this.order.sign : first;
    this.order = { column, sign };
    this.headers.forEach((header, index) => {
      const direction = sign > 0 ? "ascending" : "descending";
      if (this.columns[index] === column) header.setAttribute("aria-sort", direction);
      else header.removeAttribute("aria-sort");
    });
    this.draw();
  }

  /**
   * Closes all other rows.
   * @param {Row | undefined} row
   */
  openOnly(row) {
    this.opened = new Set(row ? [row] : []);
    if (row) this.shown = Math.max(this.shown, this.sorted().indexOf(row) + 1);
    this.draw();
  }

  /** @param {Row} row */
  focus(row) {
    this.openers.get(row)?.scrollIntoView({ block: "start" });
    this.openers.get(row)?.focus();
  }

  showMore() {
    const next = this.sorted()[this.shown];
    this.shown += LATER_BATCH;
    this.draw();
    this.openers.get(next)?.focus();
  }

  /** Rows without a value come last either way. */
  sorted() {
    const key = this.order?.column.key;
    const sign = this.order?.sign ?? 1;
    if (!key) return this.rows;
    const collator = new Intl.Collator("en", { numeric: true });
    const keyed = this.rows.map((row) => ({ row, value: key(row) ?? null }));
    keyed.sort(({ value: a }, { value: b }) => {
      if (a === null || b === null) return Number(a === null) - Number(b === null);
      return sign * (typeof a === "string" ? collator.compare(a, String(b)) : a - Number(b));
    });
    return keyed.map(({ row }) => row);
  }

  draw() {
    this.openers.clear();
    this.body.replaceChildren();
    for (const row of this.sorted().slice(0, this.shown)) this.drawRow(row);
    const rest = this.rows.length - this.shown;
    this.more.hidden = rest <= 0;
    this.more.textContent =
      rest > LATER_BATCH
        ? `Show ${LATER_BATCH} more of ${number(rest)}`
        : `Show the other ${number(rest)}`;
  }

  /** @param {Row} row */
  drawRow(row) {
    const cells = this.columns.map((column) => make("td", column.classes, column.cell(row)));
    const line = make("tr", "", ...cells);
    this.body.append(line);
    const { details } = this;
    if (!details) return;

    const toggle = () => {
      if (!this.opened.delete(row)) this.opened.add(row);
      update();
      this.onToggle?.(row, this.opened.has(row));
    };
    const opener = button("plain", toggle, ...cells[0].childNodes);
    cells[0].append(opener);
    const extra = make("tr");
    const update = () => {
      opener.setAttribute("aria-expanded", String(this.opened.has(row)));
      if (!this.opened.has(row)) return extra.remove();
      const cell = make("td", "text opened", details(row));
      cell.colSpan = cells.length;
      extra.replaceChildren(cell);
      line.after(extra);
    };
    this.openers.set(row, opener);
    update();
  }
}

/**
 * A column of numbers, with a dash for what is unknown.
 * @template Row
 * @param {string} title
 * @param {(row: Row) => number | null} key
 * @param {(value: number) => Node | string} format
 * @param {string} [classes]
 * @returns {Column<Row>}
 */
export function numberColumn(title, key, format, classes) {
  const cell = (/** @type {Row} */ row) => {
    const value = key(row);
    return value === null ? "–" : format(value);
  };
  return { title, classes, key, cell };
}
