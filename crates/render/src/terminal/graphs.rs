//! The tables of graphs and of their nodes, as text for a terminal.

use std::cmp::Reverse;

use hsaprof_analysis::words::duration;
use hsaprof_analysis::{GraphStats, Stats};

use super::times_table;
use crate::Layout;

pub(crate) fn graph_name(stats: &Stats, graph: &GraphStats) -> String {
    match (stats.processes, graph.rank) {
        (1, _) => format!("graph {}", graph.id),
        (_, Some(rank)) => format!("graph {} of rank {rank}", graph.id),
        (_, None) => format!("graph {} of pid {}", graph.id, graph.pid),
    }
}

/// Both are empty without graphs.
pub(super) fn tables(stats: &Stats, layout: Layout) -> [String; 2] {
    let name = |graph| graph_name(stats, graph);
    let fewer = Layout {
        max_rows: layout.max_rows.map(|rows| rows.div_ceil(2)),
        ..layout
    };
    let graphs = stats.graphs.iter().map(|graph| {
        let counts = [graph.launches, graph.nodes].map(|count| count.to_string());
        let times = [graph.median_ns, graph.max_ns].map(duration);
        (
            [&[duration(graph.total_ns)], &counts[..], &times].concat(),
            name(graph),
        )
    });
    let nodes = stats.graphs.iter().flat_map(|graph| {
        let nodes = graph.node_times.iter();
        nodes.map(move |node| {
            (
                &node.times,
                format!("{}, node {}: {}", name(graph), node.node, node.times.name),
            )
        })
    });
    let mut nodes: Vec<_> = nodes.collect();
    nodes.sort_by_key(|(times, _)| Reverse(times.total_ns));
    let nodes: Vec<_> = nodes
        .iter()
        .map(|(times, name)| (*times, name.as_str()))
        .collect();
    [
        fewer.table(
            &[
                "Kernel time",
                "Launches",
                "Nodes",
                "Median launch",
                "Longest",
                "Graph",
            ],
            graphs,
            "graph",
        ),
        times_table(&nodes, "Node", "node", fewer),
    ]
}
