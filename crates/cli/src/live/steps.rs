//! Finds the steps of a running process for its metrics, by analysing its newest records now and then.

use anyhow::Result;
use hsaprof_analysis::StepSource;
use hsaprof_capture::Catalog;
use hsaprof_capture::names::pattern;

use super::now_ns;
use super::recent::{self, Recent};

const SHORTEST_WAIT_NS: u64 = 2_000_000_000;
/// For a process in which no steps are found.
const LONGEST_WAIT_NS: u64 = 60_000_000_000;
/// So many are analysed again, so that even one new step can be recognised.
const CONTEXT_STEPS: usize = 8;

pub enum Found {
    Nothing,
    /// The pattern of the range that marks them. The capture has exact totals of that.
    Range(String),
    /// What marks them, and the durations of those that are new.
    Durations(&'static str, Vec<u64>),
}

#[derive(Default)]
pub struct StepFinder {
    pub recent: Recent,
    counted_until_ns: u64,
    wait_ns: u64,
    next_ns: u64,
}

impl StepFinder {
    pub fn look(&mut self, catalog: &Catalog, is_last: bool) -> Result<Found> {
        if now_ns() < self.next_ns && !is_last {
            return Ok(Found::Nothing);
        }
        let since_ns = self.recent.whole_since_ns;
        let capture = self.recent.capture(catalog, since_ns, &[])?;
        let steps = recent::statistics(&[capture], None)?.steps;
        let longer_ns = if steps.is_some() { 0 } else { 2 * self.wait_ns };
        self.wait_ns = longer_ns.clamp(SHORTEST_WAIT_NS, LONGEST_WAIT_NS);
        self.next_ns = now_ns() + self.wait_ns;
        let Some(steps) = steps.map(|steps| steps.slowest) else {
            return Ok(Found::Nothing);
        };
        let source = match steps.source {
            StepSource::Range => return Ok(Found::Range(pattern(&steps.name.unwrap_or_default()))),
            StepSource::Graph => "(graph launch)",
            StepSource::Repetition => "(repetition)",
        };
        // The first may lack its start, and the last its end.
        let end = steps.series.len().saturating_sub((!is_last).into());
        let whole = steps.series.get(1..end).unwrap_or_default();
        // Of very many, the series has only the longest of each few.
        let weight = (steps.count as usize).div_ceil(steps.series.len().max(1));
        let mut durations = Vec::new();
        for step in whole {
            if step.span.start_ns + step.duration_ns() / 2 > self.counted_until_ns {
                durations.extend(std::iter::repeat_n(step.duration_ns(), weight));
                self.counted_until_ns = step.span.end_ns;
            }
        }
        if let Some(oldest) = whole.iter().nth_back(CONTEXT_STEPS) {
            self.recent.forget_before(oldest.span.start_ns);
        }
        Ok(Found::Durations(source, durations))
    }
}
