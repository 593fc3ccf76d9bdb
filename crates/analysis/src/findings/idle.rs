//! Long gaps of one kind, added up.

use std::collections::BTreeMap;

use hsaprof_model::Span;

use crate::durations::Tally;
use crate::host::{Host, HostActivity};
use crate::lines::{ByLine, LineId};
use crate::longest::Longest;
use crate::short_names::GapPlace;

const MOST_PLACES: usize = 1024;

#[derive(Default)]
pub(super) struct Idle {
    pub gaps: Tally,
    pub longest: Option<(Span, GapPlace)>,
    pub places: BTreeMap<GapPlace, Tally>,
    /// Their time, by the line that launched the work on either side.
    pub lines_before: ByLine,
    pub lines_after: ByLine,
    /// The parts before and after the next kernel was submitted, where that time is known.
    pub unsubmitted_ns: u64,
    pub submitted_ns: u64,
    /// Known once the process has been read.
    pub host: HostActivity,
    kept: Longest<()>,
    /// By the number of kernels that had run, rounded up to a power of two.
    by_progress: BTreeMap<u64, u64>,
}

impl Idle {
    /// `submit_ns` is that of the work after the gap, or 0. `kernels` have run before it.
    pub fn add(
        &mut self,
        gap: Span,
        place: GapPlace,
        [before, after]: [Option<LineId>; 2],
        submit_ns: u64,
        kernels: u64,
    ) {
        let ns = gap.duration_ns();
        self.lines_before.add(before, ns);
        self.lines_after.add(after, ns);
        *self
            .by_progress
            .entry(kernels.next_power_of_two())
            .or_default() += ns;
        self.gaps.add(Tally::one(ns));
        self.kept.add(gap, || ());
        if self
            .longest
            .is_none_or(|(longest, _)| longest.duration_ns() < ns)
        {
            self.longest = Some((gap, place));
        }
        if self.places.len() < MOST_PLACES || self.places.contains_key(&place) {
            self.places.entry(place).or_default().add(Tally::one(ns));
        }
        if submit_ns > 0 {
            let waited_ns = submit_ns.saturating_sub(gap.start_ns).min(ns);
            self.unsubmitted_ns += waited_ns;
            self.submitted_ns += ns - waited_ns;
        }
    }

    /// At least this much came before more than `kernels` had run.
    pub fn within_first(&self, kernels: u64) -> u64 {
        self.by_progress.range(..=kernels).map(|(_, ns)| ns).sum()
    }

    /// Looks up what the host did in the longest gaps, and forgets them.
    pub fn explain(&mut self, host: &Host, is_telling: impl Fn(&str) -> bool) {
        let kept = std::mem::take(&mut self.kept);
        let gaps: Vec<_> = kept.in_order().into_iter().map(|(gap, ())| gap).collect();
        self.host = host.during(&gaps, is_telling);
    }
}
