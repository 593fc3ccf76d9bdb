//! Which pushed range each thread was in at each moment. A range is written when it ends, after
//! the dispatches inside it, so this takes a reading of its own.

use std::cmp::Reverse;

use hsaprof_capture::tracing::{Marker, MarkerKind};
use hsaprof_model::{Catalog, Result, Scope, ScopeId, Sorter, Text};
use rustc_hash::FxHashMap;

use crate::spool::Block;

const SORTER_BYTES: usize = 16 << 20;
const PAGE_CHANGES: usize = 1024;
const CACHED_PAGES: usize = 256;

/// A thread and a time.
type Moment = (u32, u64);
/// From this moment on, the thread is in this scope.
type Change = (Moment, Option<ScopeId>);

/// Takes ranges in any order.
pub(super) struct RangeSorter(Sorter<(Moment, Reverse<u64>), Text>);

impl RangeSorter {
    pub(super) fn new() -> Self {
        Self(Sorter::new(SORTER_BYTES))
    }

    pub(super) fn add(
        &mut self,
        marker: &Marker,
        end_ns: u64,
        catalog: &mut Catalog,
    ) -> Result<()> {
        if marker.kind() != MarkerKind::ThreadRange || marker.text.is_empty() {
            return Ok(());
        }
        let name = crate::range_names::intern(catalog, &marker.title());
        self.0.push(
            ((marker.thread_id, marker.start_ns), Reverse(end_ns)),
            &name,
        )
    }

    pub(super) fn finish(self, catalog: &mut Catalog) -> Result<Ranges> {
        let (mut ranges, mut changes) = (Ranges::default(), Vec::new());
        // The open ranges with their ends, outermost first.
        let mut open = Vec::<(Moment, ScopeId)>::new();
        let close =
            |open: &mut Vec<(Moment, ScopeId)>, changes: &mut Vec<Change>, until: Moment| {
                while let Some((end, _)) = open.pop_if(|(end, _)| *end <= until) {
                    changes.push((end, open.last().map(|&(_, outer)| outer)));
                }
            };
        for entry in self.0.finish()?.iter()? {
            let ((start, Reverse(end_ns)), name) = entry?;
            close(&mut open, &mut changes, start);
            let parent = open.last().map(|&(_, outer)| outer);
            let scope = catalog.scopes.intern(Scope {
                parent,
                name,
                ..Scope::default()
            });
            let end = (start.0, end_ns);
            open.push((
                open.last()
                    .map_or(end, |&(outer_end, _)| end.min(outer_end)),
                scope,
            ));
            changes.push((start, Some(scope)));
            if changes.len() >= PAGE_CHANGES {
                ranges.add_page(&mut changes)?;
            }
        }
        close(&mut open, &mut changes, (u32::MAX, u64::MAX));
        ranges.add_page(&mut changes)?;
        Ok(ranges)
    }
}

#[derive(Default)]
pub(super) struct Ranges {
    /// In order, each with its first moment.
    pages: Vec<(Moment, Block<Change>)>,
    cache: FxHashMap<usize, Vec<Change>>,
}

impl Ranges {
    fn add_page(&mut self, changes: &mut Vec<Change>) -> Result<()> {
        if let Some(&(first, _)) = changes.first() {
            self.pages.push((first, Block::new(changes)?));
            changes.clear();
        }
        Ok(())
    }

    /// The innermost range that was open on the thread at that time.
    #[inline]
    pub(super) fn at(&mut self, moment: Moment) -> Result<Option<ScopeId>> {
        let Some(page) = self
            .pages
            .partition_point(|(first, _)| *first <= moment)
            .checked_sub(1)
        else {
            return Ok(None);
        };
        if !self.cache.contains_key(&page) {
            if self.cache.len() == CACHED_PAGES {
                self.cache.clear();
            }
            self.cache.insert(page, self.pages[page].1.load()?);
        }
        let changes = &self.cache[&page];
        Ok(changes[changes.partition_point(|(from, _)| *from <= moment) - 1].1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_has_the_nesting_of_its_thread() {
        let (mut sorter, mut catalog) = (RangeSorter::new(), Catalog::default());
        let inner = (0..2000).map(|n| ("inner", 20 + 20 * n, 30 + 20 * n));
        for (text, start_ns, end_ns) in inner.chain([("outer", 10, 50_000)]) {
            let kind = MarkerKind::ThreadRange.into();
            let marker = Marker {
                kind,
                text: text.into(),
                thread_id: 1,
                start_ns,
                duration_ns: 0,
            };
            sorter.add(&marker, end_ns, &mut catalog).unwrap();
        }
        let mut ranges = sorter.finish(&mut catalog).unwrap();
        for (moment, expected) in [
            ((1, 5), &[][..]),
            ((1, 15), &["outer"]),
            ((1, 39_985), &["inner", "outer"]),
            ((1, 20), &["inner", "outer"]),
            ((1, 30), &["outer"]),
            ((1, 50_000), &[]),
            ((2, 25), &[]),
        ] {
            let scopes = catalog.scopes.outwards(ranges.at(moment).unwrap());
            let names: Vec<&str> = scopes.map(|scope| &catalog.strings[scope.name]).collect();
            assert_eq!(names, expected, "{moment:?}");
        }
    }
}
