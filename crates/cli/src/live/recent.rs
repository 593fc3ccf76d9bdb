//! The newest records of a process, held in memory so that the usual analyses can run on them.

use std::collections::VecDeque;
use std::fs::File;
use std::os::fd::AsRawFd;

use anyhow::Result;
use hsaprof_analysis::{Collector, CollectorOptions, Stats, StepSearch};
use hsaprof_capture::flight::{Definitions, Excerpt, Followed};
use hsaprof_capture::tracing::Event;
use hsaprof_capture::{Catalog, Counts, Dispatch};
use hsaprof_import::{Inputs, Runs};
use hsaprof_model::Context;
use rustix::fs::{MemfdFlags, memfd_create};

/// Of all processes together. It bounds both the memory and the time of an analysis.
const MOST_RECORDS: usize = 1 << 18;

enum Held {
    Dispatch(Dispatch),
    Event(Event),
    Counts(Counts),
}

#[derive(Default)]
pub struct Recent {
    definitions: Definitions,
    /// Each with the latest time of any so far.
    records: VecDeque<(u64, Held)>,
    latest_ns: u64,
    counts_before: Counts,
    /// Records before this time have been let go, or were never read.
    pub whole_since_ns: u64,
    has_begun: bool,
    segment: Option<u64>,
}

impl Recent {
    /// `processes` share the memory.
    pub fn add(&mut self, followed: Followed, processes: usize) {
        let (ns, held) = match followed {
            Followed::Segment(segment) => {
                // What precedes segments that aged out unread would be taken to go on after them.
                let before = self.segment.replace(segment.number);
                let has_gap = before.is_some_and(|number| number + 1 < segment.number);
                while has_gap && !self.records.is_empty() {
                    self.forget_oldest();
                }
                if !std::mem::replace(&mut self.has_begun, true) || has_gap {
                    self.whole_since_ns = self.whole_since_ns.max(segment.start_ns);
                }
                return;
            }
            Followed::Definition(record) => {
                self.has_begun = true;
                return self.definitions.add(record);
            }
            Followed::Dispatch(dispatch) => (dispatch.end_ns, Held::Dispatch(*dispatch)),
            Followed::Event(event) => (event.start_ns(), Held::Event(event.clone())),
            Followed::Counts(counts) => (0, Held::Counts(*counts)),
        };
        while self.records.len() >= (MOST_RECORDS / processes.max(1)).max(1) {
            self.forget_oldest();
        }
        self.latest_ns = self.latest_ns.max(ns);
        self.records.push_back((self.latest_ns, held));
    }

    pub fn forget_before(&mut self, since_ns: u64) {
        while self.records.front().is_some_and(|&(ns, _)| ns < since_ns) {
            self.forget_oldest();
        }
    }

    fn forget_oldest(&mut self) {
        let Some((ns, held)) = self.records.pop_front() else {
            return;
        };
        self.whole_since_ns = self.whole_since_ns.max(ns);
        if let Held::Counts(counts) = held {
            self.counts_before = counts;
        }
    }

    /// A capture in memory, of the records from `since_ns` on.
    pub fn capture(
        &mut self,
        catalog: &Catalog,
        since_ns: u64,
        in_flight: &[Dispatch],
    ) -> Result<File> {
        let file = File::from(memfd_create("hsaprof", MemfdFlags::CLOEXEC)?);
        let mut excerpt = Excerpt::new(&file, &catalog.process, "recent", since_ns..=u64::MAX);
        excerpt.add_chunks(&self.definitions.chunks());
        excerpt.add(catalog, Followed::Counts(&self.counts_before));
        let held = self.records.iter().map(|(_, held)| match held {
            Held::Dispatch(dispatch) => Followed::Dispatch(dispatch),
            Held::Event(event) => Followed::Event(event),
            Held::Counts(counts) => Followed::Counts(counts),
        });
        held.chain(in_flight.iter().map(Followed::Dispatch))
            .for_each(|followed| excerpt.add(catalog, followed));
        excerpt.finish(catalog, None)?;
        Ok(file)
    }
}

/// What `hsaprof stats` says of captures in memory.
pub fn statistics(captures: &[File], step: Option<String>) -> Result<Stats> {
    const PLACE: &str = "/proc/self/fd/";
    let path = |file: &File| format!("{PLACE}{}", file.as_raw_fd());
    let paths: Vec<_> = captures.iter().map(path).collect();
    let context = Context::default();
    let mut collector = Collector::new(CollectorOptions {
        steps: StepSearch {
            name: step,
            ..StepSearch::default()
        },
        ..CollectorOptions::default()
    });
    if !paths.is_empty() {
        Inputs::open(&paths, Runs::All, &context)?.stream(&mut collector)?;
    }
    let mut stats = collector.finish(&context);
    for warning in stats
        .warnings
        .iter_mut()
        .filter(|text| text.starts_with(PLACE))
    {
        *warning = warning.split_once(": ").map_or("", |(_, text)| text).into();
    }
    Ok(stats)
}

#[cfg(test)]
mod tests {
    use hsaprof_capture::flight::Segment;

    use super::*;

    #[test]
    fn records_before_a_segment_that_was_missed_are_let_go() {
        let mut recent = Recent::default();
        for (number, held) in [(1, 1), (2, 2), (4, 1)] {
            let segment = Segment {
                number,
                ..Segment::default()
            };
            recent.add(Followed::Segment(&segment), 1);
            recent.add(Followed::Dispatch(&Dispatch::default()), 1);
            assert_eq!(recent.records.len(), held);
        }
    }
}
