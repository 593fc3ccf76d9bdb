//! The launches of each executable graph, and the time of each of its nodes across them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hsaprof_model::{Catalog, Dispatch, Result};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use serde::Serialize;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::durations::{self, Durations, MOST_VALUES_IN_A_TABLE, TimeStats};
use crate::short_names::KernelNames;
use crate::spill::{Keyed, Spill};

/// Of all processes together. Further graphs are left out, and further nodes only counted.
const MOST_GRAPHS: usize = 10_000;
const MOST_NODES: usize = 50_000;

#[derive(Debug, Serialize)]
pub struct GraphStats {
    pub hostname: String,
    pub pid: u32,
    pub rank: Option<u32>,
    pub id: u64,
    pub launches: u64,
    /// The most kernels that one launch ran.
    pub nodes: u64,
    /// Of a launch, from the start of its first kernel to the end of its last.
    pub median_ns: u64,
    pub max_ns: u64,
    /// Of all its kernels.
    pub total_ns: u64,
    /// In the order of the nodes.
    pub node_times: Vec<NodeStats>,
}

#[derive(Debug, Serialize)]
pub struct NodeStats {
    pub node: u64,
    /// Under the short name of its kernel.
    #[serde(flatten)]
    pub times: TimeStats,
    /// The index of that name in the kernel table.
    #[serde(skip)]
    pub kernel: u32,
}

/// Some kernels of one launch.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Part {
    graph: u64,
    launch: u64,
    start_ns: u64,
    end_ns: u64,
    kernels: u64,
    kernel_ns: u64,
}

impl Keyed for Part {
    type Key = (u64, u64);

    fn key(&self) -> Self::Key {
        (self.graph, self.launch)
    }
}

impl Part {
    /// Adds `more` to `open` if they are of one launch. Else gives back the one that was open.
    fn join(open: &mut Option<Self>, more: Self) -> Option<Self> {
        let Some(part) = open.as_mut().filter(|part| part.key() == more.key()) else {
            return open.replace(more);
        };
        (part.start_ns, part.end_ns) = (
            part.start_ns.min(more.start_ns),
            part.end_ns.max(more.end_ns),
        );
        part.kernels += more.kernels;
        part.kernel_ns = part.kernel_ns.saturating_add(more.kernel_ns);
        None
    }
}

#[derive(Default)]
pub(crate) struct Graphs {
    done: Vec<GraphStats>,
    done_nodes: usize,
    // The rest is of the process at hand.
    parts: Spill<Part>,
    open: Option<Part>,
    /// By graph and node, with the index of the kernel's name.
    nodes: IndexMap<(u64, u64), (u32, Durations), FxBuildHasher>,
}

impl Graphs {
    #[inline]
    pub fn add(&mut self, dispatch: &Dispatch, kernel: u32) -> Result<()> {
        let Some((graph, span)) = dispatch.graph_id.zip(dispatch.span) else {
            return Ok(());
        };
        let mut launch = dispatch.correlation_id;
        if let Some(key) = dispatch.graph_node.map(|node| (graph, node))
            && (self.done_nodes + self.nodes.len() < MOST_NODES || self.nodes.contains_key(&key))
        {
            let (_, durations) = self
                .nodes
                .entry(key)
                .or_insert_with(|| (kernel, Durations::default()));
            durations.add(span.duration_ns());
            if launch == 0 {
                // Each launch runs a node once.
                launch = durations.calls();
            }
        }
        let part = Part {
            graph,
            launch,
            start_ns: span.start_ns,
            end_ns: span.end_ns,
            kernels: 1,
            kernel_ns: span.duration_ns(),
        };
        Part::join(&mut self.open, part).map_or(Ok(()), |whole| self.parts.push(whole))
    }

    /// Call it now and then.
    pub fn limit_memory(&mut self) {
        durations::fit(
            self.nodes.values_mut().map(|(_, durations)| durations),
            MOST_VALUES_IN_A_TABLE,
        );
    }

