//! The flame graph of the time of kernels.

use std::cmp::Reverse;

use hsaprof_analysis::{CallNode, Stats};
use hsaprof_model::Owner;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::NameBudget;
use super::kernels::KernelRows;

const MOST_NODES: usize = 15_000;
const NAME_BYTES: usize = 400_000;

/// Null if no kernel has a stack.
pub(super) fn to_json(stats: &Stats, kernels: &KernelRows, limits: &mut Vec<String>) -> Value {
    let tree = &stats.call_tree;
    if !tree.has_frames() {
        return Value::Null;
    }
    // No node has more time than its parent, which comes earlier. So the largest are a tree.
    let mut nodes: Vec<_> = tree.nodes().enumerate().collect();
    nodes.sort_by_key(|(_, (_, _, calls))| Reverse(calls.ns));
    if nodes.len() > MOST_NODES {
        limits.push(format!(
            "The flame graph has the {MOST_NODES} widest of {} frames. `hsaprof convert -f folded` writes them all.",
            nodes.len()
        ));
        nodes.truncate(MOST_NODES);
    }
    let by_index: FxHashMap<_, _> = stats
        .kernels
        .iter()
        .map(|kernel| (kernel.index, kernel))
        .collect();
    let places: FxHashMap<_, _> = nodes
        .iter()
        .map(|&(index, _)| index)
        .zip(0_usize..)
        .collect();
    let (mut names, mut numbers) = (Vec::new(), FxHashMap::default());
    let rows = nodes.iter().map(|&(_, (parent, node, calls))| {
        let (name, kind, row) = match node {
            CallNode::Frame {
                title,
                owner: Owner::User,
            } => (tree.title(title), "own", None),
            CallNode::Frame {
                title,
                owner: Owner::Package,
            } => (tree.title(title), "package", None),
            CallNode::Frame {
                title,
                owner: Owner::System,
            } => (tree.title(title), "system", None),
            CallNode::Kernel(index) => {
                let kernel = by_index[&index];
                (
                    &*kernel.short_name,
                    "kernel",
                    kernels.row_of(&kernel.times.name),
                )
            }
        };
        let name = *numbers.entry(name).or_insert_with(|| {
            names.push(name);
            names.len() - 1
        });
        json!([
            parent.map(|parent| places[&parent]),
            name,
            kind,
            calls.count,
            calls.ns,
            row
        ])
    });
    let rows: Vec<_> = rows.collect();
    let budget = NameBudget::new(names.iter().copied(), NAME_BYTES);
    let names: Vec<_> = names.iter().map(|name| budget.fit(name, limits)).collect();
    json!({"names": names, "nodes": rows})
}
