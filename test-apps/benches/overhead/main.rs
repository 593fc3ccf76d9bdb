//! What the profiler costs per dispatch, beside no tool and a tool that only forwards packets.
//! `docs/overhead.md` gives the method and the figures.
//!
//!     cargo bench -p hsaprof-test-apps --bench overhead -- [--runs N] [--rocm MAJOR]
//!         [--v1 LIBRARY TOOL] [--trace-lite LIBRARY] [--sdk CLIENT]… [--only times|instructions]
//!
//! `--v1` adds AMD's rocprofiler v1, built for the installed ROCm: the paths of its
//! `librocprofiler64.so.1` and its `librocprof-tool.so`. An aqlprofile library must lie beside them.
//! `--trace-lite` adds rocm-trace-lite's `librtl.so`, built for ROCm 6.3.
//! `--sdk` adds a library that has `rocprofiler_configure`, traces dispatches into a buffer and
//! discards them, and prints `sdk records: N` on stderr as it ends. Give it once for each build of rocprofiler-sdk.
//! `--only` measures one of ROCm 7's two headline tables.
//!
//! Counting on ROCm 7 needs `ci/rocm-root.sh 7 --install valgrind`, or another in `VALGRIND`.

#[allow(dead_code, unused_imports, unused_macros)]
#[path = "../../tests/end-to-end/harness/mod.rs"]
mod harness;
mod headline;
mod instructions;
mod stacks;
mod start_up;
mod timing;
mod tool;
mod tracing;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::OnceLock;

use harness::{Bed, Rocm, SUBMIT_LOOP};
use lexopt::prelude::*;
use timing::{Samples, Workload};
use tool::{Peer, Tool};

struct Options {
    runs: NonZeroUsize,
    v1: Option<Peer>,
    trace_lite: Option<PathBuf>,
    sdks: Vec<PathBuf>,
    table: Option<String>,
}

static OPTIONS: OnceLock<Options> = OnceLock::new();

fn main() -> anyhow::Result<()> {
    let (mut runs, mut v1, mut trace_lite) = (21.try_into()?, None, None);
    let mut only: Option<u32> = None;
    let (mut sdks, mut table) = (Vec::new(), None);
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("runs") => runs = parser.value()?.parse()?,
            Long("rocm") => only = Some(parser.value()?.parse()?),
            Long("v1") => {
                let library = std::fs::canonicalize(parser.value()?)?;
                let tool = std::fs::canonicalize(parser.value()?)?;
                v1 = Some(Peer { library, tool });
            }
            Long("trace-lite") => trace_lite = Some(std::fs::canonicalize(parser.value()?)?),
            Long("sdk") => sdks.push(std::fs::canonicalize(parser.value()?)?),
            Long("only") => {
                let name = parser.value()?.string()?;
                anyhow::ensure!(
                    ["times", "instructions"].contains(&&*name),
                    "no table {name}"
                );
                (table, only) = (Some(name), Some(7));
            }
            Long("bench") => {}
            other => return Err(other.unexpected().into()),
        }
    }
    OPTIONS.get_or_init(|| Options {
        runs,
        v1,
        trace_lite,
        sdks,
        table,
    });
    println!("Host costs over the simulated GPU. Times are medians of {runs} interleaved runs.");
    for (major, rocm) in [(7, Rocm::V7), (6, Rocm::V6_3), (5, Rocm::Installed)] {
        if only.is_none_or(|only| only == major) {
            Bed::test(rocm, measure);
        }
    }
    Ok(())
}

