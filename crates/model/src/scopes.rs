//! What a thread was inside of when it launched a kernel, as a tree that holds each nesting once.

use std::num::NonZeroU32;
use std::ops::Index;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use crate::Text;

/// A node in the [`Scopes`] of one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ScopeId(NonZeroU32);

impl ScopeId {
    /// From 0. A scope has a higher one than its parent.
    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scope {
    /// The scope around it.
    pub parent: Option<ScopeId>,
    pub kind: ScopeKind,
    pub name: Text,
    /// The source of a function, where it is known.
    pub file: Text,
    /// 0 if unknown. `file` is then the module of a native function.
    pub line: u32,
    pub owner: Owner,
    /// The work under it is not its own, but that of its backward pass.
    pub is_backward: bool,
}

/// Whose code a frame is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Owner {
    /// A runtime, a GPU framework or a standard library. Also all that is no function.
    #[default]
    System,
    /// Something else that was installed. It stands in where a stack has none of the user's code.
    Package,
    User,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ScopeKind {
    /// A range that the program pushed, or an annotation such as `ProfilerStep#7`.
    #[default]
    Range,
    /// A framework's operator, such as `aten::addmm`.
    Operator,
    PythonFunction,
    NativeFunction,
}

/// Index it with a [`ScopeId`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scopes {
    all: IndexSet<Scope, FxBuildHasher>,
    /// For each, what [`Self::own_frame`] gives.
    own_frames: Vec<Option<ScopeId>>,
}

impl Scopes {
    pub fn intern(&mut self, scope: Scope) -> ScopeId {
        let (index, is_new) = self.all.insert_full(scope);
        let id = ScopeId(NonZeroU32::MIN.saturating_add(index as u32));
        if is_new {
            // Of installed code, Python says more than the native libraries under it.
            let rank = |scope: &Scope| {
                (
                    scope.owner,
                    scope.owner == Owner::User || scope.kind == ScopeKind::PythonFunction,
                )
            };
            let outer = self.own_frame(scope.parent);
            let is_own = scope.owner != Owner::System
                && outer.is_none_or(|outer| rank(&self[outer]) <= rank(&scope));
            self.own_frames.push(if is_own { Some(id) } else { outer });
        }
        id
    }

    /// The innermost frame of a stack that is in the user's own code.
    pub fn own_frame(&self, stack: Option<ScopeId>) -> Option<ScopeId> {
        self.own_frames[stack?.index()]
    }

    /// From `innermost` outwards.
    pub fn outwards(&self, innermost: Option<ScopeId>) -> impl Iterator<Item = &Scope> {
        let scope = |id: Option<ScopeId>| id.map(|id| &self[id]);
        std::iter::successors(scope(innermost), move |inner| scope(inner.parent))
    }

    /// In the order of [`ScopeId::index`].
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Scope> {
        self.all.iter()
    }
}

impl Index<ScopeId> for Scopes {
    type Output = Scope;

    fn index(&self, id: ScopeId) -> &Scope {
        &self.all[id.index()]
    }
}
