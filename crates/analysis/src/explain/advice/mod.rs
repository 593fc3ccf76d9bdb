//! What to try for one launch of a kernel, from its shape, its counters and its code.

mod code;
mod counters;
mod shape;

use hsaprof_model::KernelCode;
use serde::Serialize;

use super::peaks::Gpu;
use super::reading::Reading;
use super::verdict::Verdict;
use super::{Launch, SHORT_NS};
use crate::findings::FindingKind;
use crate::kernels::Role;

/// Its fields are the keys of a finding in `hsaprof explain --json`. The sentences hold the user's
/// text, such as names of kernels and files: escape them.
#[derive(Clone, Debug, Serialize)]
pub struct Advice {
    pub kind: FindingKind,
    pub title: String,
    pub evidence: Vec<String>,
    /// What to try.
    pub advice: String,
    /// The largest share of the kernel's time that it could save. `None` if nothing bounds it.
    pub gain: Option<f64>,
    /// What would have to hold for all of that to be saved.
    pub assumption: String,
    /// As `file:line`, where the code object has line tables.
    pub lines: Vec<String>,
}

impl Advice {
    fn new(kind: FindingKind, title: String, evidence: String, advice: impl Into<String>) -> Self {
        Self {
            kind,
            title,
            evidence: vec![evidence],
            advice: advice.into(),
            gain: None,
            assumption: "all its time, since nothing recorded shows how much this takes.".into(),
            lines: Vec::new(),
        }
    }

    fn saving(self, gain: f64, assumption: impl Into<String>) -> Self {
        Self {
            gain: Some(gain.clamp(0.0, 1.0)),
            assumption: assumption.into(),
            ..self
        }
    }
}

/// All that is known of one launch.
pub(super) struct Subject<'a> {
    /// The short one.
    pub name: &'a str,
    pub full_name: &'a str,
    pub role: Role,
    pub launch: Launch,
    pub gpu: &'a Gpu,
    /// 0 if unknown.
    pub mean_ns: u64,
    pub reading: Reading,
    pub verdict: Verdict,
    pub code: Option<&'a KernelCode>,
}

impl Subject<'_> {
    /// Largest gain first, and last what is only said of the limiter.
    pub fn advice(&self) -> Vec<Advice> {
        if self.role == Role::Communicates {
            return Vec::new();
        }
        let rules = [
            counters::uncoalesced,
            counters::bank_conflicts,
            counters::divergence,
            counters::cache_misses,
            shape::small_grid,
            shape::last_round,
            shape::partial_waves,
            shape::occupancy,
            code::scratch,
            code::stray_fp64,
            code::emulated_atomics,
            code::narrow_loads,
        ];
        let mut all: Vec<_> = rules.iter().filter_map(|rule| rule(self)).collect();
        all.sort_by(|a, b| b.gain.unwrap_or(1.0).total_cmp(&a.gain.unwrap_or(1.0)));
        all.extend(counters::limiter(self, &all));
        all
    }

    fn is_long(&self) -> bool {
        self.mean_ns >= SHORT_NS
    }
}
