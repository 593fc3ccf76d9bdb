//! Traces from real GPUs. What must not be found matters as much: tuned libraries, RCCL's scratch
//! and small grids, the gaps of counter runs.

use super::{Kind::*, assert_says, findings, kinds};
use crate::script::{read_shared, stats};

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
        let Some(processes) = read_shared(&format!("data/{path}")) else {
            return;
        };
        assert_eq!(kinds(&findings(&processes)), expected, "{path}");
    }
}

#[test]
fn pytorch_training_waits_for_its_collectives_and_has_short_names() {
    let Some(processes) = read_shared("data/rocprofv3/tracelens") else {
        return;
    };
    let stats = stats(&processes);
    assert_eq!(kinds(&stats.findings), [StartUp, Communication, Idle]);
    assert!(
        stats.findings[1].saving_ns < 2_500_000_000,
        "the steady state is no longer"
    );
    assert_says(&stats.findings[2], "of the steady state");

    assert_eq!(stats.kernels.len(), 80);
    for name in stats.kernels.iter().map(|kernel| &kernel.short_name) {
        assert!(name.chars().count() <= 90 && !name.contains(" #"), "{name}");
    }
}

/// The lesson of this course is that the kernel along z reads its input seven times.
#[test]
fn the_stencil_that_reads_too_much_is_bound_by_memory() {
    let Some(processes) = read_shared("data/v1-results/amd-training/stencil") else {
        return;
    };
    let found = findings(&processes);
    assert_eq!(found[0].kind, Bandwidth);
    assert_says(&found[0], "compute_fd_z_kernel is bound by memory, at 72%");
    assert_says(&found[0], "reads 3.6 GiB and writes 511.4 MiB");
}
