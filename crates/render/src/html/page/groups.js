// The time of kernels by category, launch shape, range, stream, and the code that launched them.

import { go, onAddress, textInAddress } from "./address.js";
import { button, byId, duration, make, number, profile } from "./common.js";
import { dimensions, namedShape, shareCell } from "./kernels.js";
import { openKernel } from "./marks.js";
import { Table } from "./table.js";

/** @import { Column } from "./table.js" */

/** @typedef {{ name: string, calls: number, total: number, depth?: number, kernel?: Kernel }} Group */

/** The keys in the address, and the buttons. */
const GROUP_KEYS = [
  ["category", "Category"],
  ["shape", "Shape"],
  ["range", "Range"],
  ["nesting", "Nested ranges"],
  ["stream", "Stream"],
  ["operator", "Operator"],
  ["line", "Line"],
  ["function", "Function"],
];

/** The kernel table tells launches apart by their resources too, which a group does not. */
function groupsByShape() {
  /** @type {Map<string, Group>} */
  const groups = new Map();
  for (const kernel of profile.kernels) {
    for (const { calls, total, grid, workgroup } of kernel.shapes.map(namedShape)) {
      const name = `${kernel.short} [grid ${dimensions(grid)}, workgroup ${dimensions(workgroup)}]`;
      const group = groups.get(name) ?? { name, calls: 0, total: 0, kernel };
      groups.set(name, { ...group, calls: group.calls + calls, total: group.total + total });
    }
  }
  return [...groups.values()].sort((a, b) => b.total - a.total);
}

/**
 * @param {string} key
 * @returns {{ title: string, hint: string | null, groups: Group[] }}
 */
function grouping(key) {
  if (key === "shape") return { title: "Kernel and shape", hint: null, groups: groupsByShape() };
  const { title, hint, rows } = profile.groupings[key];
  const groups = rows.map(([name, calls, total, depth]) => ({ name, calls, total, depth }));
  return { title, hint, groups };
}

/** @param {Group} group */
function groupLabel({ name, depth = 0, kernel }) {
  if (kernel) return button("plain", () => openKernel(kernel), name);
  const label = make("code", "nested", name);
  label.style.paddingLeft = `${Math.min(depth, 12)}em`;
  return label;
}

/** @param {string} key */
function showGrouping(key) {
  const { title, hint, groups } = grouping(key);
  const time = (/** @type {number} */ ns) => (profile.kernelTime ? duration(ns) : "–");
  const mean = (/** @type {Group} */ group) => group.total / Math.max(group.calls, 1);
  /** @type {Column<Group>[]} */
  const columns = [
    { title, classes: "text name", key: (group) => group.name, cell: groupLabel },
    { title: "Total", key: (group) => group.total, cell: (group) => time(group.total) },
    { title: "Share", cell: (group) => shareCell(group.total, "var(--accent)") },
    {
      title: "Calls",
      classes: "optional",
      key: (group) => group.calls,
      cell: (group) => number(group.calls),
    },
    { title: "Mean", classes: "optional", key: mean, cell: (group) => time(mean(group)) },
  ];
  // Sorting would tear a range from the one around it.
  if (key === "nesting") for (const column of columns) column.key = undefined;
  new Table(byId("group-card"), columns).show(groups);
  if (hint) byId("group-card").append(make("p", "padded muted", hint));
}

export function showGroups() {
  if (profile.kernels.length === 0) return;
  byId("groups").hidden = false;
  const choices = new Map(
    GROUP_KEYS.filter(([key]) => key === "shape" || key in profile.groupings).map(([key, text]) => [
      key,
      button("", () => go({ at: "groups", by: key }), text),
    ]),
  );
  byId("group-keys").append(...choices.values());
  let shown = "";
  onAddress(() => {
    const wanted = choices.has(textInAddress("by")) ? textInAddress("by") : "category";
    if (wanted === shown) return;
    shown = wanted;
    for (const [key, choice] of choices) choice.ariaPressed = String(key === shown);
    showGrouping(shown);
  });
}
