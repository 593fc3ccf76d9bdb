//! The time of kernels by the stack that launched them, as one tree for all processes.

use hsaprof_model::{Catalog, Dispatch, Owner, ScopeId};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::durations::Tally;

/// Past so many, a kernel's time goes to the innermost of its frames that is there.
const MOST_NODES: usize = 500_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CallNode {
    /// An index for [`CallTree::title`].
    Frame { title: u32, owner: Owner },
    /// The index of its name in the kernel table.
    Kernel(u32),
}

#[derive(Debug, Default)]
pub struct CallTree {
    titles: IndexSet<String, FxBuildHasher>,
    /// By the index of the node around it, which is lower. Each has all the kernels under it.
    nodes: IndexMap<(Option<usize>, CallNode), Tally, FxBuildHasher>,
    /// By stack and kernel, in the process at hand.
    launches: IndexMap<(Option<ScopeId>, u32), Tally, FxBuildHasher>,
}

impl CallTree {
    pub(crate) fn add(&mut self, dispatch: &Dispatch, kernel: u32) {
        let call = Tally::one(dispatch.span.map_or(0, |span| span.duration_ns()));
        self.launches
            .entry((dispatch.stack, kernel))
            .or_default()
            .add(call);
    }

    pub(crate) fn end_process(&mut self, catalog: &Catalog) {
        let mut frames = FxHashMap::default();
        for ((stack, kernel), calls) in std::mem::take(&mut self.launches) {
            let mut path = vec![CallNode::Kernel(kernel)];
            path.extend(catalog.scopes.outwards(stack).map(|frame| {
                let place = (frame.name, frame.file, frame.line, frame.owner);
                *frames.entry(place).or_insert_with(|| {
                    let title = self.titles.insert_full(catalog.frame_title(frame)).0 as u32;
                    CallNode::Frame {
                        title,
                        owner: frame.owner,
                    }
                })
            }));
            let mut parent = None;
            for node in path.into_iter().rev() {
                if self.nodes.len() >= MOST_NODES && !self.nodes.contains_key(&(parent, node)) {
                    break;
                }
                let entry = self.nodes.entry((parent, node));
                parent = Some(entry.index());
                entry.or_default().add(calls);
            }
        }
    }

    /// Whether any kernel has a stack.
    pub fn has_frames(&self) -> bool {
        !self.titles.is_empty()
    }

    pub fn title(&self, title: u32) -> &str {
        &self.titles[title as usize]
    }

    /// Each with the index of the node around it, which comes earlier.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = (Option<usize>, CallNode, Tally)> {
        self.nodes
            .iter()
            .map(|(&(parent, node), &calls)| (parent, node, calls))
    }
}
