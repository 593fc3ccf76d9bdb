//! Our formulas against what rocprof-compute 3.3.0 gives for recordings of real GPUs.

use std::collections::{BTreeMap, BTreeSet};

use hsaprof_model::{Recording, kernel_display_name};

use crate::explain::peaks::Gpu;
use crate::explain::reading::{plain_name, quantities};
use crate::script::read_shared;
use crate::support::shared;

/// AMD's metric, the quantities whose sum it is, and its factor. With `None`, it is per nanosecond.
const METRICS: [(&str, &str, Option<f64>); 30] = [
    ("VALU Utilization", "valu_busy", Some(100.0)),
    ("SALU Utilization", "salu_busy", Some(100.0)),
    ("MFMA Utilization", "mfma_busy", Some(100.0)),
    ("VMEM Utilization", "vmem_busy", Some(100.0)),
    ("LDS Utilization", "lds_busy", Some(100.0)),
    ("Address Processing Unit Busy", "address_busy", Some(100.0)),
    ("VALU Active Threads", "active_lane_share", Some(64.0)),
    ("IPC", "instructions_per_cycle", Some(1.0)),
    ("L2 Cache Hit Rate", "l2_hit_rate", Some(100.0)),
    ("L1I Hit Rate", "instruction_cache_hit_rate", Some(100.0)),
    ("Wave Cycles", "wave_cycles", Some(1.0)),
    ("Dependency Wait Cycles", "dependency_cycles", Some(1.0)),
    ("Issue Wait Cycles", "issue_cycles", Some(1.0)),
    ("Active Cycles", "active_cycles", Some(1.0)),
    ("Insufficient SIMD VGPRs", "blocked_by_vgprs", Some(100.0)),
    ("Insufficient CU LDS", "blocked_by_lds", Some(100.0)),
    (
        "LDS Bank Conflicts/Access",
        "lds_conflicts_per_access",
        Some(1.0),
    ),
    ("L2-Fabric Read Latency", "read_latency_cycles", Some(1.0)),
    ("Wavefront Occupancy", "waves", Some(1.0)),
    ("Theoretical LDS Bandwidth", "lds_bytes", None),
    ("L2 Cache BW", "l2_bytes", None),
    ("L2-Fabric Read BW", "read_bytes", None),
    ("L2-Fabric Write BW", "write_bytes", None),
    ("VALU FLOPs", "valu_f16 valu_f32 valu_f64", None),
    ("VALU IOPs", "valu_int", None),
    ("MFMA FLOPs (F8)", "mfma_f8", None),
    ("MFMA FLOPs (BF16)", "mfma_bf16", None),
    ("MFMA FLOPs (F16)", "mfma_f16", None),
    ("MFMA FLOPs (F32)", "mfma_f32", None),
    ("MFMA FLOPs (F64)", "mfma_f64", None),
];

/// They do not measure what their names say, so hsaprof has nothing like them.
const LEFT_OUT: [&str; 3] = ["Coalescing", "vL1D Cache BW", "vL1D Cache Hit Rate"];

/// The mean over a kernel's dispatches, as AMD takes it. Without a clock, cycles have no cap.
fn mean(process: &Recording, kernel: &str, metric: &str, has_clock: bool) -> Option<f64> {
    let catalog = &process.catalog;
    let dispatches = process
        .dispatches()
        .filter(|dispatch| catalog.kernel_name(dispatch) == kernel);
    let value = |dispatch: &hsaprof_model::Dispatch| {
        let ns = dispatch.span.map(|span| span.duration_ns() as f64);
        if metric == "Kernel Time" {
            return ns;
        }
        let &(_, names, factor) = METRICS
            .iter()
            .find(|(name, ..)| *name == metric)
            .expect(metric);
        let mut gpu = Gpu::new(catalog.agent(dispatch.agent)?, None);
        gpu.clock_mhz = gpu.clock_mhz.filter(|_| has_clock);
        let counters = dispatch.counters.iter();
        let counters: Vec<_> = counters
            .map(|own| {
                (
                    plain_name(&catalog.counters[own.counter as usize].name),
                    own.value,
                )
            })
            .collect();
        let mut found = quantities(
            &counters
                .iter()
                .map(|(name, value)| (&**name, *value))
                .collect(),
            ns,
            &gpu,
        );
        let simds = 4.0 * gpu.compute_units? as f64;
        found.extend(
            found
                .get("waves_per_simd")
                .map(|waves| ("waves", waves * simds)),
        );
        let sum: Option<f64> = names.split(' ').map(|name| found.get(name)).sum();
        Some(sum? * factor.or(ns.map(f64::recip))?)
    };
    let values: Vec<_> = dispatches.filter_map(value).collect();
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

#[test]
fn we_agree_with_amd_except_where_we_mean_to_depart() {
    let Some(file) = shared("recordings/compute/expected.csv") else {
        return;
    };
    let text = std::fs::read_to_string(file).unwrap();
    let (mut workloads, mut agreements) = (BTreeMap::new(), 0);
    let (mut departures, mut capped) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeSet::new());
    for line in text.lines().skip(1) {
        let (workload, rest) = line.split_once(',').unwrap();
        let [value, _, metric, kernel] = rest.rsplitn(4, ',').collect::<Vec<_>>()[..] else {
            panic!("{line}");
        };
        if LEFT_OUT.contains(&metric) {
            continue;
        }
        let read = || {
            read_shared(&format!("recordings/compute/{workload}"))
                .unwrap()
                .remove(0)
        };
        let process = workloads.entry(workload).or_insert_with(read);
        let (kernel, theirs) = (
            kernel_display_name(kernel.trim_matches('"')),
            value.parse::<f64>().unwrap(),
        );
        // Times are rounded to whole nanoseconds here.
        let agrees = |has_clock| {
            let ours = mean(process, &kernel, metric, has_clock).expect(line);
            (ours - theirs).abs() <= 1e-4 * theirs + 1e-8
        };
        if !agrees(false) {
            departures.entry(metric).or_default().insert(workload);
        } else {
            agreements += 1;
            capped.extend((!agrees(true)).then_some(metric));
        }
    }
    assert!(agreements > 400, "{agreements}");
    // AMD counts each read of gfx950 as 64 bytes.
    assert_eq!(
        departures.remove("L2-Fabric Read BW"),
        Some(["gfx950-copy"].into())
    );
    // We take bytes from the requests of L1, and resident waves from the cycles of waves.
    assert_eq!(
        departures.into_keys().collect::<Vec<_>>(),
        ["L2 Cache BW", "Wavefront Occupancy"]
    );
    // Our shares leave out the cycles that counting adds to a short kernel.
    let shares = [
        "Address Processing Unit Busy",
        "LDS Utilization",
        "SALU Utilization",
        "VALU Utilization",
        "VMEM Utilization",
    ];
    assert_eq!(capped, shares.into());
}
