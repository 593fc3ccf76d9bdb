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
    pub line: u32,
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
pub struct Scopes(IndexSet<Scope, FxBuildHasher>);

impl Scopes {
    pub fn intern(&mut self, scope: Scope) -> ScopeId {
        let index = self.0.insert_full(scope).0 as u32;
        ScopeId(NonZeroU32::MIN.saturating_add(index))
    }

    /// From `innermost` outwards.
    pub fn outwards(&self, innermost: Option<ScopeId>) -> impl Iterator<Item = &Scope> {
        let scope = |id: Option<ScopeId>| id.map(|id| &self[id]);
        std::iter::successors(scope(innermost), move |inner| scope(inner.parent))
    }

    /// In the order of [`ScopeId::index`].
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Scope> {
        self.0.iter()
    }
}

impl Index<ScopeId> for Scopes {
    type Output = Scope;

    fn index(&self, id: ScopeId) -> &Scope {
        &self.0[id.index()]
    }
}
