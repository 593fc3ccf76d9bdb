//! Finds the annotations, operators and Python calls around each HIP call.

use std::cmp::Reverse;

use hsaprof_model::{
    Catalog, Collective, Needs, Region, RegionKind, Result, Scope, ScopeId, ScopeKind, Sorter, Text,
};
use serde::{Deserialize, Serialize};

use super::SORT_BYTES;
use super::backward::{Backward, Node};
use super::gpu::Launch;
use crate::formats::timeline::json::Event;
use crate::stacks::owners;

/// Python's own limit is 1,000. Scopes further in are left out.
const NESTED_SCOPES: usize = 2048;

/// The thread, the start and the end. Of slices with equal times, the last number puts Python's
/// outermost and HIP's innermost.
type Position = (u32, u64, Reverse<u64>, u8);

#[derive(Serialize, Deserialize)]
enum Entry {
    Scope(OpenScope),
    Call {
        correlation_id: u64,
        launch: Launch,
    },
    /// The ends of the arrow with this id, in a forward operator and in its backward node.
    Forward(u64),
    Backward(u64),
}

#[derive(Serialize, Deserialize)]
struct OpenScope {
    kind: RegionKind,
    name: Text,
    message: String,
    node: Option<Node>,
    collective: Option<Collective>,
}

pub(super) struct Nesting {
    needs: Needs,
    entries: Sorter<Position, Entry>,
}

/// One level of a thread's stack.
struct Frame {
    end_ns: u64,
    scope: OpenScope,
    /// It enters the catalog only once a call is made inside it.
    ids: Option<Ids>,
    /// That which leads to this backward node.
    arrow: Option<u64>,
}

/// The innermost scope, and the innermost frame of the same without its annotations.
#[derive(Clone, Copy, Default)]
struct Ids {
    scope: Option<ScopeId>,
    stack: Option<ScopeId>,
}

impl Nesting {
    pub(super) fn new(needs: Needs) -> Self {
        Self {
            needs,
            entries: Sorter::new(SORT_BYTES),
        }
    }

    pub(super) fn add_scope(
        &mut self,
        region: &Region,
        node: Option<Node>,
        collective: Option<Collective>,
    ) -> Result<()> {
        let is_in_stacks = region.kind == RegionKind::PythonCall || node.is_some();
        let is_needed = self.needs.scopes || (self.needs.stacks && is_in_stacks);
        if !is_needed && collective.is_none() {
            return Ok(());
        }
        let (kind, name, message) = (region.kind, region.name, region.message.clone());
        self.entries.push(
            position(region),
            &Entry::Scope(OpenScope {
                kind,
                name,
                message,
                node,
                collective,
            }),
        )
    }

    pub(super) fn add_call(&mut self, call: &Region, launch: Launch) -> Result<()> {
        self.entries.push(
            position(call),
            &Entry::Call {
                correlation_id: call.correlation_id,
                launch,
            },
        )
    }

    /// One end of an arrow from a forward operator to its backward node.
    pub(super) fn add_arrow(&mut self, event: &Event) -> Result<()> {
        let id = event.id.as_ref().and_then(|id| id.integer());
        let Some((id, ns)) = id.zip(event.start_ns()).filter(|_| self.needs.stacks) else {
            return Ok(());
        };
        let entry = if event.ph == "s" {
            Entry::Forward(id)
        } else {
            Entry::Backward(id)
        };
        self.entries
            .push((event.tid(), ns, Reverse(ns), u8::MAX), &entry)
    }

