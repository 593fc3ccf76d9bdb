//! Counters and metrics over the dispatches of a kernel.

use serde::Serialize;

/// The values of one counter. All of them are finite.
#[derive(Clone, Copy, Debug, Default)]
pub struct CounterTally {
    pub count: u64,
    pub sum: f64,
    pub min: f64,
    pub max: f64,
}

impl CounterTally {
    pub fn one(value: f64) -> Self {
        Self {
            count: 1,
            sum: value,
            min: value,
            max: value,
        }
    }

    pub fn add(&mut self, more: Self) {
        *self = match self.count {
            0 => more,
            _ => Self {
                count: self.count + more.count,
                sum: self.sum + more.sum,
                min: self.min.min(more.min),
                max: self.max.max(more.max),
            },
        };
    }

    pub fn mean(self) -> f64 {
        // Rounding must not move the mean of equal values.
        (self.sum / self.count as f64).clamp(self.min, self.max)
    }

    /// The mean of all but the largest value, if that one is so far out that it doubles the mean.
    pub(crate) fn mean_without_outlier(self) -> Option<f64> {
        const LEAST_VALUES: u64 = 8;
        let rest = (self.sum - self.max) / (self.count.checked_sub(1)?) as f64;
        (self.count >= LEAST_VALUES && self.min > 0.0 && self.mean() > 2.0 * rest).then_some(rest)
    }
}

/// One counter or metric over the dispatches of one kernel.
#[derive(Clone, Debug, Serialize)]
pub struct CounterStats {
    pub name: String,
    /// `None` for a plain count, and where it is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<&'static str>,
    /// Those that have a value for it.
    pub dispatches: u64,
    pub mean: f64,
    pub min: f64,
    pub max: f64,
}

impl CounterStats {
    pub(crate) fn new(name: &str, tally: CounterTally) -> Self {
        Self {
            name: name.into(),
            unit: unit_of(name),
            dispatches: tally.count,
            mean: tally.mean(),
            min: tally.min,
            max: tally.max,
        }
    }
}

/// As AMD's definitions describe them.
fn unit_of(counter: &str) -> Option<&'static str> {
    match counter {
        "FETCH_SIZE" | "FetchSize" | "WRITE_SIZE" | "WriteSize" => Some("KiB"),
        "GRBM_COUNT" | "GRBM_GUI_ACTIVE" | "SQ_CYCLES" | "SQ_BUSY_CYCLES" => Some("cycles"),
        "GPUBusy" | "GPU_UTIL" | "VALUBusy" | "SALUBusy" | "VALUUtilization" | "MemUnitBusy"
        | "MemUnitStalled" | "WriteUnitStalled" | "ALUStalledByLDS" | "LDSBankConflict"
        | "L2CacheHit" | "OccupancyPercent" | "MfmaUtil" => Some("%"),
        _ => None,
    }
}

/// Whether every kernel that runs makes the counter more than 0.
pub(crate) fn is_never_zero(counter: &str) -> bool {
    matches!(counter, "GRBM_GUI_ACTIVE" | "GRBM_COUNT" | "SQ_WAVES")
}
