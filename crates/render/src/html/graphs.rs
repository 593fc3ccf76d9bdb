//! The launches of each graph, and the time of its nodes.

use std::cmp::Reverse;

use hsaprof_analysis::{GraphStats, NodeStats, Stats};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::fair_limit;
use super::kernels::KernelRows;
use crate::terminal::graphs::graph_name;

const MOST_GRAPHS: usize = 500;
/// Of all graphs together.
const MOST_NODES: usize = 5000;

pub(super) fn to_json(stats: &Stats, kernels: &KernelRows, limits: &mut Vec<String>) -> Vec<Value> {
    let shown = &stats.graphs[..stats.graphs.len().min(MOST_GRAPHS)];
    let node_counts = shown.iter().map(|graph| graph.node_times.len());
    let most_nodes = fair_limit(node_counts.collect(), MOST_NODES);
    if shown.len() < stats.graphs.len() || most_nodes < usize::MAX {
        limits.push("Only the graphs and nodes with the most time are shown. `hsaprof stats --all` lists them all.".into());
    }
    let rows: FxHashMap<_, _> = (stats.kernels.iter())
        .filter_map(|kernel| Some((kernel.index, kernels.row_of(&kernel.times.name)?)))
        .collect();
    let node = |NodeStats {
                    node,
                    times,
                    kernel,
                }: &NodeStats| {
        json!([
            node,
            rows.get(kernel),
            times.total_ns,
            times.min_ns,
            times.median_ns,
            times.max_ns
        ])
    };
    let graph = |graph: &GraphStats| {
        let mut nodes: Vec<_> = graph.node_times.iter().collect();
        nodes.sort_by_key(|node| Reverse(node.times.total_ns));
        json!({
            "name": graph_name(stats, graph),
            "launches": graph.launches,
            "nodeCount": graph.nodes,
            "total": graph.total_ns,
            "median": graph.median_ns,
            "max": graph.max_ns,
            "nodes": nodes.into_iter().take(most_nodes).map(node).collect::<Vec<_>>(),
        })
    };
    shown.iter().map(graph).collect()
}
