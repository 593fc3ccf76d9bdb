//! What limits a kernel: its busiest unit, or else the lack of work or of waves to hide latency.

use std::collections::BTreeMap;

use serde::Serialize;

use super::peaks::Gpu;
use super::reading::Reading;
use super::{Launch, SHORT_NS};
use crate::words::{duration, percent};

/// A unit is saturated from the first share of its peak, and no limit below the second.
const SATURATED: f64 = 0.8;
const BUSY: f64 = 0.6;
/// A plain copy reaches only 78 to 85% of the memory's peak.
const MEMORY_SATURATED: f64 = 0.7;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Limiter {
    Memory,
    Valu,
    Mfma,
    Lds,
    Address,
    Latency,
    Grid,
    #[default]
    Unknown,
}

impl Limiter {
    pub const UNITS: [Self; 5] = [
        Self::Memory,
        Self::Valu,
        Self::Mfma,
        Self::Lds,
        Self::Address,
    ];

    /// As in JSON.
    pub fn key(self) -> &'static str {
        self.names().0
    }

    /// For a column or a bar.
    pub fn title(self) -> &'static str {
        self.names().1
    }

    /// For a sentence.
    pub(super) fn phrase(self) -> &'static str {
        self.names().2
    }

    fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Memory => ("memory", "Memory", "memory"),
            Self::Valu => ("valu", "VALU", "the vector ALUs"),
            Self::Mfma => ("mfma", "MFMA", "the matrix units"),
            Self::Lds => ("lds", "LDS", "LDS"),
            Self::Address => ("address", "Address", "the address units"),
            Self::Latency => ("latency", "Latency", "latency"),
            Self::Grid => ("grid", "Grid", "its small grid"),
            Self::Unknown => ("unknown", "Unknown", "something unknown"),
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Verdict {
    pub limiter: Limiter,
    /// Each unit's share of its peak, where that is known.
    pub units: BTreeMap<Limiter, f64>,
    /// Why the limiter may be another, or is unknown. Each can follow "because".
    pub doubts: Vec<String>,
}

impl Verdict {
    pub fn new(reading: &Reading, launch: &Launch, gpu: &Gpu) -> Self {
        let mut verdict = Self::for_reads("read_bytes", reading, launch, gpu);
        if let Some(cause) = &reading.impossibility {
            verdict.limiter = Limiter::Unknown;
            verdict.doubts = vec![format!("its counters are impossible: {cause}")];
        } else if verdict.limiter == Limiter::Unknown {
            verdict.doubts = vec![verdict.why_unknown(reading, gpu)];
        } else {
            let with = |reads| Self::for_reads(reads, reading, launch, gpu).limiter;
            if with("least_read_bytes") != with("most_read_bytes") {
                verdict
                    .doubts
                    .push("the sizes of its reads were not counted".into());
            }
            match reading.ns {
                Some(ns) if ns < SHORT_NS as f64 => verdict.doubts.insert(
                    0,
                    format!(
                        "below {}, starting and ending weigh as much as the work",
                        duration(SHORT_NS)
                    ),
                ),
                Some(_) => {}
                None => verdict.doubts.push("the input has no times".into()),
            }
        }
        verdict
    }

    fn for_reads(reads: &str, reading: &Reading, launch: &Launch, gpu: &Gpu) -> Self {
        let shares = [
            reading.memory_share(reads, gpu),
            reading.get("valu_busy"),
            reading.get("mfma_busy"),
            reading.get("lds_busy"),
            reading.get("address_busy"),
        ];
        let known = Limiter::UNITS.into_iter().zip(shares);
        let mut verdict = Self {
            units: known
                .filter_map(|(unit, share)| Some((unit, share?)))
                .collect(),
            ..Self::default()
        };
        // Memory can pass its peak through the cache in front of it, and no other unit can.
        for (_, share) in verdict.units.range_mut(Limiter::Valu..) {
            *share = share.min(1.0);
        }
        let has_all_traffic = reading.get(reads).and(reading.get("write_bytes")).is_some();
        let is_uncounted = |unit: &Limiter| {
            !verdict.units.contains_key(unit) || (*unit == Limiter::Memory && !has_all_traffic)
        };
        let uncounted: Vec<_> = Limiter::UNITS.into_iter().filter(is_uncounted).collect();
        verdict.judge(&uncounted, launch, gpu);
        verdict
    }

