//! Identifiers for processes whose input gives them none. The same input always gets the same one.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

/// A UUID of version 8, which is for those with a layout of their own.
pub fn derive(identity: &impl Hash) -> String {
    let half = |seed| {
        let mut hasher = FxHasher::with_seed(seed);
        identity.hash(&mut hasher);
        hasher.finish()
    };
    let digits = format!("{:016x}{:016x}", half(1), half(2));
    let parts = [0..8, 8..12, 13..16, 17..20, 20..32].map(|range| &digits[range]);
    let [a, b, c, d, e] = parts;
    format!("{a}-{b}-8{c}-8{d}-{e}")
}