fn measure(bed: &Bed) {
    let options = OPTIONS.get().unwrap();
    let runs = options.runs.get();
    if bed.rocm == Rocm::V7 {
        let is_wanted = |name| options.table.as_ref().is_none_or(|table| table == name);
        if is_wanted("times") {
            let peers: Vec<_> = options
                .sdks
                .iter()
                .map(|client| Tool::Sdk(client))
                .collect();
            headline::measure(bed, &peers, runs);
        }
        if is_wanted("instructions") {
            headline::count_instructions(bed);
        }
        if options.table.is_some() {
            return;
        }
    }
    let ours = [Tool::None, Tool::Forward, Tool::Capture, Tool::Lines];
    let peer = match bed.rocm {
        Rocm::Installed => options.v1.as_ref().map(Tool::V1),
        Rocm::V6_3 => options.trace_lite.as_deref().map(Tool::TraceLite),
        Rocm::V7 => None,
    };
    let all: Vec<_> = ours.into_iter().chain(peer).collect();
    let (major, minor) = bed.rocm.release();

    // rocprofiler v1 is left out: it hangs as a HIP program exits.
    let domains = "hip-runtime,memory-copy,memory-allocation,scratch-memory,marker";
    let tools = [&ours[..], &[Tool::Traced("--runtime-trace", domains)]].concat();
    let hip = |nodes: Option<u64>| Workload {
        program: bed.hip_program("launch_loop", &[]),
        dispatches: 300_000,
        options: nodes.into_iter().collect(),
        is_gpu_awake: false,
    };
    let ratios = |costs: Vec<Samples>| {
        [2, 4].map(|tool| timing::ratio(&costs[tool], &costs[0], |cost| cost.wall_ns))
    };

    println!("\nROCm {major}.{minor}: HIP, 300000 empty launches and one wait");
    let [capture, traced] = ratios(timing::compare(bed, &hip(None), &tools, runs));
    at_most("wall time with a capture, over none", capture, 1.25);
    let limit = if major >= 7 { 1.25 } else { 1.5 };
    at_most("wall time under --runtime-trace, over none", traced, limit);

    if major >= 7 {
        println!("\nROCm {major}.{minor}: HIP, 300 launches of a graph of 1000 empty kernels");
        let [capture, traced] = ratios(timing::compare(bed, &hip(Some(1000)), &tools, runs));
        println!(
            "wall time over none: {capture:.2} with a capture, {traced:.2} under --runtime-trace"
        );
    }

    // The short run shows what first touches of memory and shutting down cost.
    let [short, long] = [20_000, 200_000].map(|dispatches| Workload {
        program: SUBMIT_LOOP.into(),
        dispatches,
        options: vec![100],
        is_gpu_awake: false,
    });
    for hsa in [&short, &long] {
        let count = hsa.dispatches;
        println!("\nROCm {major}.{minor}: HSA, {count} empty kernels and a wait every 100");
        let costs = timing::compare(bed, hsa, &all, runs);
        if let Some(peer) = peer {
            // Text against text, and a capture against a database.
            let like = if matches!(peer, Tool::V1(_)) { 3 } else { 2 };
            let ratio = timing::ratio(&costs[4], &costs[like], |cost| cost.cpu_ns);
            let what = format!("host CPU of {}, over {}", peer.name(), ours[like].name());
            verdict(&what, ratio, ratio >= 20.0, "at least 20");
        }
    }

    println!("\nROCm {major}.{minor}: a HIP program that launches one kernel");
    let ratio = start_up::compare(bed, runs);
    verdict("wall time under run", ratio, ratio < 1.1, "under 1.1");

    println!("\nROCm {major}.{minor}: instructions to reserve, write and ring one packet");
    if let Some(added) = instructions::compare(bed, &short) {
        at_most("instructions added to forwarding", added, 250.0);
    }

    println!("\nROCm {major}.{minor}: launches with their stacks");
    stacks::compare(bed, runs);

    println!("\nROCm {major}.{minor}: instructions that tracing adds");
    tracing::instructions(bed);
    println!("\nROCm {major}.{minor}: memory while tracing HIP calls");
    tracing::memory(bed);
}

fn at_most(what: &str, value: f64, limit: f64) {
    verdict(what, value, value <= limit, &format!("at most {limit}"));
}

fn verdict(what: &str, value: f64, is_met: bool, target: &str) {
    let verdict = if is_met { "met" } else { "MISSED" };
    println!("{what}: {value:.2} (target {target}: {verdict})");
}