    /// Gives `visit` each call's correlation id and its launch, which now has its surroundings.
    pub(super) fn finish(
        self,
        catalog: &mut Catalog,
        mut visit: impl FnMut(u64, Launch) -> Result<()>,
    ) -> Result<()> {
        let (mut stack, mut thread) = (Vec::<Frame>::new(), None);
        // The arrow is that of the thread's latest node that computes a gradient.
        let (mut backward, mut last_arrow) = (Backward::new(), None);
        for entry in self.entries.finish()?.iter()? {
            let ((thread_id, start_ns, Reverse(end_ns), _), entry) = entry?;
            if thread.replace(thread_id) != Some(thread_id) {
                stack.clear();
                last_arrow = None;
            }
            close_until(&mut stack, start_ns);
            match entry {
                Entry::Scope(mut scope) if stack.len() < NESTED_SCOPES => {
                    scope.collective = scope
                        .collective
                        .or(stack.last().and_then(|frame| frame.scope.collective));
                    if scope.node == Some(Node::Gradient) {
                        last_arrow = None;
                    }
                    stack.push(Frame {
                        end_ns,
                        arrow: last_arrow.filter(|_| scope.node == Some(Node::Accumulation)),
                        scope,
                        ids: None,
                    });
                }
                Entry::Scope(_) => {}
                Entry::Forward(arrow) => {
                    backward.add_forward(arrow, intern(&mut stack, catalog).stack)?
                }
                Entry::Backward(arrow) => {
                    if let Some(node) = stack.iter_mut().rfind(|frame| frame.scope.node.is_some()) {
                        (node.arrow, last_arrow) = (Some(arrow), Some(arrow));
                    }
                }
                Entry::Call {
                    correlation_id,
                    mut launch,
                } => {
                    launch.collective = stack.last().and_then(|frame| frame.scope.collective);
                    if self.needs.scopes || self.needs.stacks {
                        let ids = intern(&mut stack, catalog);
                        launch.scope = ids.scope.filter(|_| self.needs.scopes);
                        launch.stack = ids.stack;
                    }
                    match backward_node(&stack, &launch) {
                        Some((arrow, engine)) => {
                            backward.add_call(arrow, engine, correlation_id, launch)?
                        }
                        None => visit(correlation_id, launch)?,
                    }
                }
            }
        }
        backward.finish(catalog, visit)
    }
}

/// The arrow to the innermost backward node that has one, and the stack around that node.
fn backward_node(stack: &[Frame], launch: &Launch) -> Option<(u64, Option<ScopeId>)> {
    let (node, outer) =
        stack[..=stack.iter().rposition(|frame| frame.arrow.is_some())?].split_last()?;
    // A collective there reduces the gradients of many operators, and is no part of the last.
    if node.scope.node == Some(Node::Accumulation) && launch.collective.is_some() {
        return None;
    }
    Some((node.arrow?, outer.last().and_then(|frame| frame.ids?.stack)))
}

/// Removes the frames that are over at `time_ns`. They need not be the innermost: an annotation
/// starts inside the Python call `__enter__`, and outlives it.
fn close_until(stack: &mut Vec<Frame>, time_ns: u64) {
    if let Some(first) = stack.iter().position(|frame| frame.end_ns <= time_ns) {
        stack.retain(|frame| frame.end_ns > time_ns);
        // Those that are left have another parent now.
        stack[first..].iter_mut().for_each(|frame| frame.ids = None);
    }
}

fn position(region: &Region) -> Position {
    let depth = match region.kind {
        RegionKind::PythonCall => 0,
        RegionKind::Marker => 1,
        RegionKind::Operator => 2,
        RegionKind::Call => 3,
    };
    (
        region.thread_id,
        region.span.start_ns,
        Reverse(region.span.end_ns),
        depth,
    )
}

fn intern(stack: &mut [Frame], catalog: &mut Catalog) -> Ids {
    let known = stack.iter().rposition(|frame| frame.ids.is_some());
    let mut ids = known.and_then(|index| stack[index].ids).unwrap_or_default();
    for frame in &mut stack[known.map_or(0, |index| index + 1)..] {
        let scope = describe(&frame.scope, catalog);
        let mut under = |parent| Some(catalog.scopes.intern(Scope { parent, ..scope }));
        ids.scope = under(ids.scope);
        if scope.kind != ScopeKind::Range {
            ids.stack = under(ids.stack);
        }
        frame.ids = Some(ids);
    }
    ids
}

fn describe(open: &OpenScope, catalog: &mut Catalog) -> Scope {
    let mut scope = Scope {
        name: open.name,
        ..Scope::default()
    };
    match open.kind {
        RegionKind::Marker => scope.name = crate::range_names::intern(catalog, &open.message),
        RegionKind::PythonCall => {
            let strings = &mut catalog.strings;
            scope.kind = ScopeKind::PythonFunction;
            let title = strings[open.name].to_owned();
            if let Some((file, line, function)) = split_frame(&title) {
                (scope.file, scope.line, scope.name) =
                    (strings.intern(file), line, strings.intern(function));
                scope.owner = owners::of_python(file, &[]);
            }
        }
        _ => scope.kind = ScopeKind::Operator,
    }
    scope
}

/// `train.py(184): main`. The line is that of the function's definition.
fn split_frame(title: &str) -> Option<(&str, u32, &str)> {
    let (place, function) = title.rsplit_once("): ")?;
    let (file, line) = place.rsplit_once('(')?;
    Some((file, line.parse().ok()?, function))
}
