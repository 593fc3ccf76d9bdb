//! What `hsaprof explain` tells. The fields are the keys of its JSON.

use std::collections::BTreeMap;

use hsaprof_model::KernelCode;
use serde::Serialize;

use super::advice::{Advice, Subject};
use super::peaks::{Gpu, operation_types};
use super::samples::HotSpots;
use super::verdict::Limiter;
use crate::hardware::Limit;

#[derive(Debug, Default, Serialize)]
pub struct Explanations {
    pub simulated: bool,
    pub gpus: Vec<Gpu>,
    /// One for each kernel, launch shape and kind of GPU. Largest total first.
    pub kernels: Vec<Explanation>,
    pub warnings: Vec<String>,
}

/// Rates and shares are those of the counted calls.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Explanation {
    pub name: String,
    #[serde(skip)]
    pub short_name: String,
    /// An index into `gpus`.
    pub gpu: usize,
    /// In work-items.
    pub grid: Option<[u64; 3]>,
    pub workgroup: Option<[u32; 3]>,
    pub calls: u64,
    pub total_ns: u64,
    pub mean_ns: Option<u64>,
    pub counted_calls: u64,
    pub limiter: Limiter,
    pub certain: bool,
    /// The limiter in words.
    pub verdict: String,
    /// Why it is not certain.
    pub doubts: Vec<String>,
    /// Each unit's share of its peak.
    pub units: BTreeMap<Limiter, Option<f64>>,
    /// Between L2 and memory.
    pub read_bytes_per_second: Option<f64>,
    /// The least and the most, where the counters leave the sizes of reads open.
    pub read_bytes_per_second_range: Option<[f64; 2]>,
    pub write_bytes_per_second: Option<f64>,
    /// Between the L1 caches and L2.
    pub l2_bytes_per_second: Option<f64>,
    pub l2_hit_rate: Option<f64>,
    /// By type, such as `valu_f32`.
    pub flops_per_second: Option<BTreeMap<&'static str, f64>>,
    /// Of all types, for each byte to or from memory.
    pub flops_per_byte: Option<f64>,
    pub lds_conflicts_per_access: Option<f64>,
    pub occupancy: OccupancyReached,
    pub wave_cycles: Option<WaveCycles>,
    /// Every quantity of the formulas that is known, for one call.
    pub quantities: BTreeMap<&'static str, f64>,
    /// Largest gain first.
    pub findings: Vec<Advice>,
    pub code: Option<KernelCode>,
    /// Of all shapes of the kernel, and only with the first of them.
    pub samples: Option<HotSpots>,
}

/// In waves per SIMD.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct OccupancyReached {
    pub reached: Option<f64>,
    pub possible: Option<f64>,
    /// What the hardware holds.
    pub slots: Option<u32>,
    /// What keeps `possible` below `slots`.
    pub limit: Option<&'static str>,
}

/// Shares of the lifetime of a wave.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct WaveCycles {
    pub waiting_for_data: f64,
    pub waiting_to_issue: f64,
    pub active: f64,
}

impl Explanation {
    /// All but what says which launches it is about.
    pub(super) fn of(subject: &Subject) -> Self {
        let Subject {
            reading, verdict, ..
        } = subject;
        let flops = |per: &dyn Fn(&str) -> Option<f64>| {
            let types = operation_types().filter_map(|name| Some((name, per(name)?)));
            Some(types.collect::<BTreeMap<_, _>>()).filter(|types| !types.is_empty())
        };
        let all_flops = flops(&|name| reading.get(name)).map(|types| types.values().sum::<f64>());
        let range = reading
            .per_second("least_read_bytes")
            .zip(reading.per_second("most_read_bytes"));
        Self {
            limiter: verdict.limiter,
            certain: verdict.limiter != Limiter::Unknown && verdict.doubts.is_empty(),
            verdict: verdict.headline(),
            doubts: verdict.doubts.clone(),
            units: Limiter::UNITS
                .map(|unit| (unit, verdict.units.get(&unit).copied()))
                .into(),
            read_bytes_per_second: reading.per_second("read_bytes"),
            read_bytes_per_second_range: range.filter(|(least, most)| least < most).map(Into::into),
            write_bytes_per_second: reading.per_second("write_bytes"),
            l2_bytes_per_second: reading.per_second("l2_bytes"),
            l2_hit_rate: reading.get("l2_hit_rate"),
            flops_per_second: flops(&|name| reading.per_second(name)),
            flops_per_byte: all_flops
                .zip(
                    reading
                        .memory_bytes("read_bytes")
                        .filter(|&bytes| bytes > 0.0),
                )
                .map(|(flops, bytes)| flops / bytes),
            lds_conflicts_per_access: reading.get("lds_conflicts_per_access"),
            occupancy: OccupancyReached::of(subject),
            wave_cycles: WaveCycles::of(subject),
            quantities: reading.quantities.clone(),
            findings: subject.advice(),
            code: subject.code.cloned(),
            ..Self::default()
        }
    }
}

impl OccupancyReached {
    pub(super) fn of(subject: &Subject) -> Self {
        let possible = subject.launch.occupancy(subject.gpu);
        let slots = subject.gpu.hardware().map(|hardware| hardware.max_waves);
        let most = slots.map_or(f64::INFINITY, f64::from);
        Self {
            reached: subject
                .reading
                .get("waves_per_simd")
                .map(|waves| waves.min(most)),
            possible: possible.map(|occupancy| occupancy.waves_per_simd),
            slots,
            limit: possible.and_then(|occupancy| match occupancy.limit {
                Limit::None => None,
                Limit::Vgprs => Some("VGPRs"),
                Limit::Sgprs => Some("SGPRs"),
                Limit::Lds => Some("LDS"),
                Limit::WorkgroupSize => Some("the workgroup size"),
            }),
        }
    }
}

impl WaveCycles {
    /// The parts can come from different passes, so they are taken as shares of their sum.
    pub(super) fn of(Subject { reading, .. }: &Subject) -> Option<Self> {
        let (data, issue) = (
            reading.get("dependency_cycles")?,
            reading.get("issue_cycles")?,
        );
        let active = reading.get("active_cycles")?;
        let all = data + issue + active;
        (all > 0.0).then(|| Self {
            waiting_for_data: data / all,
            waiting_to_issue: issue / all,
            active: active / all,
        })
    }
}
