//! From the counters of a launch to the quantities of `formulas.txt`, unless they are impossible.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use hsaprof_metrics::Arithmetic;
use rustc_hash::{FxHashMap, FxHashSet};

use super::data_rows;
use super::peaks::Gpu;
use crate::words::{decimal, percent};

/// Passes are separate runs, so a part may pass its whole by this factor.
const DISAGREEMENT: f64 = 1.5;
/// What the cache in front of memory can add: an MI300X's has 3.2 times the bandwidth.
const MEMORY_CACHE_GAIN: f64 = 3.5;
/// Counts below this may be those of the counting itself.
const NOISE: f64 = 1000.0;

const NEVER_ZERO: [&str; 5] = [
    "SQ_WAVES",
    "Wavefronts",
    "SQ_WAVE_CYCLES",
    "GRBM_GUI_ACTIVE",
    "GRBM_COUNT",
];
/// No program makes these 0 in all of its kernels, but a Radeon can.
pub(super) const NEVER_ALL_ZERO: [&str; 4] =
    ["FETCH_SIZE", "GL2C_EA_RDREQ", "GL2C_MISS", "SQ_INSTS_VALU"];
const PARTS: [(&str, &str); 7] = [
    ("TCC_EA_WRREQ_64B", "TCC_EA_WRREQ"),
    ("TCC_EA_RDREQ_32B", "TCC_EA_RDREQ"),
    ("TCC_EA_RDREQ_128B", "TCC_EA_RDREQ"),
    ("TCC_BUBBLE", "TCC_EA_RDREQ"),
    ("SQ_WAIT_ANY", "SQ_WAVE_CYCLES"),
    ("SQ_LDS_BANK_CONFLICT", "SQ_LDS_IDX_ACTIVE"),
    ("SQC_LDS_BANK_CONFLICT", "SQC_LDS_IDX_ACTIVE"),
];

struct Formula {
    quantity: &'static str,
    architectures: &'static str,
    arithmetic: Arithmetic,
}

static FORMULAS: LazyLock<Vec<Formula>> = LazyLock::new(|| {
    let formula = |[quantity, architectures, text]: [&'static str; 3]| Formula {
        quantity,
        architectures,
        arithmetic: Arithmetic::parse(text).expect("the tests parse every formula"),
    };
    data_rows(include_str!("formulas.txt"))
        .map(formula)
        .collect()
});

/// The one spelling that formulas have for a counter.
pub(super) fn plain_name(counter: &str) -> String {
    match counter {
        "FetchSize" => "FETCH_SIZE".into(),
        "WriteSize" => "WRITE_SIZE".into(),
        _ => counter
            .trim_end_matches("_sum")
            .replace("TCC_EA0_", "TCC_EA_"),
    }
}

/// The mean of each counter for a launch, by its [`plain_name`].
pub(super) type Means<'a> = FxHashMap<&'a str, f64>;

/// What counters say of an average launch.
#[derive(Clone, Default)]
pub(super) struct Reading {
    pub quantities: BTreeMap<&'static str, f64>,
    /// The duration of the counted launches, or else of their like.
    pub ns: Option<f64>,
    pub has_counters: bool,
    /// Why counters cannot be right. Those are left out.
    pub impossibility: Option<String>,
}

impl Reading {
    /// `dead` are counters that read 0 in every kernel of the GPU.
    pub fn new(mut means: Means, ns: Option<f64>, gpu: &Gpu, dead: &FxHashSet<&str>) -> Self {
        let mut reading = Self {
            ns,
            has_counters: !means.is_empty(),
            ..Self::default()
        };
        if means.is_empty() {
            return reading;
        }
        if let Some(counter) = NEVER_ALL_ZERO.iter().find(|&name| dead.contains(name)) {
            reading.impossibility = Some(format!("{counter} is 0 in every kernel"));
            means.retain(|name, _| !dead.contains(name));
        }
        reading.quantities = quantities(&means, ns, gpu);
        if let Some(cause) = impossible_counts(&means).or_else(|| reading.impossible_shares(gpu)) {
            reading.impossibility = Some(cause);
            reading.quantities.clear();
        }
        reading
    }

