// The launches of each graph, and the time of its nodes.

import { button, byId, capitalised, duration, make, number, profile } from "./common.js";
import { kernelLabel } from "./kernels.js";
import { openKernel } from "./marks.js";
import { numberColumn, Table } from "./table.js";

/** @import { Column } from "./table.js" */

/** @param {GraphNode} node */
function kernelOfNode([, index]) {
  if (index === null) return "(not in the table of kernels)";
  const kernel = profile.kernels[index];
  return button("plain", () => openKernel(kernel), kernelLabel(kernel));
}

/** @type {Column<GraphNode>[]} */
const nodeColumns = [
  { title: "Kernel", classes: "text name", cell: kernelOfNode },
  numberColumn("Node", ([node]) => node, String),
  numberColumn("Total", ([, , total]) => total, duration),
  numberColumn("Min", ([, , , min]) => min, duration, "optional"),
  numberColumn("Median", ([, , , , median]) => median, duration),
  numberColumn("Max", ([, , , , , max]) => max, duration, "optional"),
];

/** @param {Graph} graph */
function nodesOfGraph({ nodes }) {
  if (nodes.length === 0) return make("p", "muted", "The input does not tell its nodes apart.");
  const table = make("div", "nodes");
  new Table(table, nodeColumns).show(nodes);
  return table;
}

/** @type {Column<Graph>[]} */
const graphColumns = [
  {
    title: "Graph",
    classes: "text name",
    key: ({ name }) => name,
    cell: ({ name }) => capitalised(name),
  },
  numberColumn("Kernel time", ({ total }) => total, duration),
  numberColumn("Launches", ({ launches }) => launches, number),
  numberColumn("Nodes", ({ nodeCount }) => nodeCount, number, "optional"),
  numberColumn("Median launch", ({ median }) => median, duration),
  numberColumn("Longest", ({ max }) => max, duration, "optional"),
];

export function showGraphs() {
  if (profile.graphs.length === 0) return;
  byId("graphs").hidden = false;
  const table = new Table(byId("graph-card"), graphColumns, { details: nodesOfGraph });
  table.show(profile.graphs);
  table.openOnly(profile.graphs[0]);
}
