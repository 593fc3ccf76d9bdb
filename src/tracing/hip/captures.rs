//! The launches that streams have captured, on their way to an executable graph.
//!
//! A launch that is captured makes no packet. Its stack is kept with the name of its kernel, and
//! readers give it to the node that has the same place among the nodes of that name.

use hsaprof_capture::stacks::{CapturedGraph, CapturedLaunch};
use rustc_hash::FxHashMap;

/// Of all that are held, and again of all that are written. Later graphs get no captured stacks.
const MOST_LAUNCHES: usize = 1 << 20;

#[derive(Default)]
pub struct Captures {
    /// By HIP's id of the capture.
    open: FxHashMap<u64, Vec<CapturedLaunch>>,
    /// By the handle of the graph.
    graphs: FxHashMap<u64, Vec<CapturedLaunch>>,
    held: usize,
    written: usize,
}

impl Captures {
    pub fn add(&mut self, capture: u64, launch: CapturedLaunch) {
        if self.held < MOST_LAUNCHES {
            self.held += 1;
            self.open.entry(capture).or_default().push(launch);
        }
    }

    /// A capture that fails gives no graph.
    pub fn end(&mut self, capture: u64, graph: Option<u64>) {
        let launches = self.open.remove(&capture).unwrap_or_default();
        self.held -= launches.len();
        if let Some(graph) = graph {
            self.keep(graph, launches);
        }
    }

    pub fn copy(&mut self, graph: u64, copy: u64) {
        self.keep(copy, self.graphs.get(&graph).cloned().unwrap_or_default());
    }

    pub fn forget(&mut self, graph: u64) {
        self.held -= self
            .graphs
            .remove(&graph)
            .map_or(0, |launches| launches.len());
    }

    pub fn instantiate(&mut self, graph: u64, graph_id: u32) -> Option<CapturedGraph> {
        let launches = self.graphs.get(&graph)?;
        self.written += launches.len();
        (self.written <= MOST_LAUNCHES).then(|| CapturedGraph {
            graph_id,
            launches: launches.clone(),
        })
    }

    fn keep(&mut self, graph: u64, launches: Vec<CapturedLaunch>) {
        self.forget(graph);
        if !launches.is_empty() && self.held + launches.len() <= MOST_LAUNCHES {
            self.held += launches.len();
            self.graphs.insert(graph, launches);
        }
    }
}
