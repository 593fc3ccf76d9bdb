//! Text that is stored once, however many records name it.

use std::ops::Index;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

/// A string in the [`Strings`] of one process. The default is the empty string.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct Text(u32);

impl Text {
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Its position in [`Strings::iter`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Index it with a [`Text`].
#[derive(Clone, Debug, PartialEq)]
pub struct Strings(IndexSet<Box<str>, FxBuildHasher>);

impl Default for Strings {
    fn default() -> Self {
        Self([Box::from("")].into_iter().collect())
    }
}

impl Strings {
    pub fn intern(&mut self, text: &str) -> Text {
        let known = self.0.get_index_of(text);
        Text(known.unwrap_or_else(|| self.0.insert_full(text.into()).0) as u32)
    }

    /// The empty string comes first.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(|text| &**text)
    }
}

impl Index<Text> for Strings {
    type Output = str;

    fn index(&self, text: Text) -> &str {
        &self.0[text.index()]
    }
}
