// A table that sorts by any column, shows its rows in batches, and opens a row's details.

import { button, make, number } from "./common.js";

const LATER_BATCH = 200;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} [classes]
 * @property {(row: Row) => number | string | null | undefined} [key] Without it, it does not sort.
 * @property {(row: Row) => Node | string} cell
 */

/**
 * A frame that scrolls sideways.
 * @param {HTMLElement} table
 */
export function scroller(table) {
  return make("div", "scroller", table);
}

/** @template Row */
export class Table {
  /**
   * The first column's cells open the details.
   * @param {HTMLElement} parent
   * @param {Column<Row>[]} columns
   * @param {(row: Row) => Node} details
   * @param {number} firstBatch
   */
  constructor(parent, columns, details, firstBatch = 10) {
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
      return make("th", column.classes?.replace("name", ""), title);
    });
    const head = make("thead", "", make("tr", "", ...this.headers));
    parent.replaceChildren(scroller(make("table", "", head, this.body)), this.more);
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

  /** @param {Row} row */
  reveal(row) {
    this.opened.add(row);
    this.shown = Math.max(this.shown, this.sorted().indexOf(row) + 1);
    this.draw();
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
    return keyed.map((it) => it.row);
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
    const toggle = () => {
      if (!this.opened.delete(row)) this.opened.add(row);
      update();
    };
    const opener = button("plain", toggle, this.columns[0].cell(row));
    const cells = this.columns.map((it, at) => make("td", it.classes, at ? it.cell(row) : opener));
    const line = make("tr", "", ...cells);
    const extra = make("tr");
    const update = () => {
      opener.setAttribute("aria-expanded", String(this.opened.has(row)));
      if (!this.opened.has(row)) return extra.remove();
      const cell = make("td", "text opened", this.details(row));
      cell.colSpan = cells.length;
      extra.replaceChildren(cell);
      line.after(extra);
    };
    this.body.append(line);
    this.openers.set(row, opener);
    update();
  }
}