    pub fn get(&self, quantity: &str) -> Option<f64> {
        self.quantities.get(quantity).copied()
    }

    pub fn per_second(&self, quantity: &str) -> Option<f64> {
        Some(self.get(quantity)? / self.ns? * 1e9)
    }

    /// Both ways, or the one that is known. `reads` is the quantity to take for those.
    pub fn memory_bytes(&self, reads: &str) -> Option<f64> {
        self.get(reads)
            .into_iter()
            .chain(self.get("write_bytes"))
            .reduce(|a, b| a + b)
    }

    pub fn memory_share(&self, reads: &str, gpu: &Gpu) -> Option<f64> {
        Some(self.memory_bytes(reads)? / self.ns? * 1e9 / gpu.peak_bytes_per_second?)
    }

    fn impossible_shares(&self, gpu: &Gpu) -> Option<String> {
        // A partition can draw on the memory of its idle neighbours.
        let most = if gpu.has_memory_cache() {
            MEMORY_CACHE_GAIN / gpu.part
        } else {
            DISAGREEMENT
        };
        if let Some(share) = self
            .memory_share("least_read_bytes", gpu)
            .filter(|&s| s > most)
        {
            return Some(format!(
                "the traffic is {} of the memory's peak",
                percent(share)
            ));
        }
        // A short kernel's counts include those of its launch, which its duration does not.
        let is_long = self.ns.is_none_or(|ns| ns >= super::SHORT_NS as f64);
        let is_too_busy =
            |(name, share): &(&&str, &f64)| name.ends_with("_busy") && **share > DISAGREEMENT;
        let (name, &share) = self
            .quantities
            .iter()
            .find(is_too_busy)
            .filter(|_| is_long)?;
        Some(format!("{name} is {}", percent(share)))
    }
}

fn impossible_counts(means: &Means) -> Option<String> {
    if let Some(name) = NEVER_ZERO
        .iter()
        .find(|&name| means.get(name) == Some(&0.0))
    {
        return Some(format!("{name} is 0"));
    }
    let negative = means
        .iter()
        .filter(|(name, mean)| **mean < 0.0 && is_input(name));
    if let Some(name) = negative.map(|(name, _)| name).min() {
        return Some(format!("{name} is below 0"));
    }
    PARTS.iter().find_map(|&(part, whole)| {
        let (some, all) = (*means.get(part)?, *means.get(whole)?);
        (some > DISAGREEMENT * all + NOISE).then(|| {
            format!(
                "{part} is {}, but is a part of {whole}, which is {}",
                decimal(some),
                decimal(all)
            )
        })
    })
}

fn is_input(counter: &str) -> bool {
    FORMULAS
        .iter()
        .any(|formula| formula.arithmetic.names().any(|name| name == counter))
}

pub(super) fn quantities(means: &Means, ns: Option<f64>, gpu: &Gpu) -> BTreeMap<&'static str, f64> {
    // GRBM_GUI_ACTIVE also has the cycles that starting and reading the counters took.
    let counted = means
        .get("GRBM_GUI_ACTIVE")
        .map(|sum| sum / gpu.xccs as f64);
    let most = ns.zip(gpu.clock_mhz).map(|(ns, mhz)| ns * mhz as f64 / 1e3);
    let cycles = counted.into_iter().chain(most).reduce(f64::min);
    let mut found = BTreeMap::new();
    for formula in FORMULAS.iter() {
        let is_for_gpu = formula.architectures.is_empty()
            || formula.architectures.split(' ').any(|start| gpu.is(start));
        if !is_for_gpu || found.contains_key(formula.quantity) {
            continue;
        }
        let value = formula.arithmetic.evaluate(|name| match name {
            "CYCLES" => cycles,
            "CUS" => gpu.compute_units.map(|units| units as f64),
            _ => means.get(name).or(found.get(name)).copied(),
        });
        found.extend(value.map(|value: f64| (formula.quantity, value.max(0.0))));
    }
    // gfx908 cannot count the cycles of its matrix units, only whether they were used.
    if gpu.is("gfx906") || means.get("SQ_INSTS_MFMA") == Some(&0.0) {
        found.entry("mfma_busy").or_insert(0.0);
    }
    found
}
