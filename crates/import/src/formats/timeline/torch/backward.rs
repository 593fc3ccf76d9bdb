//! Gives the calls of a backward pass the stacks of their forward operators.
//!
//! The autograd engine runs on a thread of its own, which has none of the user's frames. The trace
//! draws an arrow from each forward operator to its backward node. The operators' sequence numbers
//! would not do: each thread counts its own, and activation checkpointing runs forward operators on
//! both.

use hsaprof_model::{Catalog, Result, Scope, ScopeId, ScopeKind, Sorter};
use serde::{Deserialize, Serialize};

use super::SORT_BYTES;
use super::gpu::Launch;

/// The outermost frame of all these stacks, which parts them from the forward pass in a flame graph.
const ROOT: &str = "(backward)";

/// A step of the autograd engine.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Node {
    /// It computes the gradients of one forward operator.
    Gradient,
    /// It adds a gradient to a parameter's. It has no arrow, but runs right after the node that
    /// computed that gradient.
    Accumulation,
}

impl Node {
    pub(super) fn named(operator: &str) -> Option<Self> {
        Some(
            match operator.strip_prefix("autograd::engine::evaluate_function: ")? {
                "torch::autograd::AccumulateGrad" => Self::Accumulation,
                _ => Self::Gradient,
            },
        )
    }
}

#[derive(Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "the sorter keeps them encoded")]
enum Entry {
    /// The stack of a forward operator.
    Forward(Option<ScopeId>),
    Call {
        correlation_id: u64,
        launch: Launch,
        /// The stack around its node.
        engine: Option<ScopeId>,
    },
}

/// By the id of the arrow, and the forward operator before the calls.
pub(super) struct Backward(Sorter<(u64, bool), Entry>);

impl Backward {
    pub(super) fn new() -> Self {
        Self(Sorter::new(SORT_BYTES / 4))
    }

    pub(super) fn add_forward(&mut self, arrow: u64, stack: Option<ScopeId>) -> Result<()> {
        self.0.push((arrow, false), &Entry::Forward(stack))
    }

    /// `engine` is the outer part of the launch's stack, which that of the forward operator replaces.
    pub(super) fn add_call(
        &mut self,
        arrow: u64,
        engine: Option<ScopeId>,
        correlation_id: u64,
        launch: Launch,
    ) -> Result<()> {
        let call = Entry::Call {
            correlation_id,
            launch,
            engine,
        };
        self.0.push((arrow, true), &call)
    }

    pub(super) fn finish(
        self,
        catalog: &mut Catalog,
        mut visit: impl FnMut(u64, Launch) -> Result<()>,
    ) -> Result<()> {
        let mut forward = None;
        for entry in self.0.finish()?.iter()? {
            match entry? {
                ((arrow, _), Entry::Forward(stack)) => forward = Some(arrow).zip(stack),
                (
                    (arrow, _),
                    Entry::Call {
                        correlation_id,
                        mut launch,
                        engine,
                    },
                ) => {
                    if let Some((_, stack)) = forward.filter(|&(id, _)| id == arrow) {
                        launch.stack = join(catalog, stack, launch.stack, engine);
                    }
                    visit(correlation_id, launch)?;
                }
            }
        }
        Ok(())
    }
}

/// The frames of `call` that are within `engine`, under those of `forward`.
fn join(
    catalog: &mut Catalog,
    forward: ScopeId,
    call: Option<ScopeId>,
    engine: Option<ScopeId>,
) -> Option<ScopeId> {
    let scopes = &mut catalog.scopes;
    let depth = scopes.outwards(call).count() - scopes.outwards(engine).count();
    let mut frames: Vec<Scope> = scopes.outwards(call).take(depth).copied().collect();
    frames.extend(scopes.outwards(Some(forward)).map(|&frame| Scope {
        is_backward: true,
        ..frame
    }));
    frames.push(Scope {
        kind: ScopeKind::NativeFunction,
        name: catalog.strings.intern(ROOT),
        ..Scope::default()
    });
    frames.into_iter().rev().fold(None, |parent, frame| {
        Some(scopes.intern(Scope { parent, ..frame }))
    })
}