    pub fn end_process(&mut self, catalog: &Catalog) -> Result<()> {
        let Some(last) = self.open.take() else {
            return Ok(());
        };
        self.parts.push(last)?;
        let room = MOST_GRAPHS.saturating_sub(self.done.len());
        let mut graphs = BTreeMap::<u64, (Durations, u64, u64)>::new();
        let mut count = |launch: Option<Part>| {
            if let Some(launch) =
                launch.filter(|launch| graphs.len() < room || graphs.contains_key(&launch.graph))
            {
                let (durations, nodes, kernel_ns) = graphs.entry(launch.graph).or_default();
                durations.add(launch.end_ns.saturating_sub(launch.start_ns));
                (*nodes, *kernel_ns) = (
                    launch.kernels.max(*nodes),
                    kernel_ns.saturating_add(launch.kernel_ns),
                );
            }
        };
        let mut open = None;
        std::mem::take(&mut self.parts)
            .sorted()
            .for_each(|&part| count(Part::join(&mut open, part)))?;
        count(open);

        self.done_nodes += self.nodes.len();
        let mut nodes_of = BTreeMap::<u64, Vec<NodeStats>>::new();
        for ((graph, node), (kernel, durations)) in
            std::mem::take(&mut self.nodes).sorted_by(|a, _, b, _| a.cmp(b))
        {
            nodes_of.entry(graph).or_default().push(NodeStats {
                node,
                kernel,
                times: durations.summarise(String::new()),
            });
        }
        let process = &catalog.process;
        self.done.extend(
            graphs
                .into_iter()
                .map(|(id, (durations, nodes, total_ns))| {
                    let [median_ns, max_ns] = durations.quantiles([0.5, 1.0]);
                    GraphStats {
                        hostname: process.hostname.clone(),
                        pid: process.pid,
                        rank: process.rank,
                        id,
                        launches: durations.calls(),
                        nodes,
                        median_ns,
                        max_ns,
                        total_ns,
                        node_times: nodes_of.remove(&id).unwrap_or_default(),
                    }
                }),
        );
        Ok(())
    }

    /// Largest total first.
    pub fn finish(mut self, names: &KernelNames) -> Vec<GraphStats> {
        for node in self.done.iter_mut().flat_map(|graph| &mut graph.node_times) {
            node.times.name = names.short(node.kernel).into();
        }
        self.done.sort_by_key(|graph| Reverse(graph.total_ns));
        self.done
    }
}

#[cfg(test)]
mod tests {
    use crate::script::*;

    #[test]
    fn launches_and_nodes_are_timed_whatever_the_order_and_with_or_without_calls() {
        for has_calls in [true, false] {
            let mut run = script(|script| {
                for launch in 1..=3 {
                    for (node, launched) in
                        (1..).zip([kernel("a", launch * US), kernel("b", 10 * US)])
                    {
                        let dispatch = script.run(launched).wait(US).last();
                        (dispatch.graph_id, dispatch.graph_node) = (Some(4), Some(node));
                        dispatch.correlation_id = if has_calls { launch } else { 0 };
                    }
                }
            });
            run.process
                .records
                .sort_by_key(|record| record.as_dispatch().unwrap().graph_node);
            let [graph] = &run.stats().graphs[..] else {
                panic!("not one graph")
            };
            assert_eq!((graph.id, graph.launches, graph.nodes), (4, 3, 2));
            assert_eq!(
                [graph.median_ns, graph.max_ns, graph.total_ns],
                [13 * US, 14 * US, 36 * US]
            );
            let nodes: Vec<_> = graph
                .node_times
                .iter()
                .map(|node| (node.node, &*node.times.name, node.times.median_ns))
                .collect();
            assert_eq!(nodes, [(1, "a", Some(2 * US)), (2, "b", Some(10 * US))]);
        }
    }
}
