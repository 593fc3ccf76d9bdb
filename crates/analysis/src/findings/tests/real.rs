//! Traces from real GPUs. What must not be found matters as much: tuned libraries, RCCL's scratch
//! and small grids, the gaps of counter runs.

use hsaprof_trace::{Context, Trace, read};

use super::{Kind::*, assert_says, findings, kinds};
use crate::short_names::{full_name, short_names};
use crate::support::shared;

fn trace(path: &str) -> Option<Trace> {
    let path = shared(&format!("data/{path}"))?;
    Some(read::read(&[path], &Context::default()).unwrap())
}

#[test]
fn each_real_trace_has_these_findings_and_no_other() {
    let cases = [
        ("rocprofv3/hipkittens/fp6-instr", &[SmallGrid][..]),
        ("rocprofv3/hipkittens/sim_matmul", &[StartUp]),
        ("v1-raw/hipkittens/hipBlas", &[Idle]),
        ("v1-raw/roctracer-golden", &[Idle, CopyBound, SlowCopies]),
        ("v1-results/aiter", &[StartUp]),
        ("raw-and-derived", &[]),
        ("rocprofv3/hipkittens/attn-gqa", &[]),
        ("rocprofv3/hipkittens/gemm-256_64", &[]),
        ("rocprofv3/pawsey-course", &[]),
        ("rocprofv3/rdna4-verification", &[]),
        ("sqlite/rpd-amd-example", &[]),
        ("v1-results/ck-mi100", &[]),
        ("v1-results/spatter", &[]),
    ];
    for (path, expected) in cases {
        let Some(trace) = trace(path) else { return };
        assert_eq!(kinds(&findings(&trace.processes)), expected, "{path}");
    }
}

#[test]
fn pytorch_training_waits_for_its_collectives_and_has_short_names() {
    let Some(trace) = trace("rocprofv3/tracelens") else {
        return;
    };
    let found = findings(&trace.processes);
    assert_eq!(kinds(&found), [StartUp, Communication, Idle]);
    assert_says(&found[1], "1,310 collective kernels took 4.16 s");
    assert_says(&found[2], "may be start-up too");

    let process = &trace.processes[0];
    let names = process.dispatches.iter().map(|it| process.kernel_name(it));
    let names = std::collections::BTreeSet::from_iter(names);
    let short = short_names(&Vec::from_iter(names.into_iter().map(full_name)));
    assert_eq!(short.len(), 80);
    for name in short {
        assert!(name.chars().count() <= 90 && !name.contains(" #"), "{name}");
    }
}

/// The lesson of this course is that the kernel along z reads its input seven times.
#[test]
fn the_stencil_that_reads_too_much_is_bound_by_memory() {
    let Some(mut trace) = trace("v1-results/amd-training/stencil") else {
        return;
    };
    assert_eq!(kinds(&findings(&trace.processes)), []);
    // rocprof v1 has this only in a file beside the results.
    let agents = trace.processes.iter_mut().flat_map(|it| &mut it.agents);
    agents.for_each(|it| it.name = "gfx90a".into());
    let found = findings(&trace.processes);
    assert_eq!(found[0].kind, Bandwidth);
    assert_says(&found[0], "compute_fd_z_kernel is bound by memory, at 72%");
    assert_says(&found[0], "reads 3.6 GiB and writes 511.4 MiB");
}