    /// A unit's share, on a scale on which all are saturated at [`SATURATED`].
    fn pressure(&self, unit: Limiter) -> f64 {
        let share = self.share(unit);
        match unit {
            Limiter::Memory => share * SATURATED / MEMORY_SATURATED,
            // It is also busy while it waits for memory.
            Limiter::Address if self.pressure(Limiter::Memory) >= BUSY => 0.0,
            _ => share,
        }
    }

    fn judge(&mut self, uncounted: &[Limiter], launch: &Launch, gpu: &Gpu) {
        let lacks = |unit| uncounted.contains(&unit);
        let by_pressure =
            |a: &&Limiter, b: &&Limiter| self.pressure(**a).total_cmp(&self.pressure(**b));
        let Some(&busiest) = self.units.keys().max_by(by_pressure) else {
            return;
        };
        let (share, pressure) = (self.share(busiest), self.pressure(busiest));
        let needs_the_others;
        if pressure >= BUSY && (share >= BUSY || !lacks(Limiter::Valu)) {
            self.limiter = busiest;
            needs_the_others = pressure < SATURATED
                || (busiest == Limiter::Address
                    && (lacks(Limiter::Memory) || lacks(Limiter::Valu)));
            if pressure < SATURATED {
                self.doubts
                    .push("no unit is saturated, so latency has a part too".into());
            }
        } else if self.units.contains_key(&Limiter::Memory) && launch.filled_share(gpu) <= 0.5 {
            // Units that have no wave cannot be busy, counted or not.
            (self.limiter, needs_the_others) = (Limiter::Grid, false);
        } else if self.units.contains_key(&Limiter::Memory) && !lacks(Limiter::Valu) {
            let is_full = launch.filled_share(gpu) >= 1.0;
            self.limiter = if is_full {
                Limiter::Latency
            } else {
                Limiter::Grid
            };
            needs_the_others = true;
        } else {
            return;
        }
        if needs_the_others && !uncounted.is_empty() {
            self.doubts
                .push(format!("the counters do not cover {}", list(uncounted)));
        }
    }

    fn why_unknown(&self, reading: &Reading, gpu: &Gpu) -> String {
        if !reading.has_counters {
            "it has no counters".into()
        } else if gpu.architecture.is_none() {
            "the input does not name its GPU, which --arch does".into()
        } else if reading.ns.is_none() {
            "the input has no times".into()
        } else if gpu.peak_bytes_per_second.is_none() {
            "the peak of this GPU's memory is not known".into()
        } else if self.units.is_empty() {
            "its counters cover no unit".into()
        } else {
            let counted: Vec<_> = self.units.keys().copied().collect();
            format!(
                "its counters cover only {}, below {} of the peak",
                list(&counted),
                percent(BUSY)
            )
        }
    }

    /// 0 if it is not known.
    pub fn share(&self, unit: Limiter) -> f64 {
        self.units.get(&unit).copied().unwrap_or(0.0)
    }

    /// The share of the time that could go, if only `relieved` had less to do: no more than
    /// leaves another unit always busy.
    pub fn room_beside(&self, relieved: &[Limiter]) -> f64 {
        let others = Limiter::UNITS.into_iter();
        let others = others.filter(|unit| *unit != Limiter::Address && !relieved.contains(unit));
        1.0 - others
            .map(|unit| self.share(unit))
            .fold(0.0, f64::max)
            .min(1.0)
    }

    pub fn is_bound_by_a_unit(&self) -> bool {
        Limiter::UNITS.contains(&self.limiter)
    }

    /// Such as `bound by memory, at 90% of the peak bandwidth`.
    pub fn headline(&self) -> String {
        let (phrase, share) = (self.limiter.phrase(), percent(self.share(self.limiter)));
        match self.limiter {
            Limiter::Unknown => "no verdict".into(),
            Limiter::Memory => format!("bound by memory, at {share} of the peak bandwidth"),
            Limiter::Latency | Limiter::Grid => {
                format!("bound by {phrase}, with no unit near its peak")
            }
            _ => format!("bound by {phrase}, busy for {share} of the time"),
        }
    }
}

fn list(units: &[Limiter]) -> String {
    let phrases: Vec<_> = units.iter().map(|unit| unit.phrase()).collect();
    match phrases.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => phrases.concat(),
    }
}
