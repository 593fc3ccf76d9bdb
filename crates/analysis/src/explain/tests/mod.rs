//! Each verdict and each piece of advice on made-up counters, and on near ones that lack it.

mod amd;
mod real;

use hsaprof_model::Span;

use super::{Explanation, Explanations, Limiter};
use crate::FindingKind::{self, *};
use crate::script::*;

/// Those of all 110 CUs of the scripted GPU in 1 ms.
const CU_CYCLES: f64 = 110.0 * 1.7e6;

fn kinds(kernel: &Explanation) -> Vec<FindingKind> {
    kernel.findings.iter().map(|advice| advice.kind).collect()
}

/// The counters of 1 ms in which memory, VALU, MFMA, LDS and the address units are this busy.
fn busy([memory, valu, mfma, lds, address]: [f64; 5]) -> Vec<(&'static str, f64)> {
    vec![
        ("TCC_EA_RDREQ_sum", memory * 1638e6 / 64.0),
        ("TCC_EA_WRREQ_sum", 0.0),
        ("TCC_EA_WRREQ_64B_sum", 0.0),
        ("SQ_ACTIVE_INST_VALU", valu * CU_CYCLES),
        ("SQ_VALU_MFMA_BUSY_CYCLES", 4.0 * mfma * CU_CYCLES),
        ("SQ_LDS_IDX_ACTIVE", lds * CU_CYCLES),
        ("TA_TA_BUSY_sum", address * CU_CYCLES),
    ]
}

fn first(run: &Script) -> Explanation {
    Explanations::new(&run.stats(), None).kernels.remove(0)
}

fn explained(launch: ScriptedKernel, shares: [f64; 5], more: &[(&str, f64)]) -> Explanation {
    first(&script(|run| {
        _ = run.run(launch).count(&busy(shares)).count(more)
    }))
}

fn solve(shares: [f64; 5], more: &[(&str, f64)]) -> Explanation {
    explained(kernel("solve", MS), shares, more)
}

fn with_workgroups(workgroups: u64) -> ScriptedKernel {
    ScriptedKernel {
        workgroups,
        ..kernel("solve", MS)
    }
}

#[test]
fn the_busiest_unit_limits_and_with_none_busy_it_is_latency_or_the_grid() {
    for (shares, limiter, certain) in [
        ([0.75, 0.3, 0.0, 0.1, 0.95], Limiter::Memory, true),
        ([0.55, 0.3, 0.0, 0.1, 0.95], Limiter::Memory, false),
        ([0.2, 0.3, 0.0, 0.1, 0.95], Limiter::Address, true),
        ([0.5, 0.9, 0.0, 0.1, 0.5], Limiter::Valu, true),
        ([0.2, 0.7, 0.0, 0.1, 0.5], Limiter::Valu, false),
        ([0.2, 0.3, 0.85, 0.6, 0.2], Limiter::Mfma, true),
        ([0.2, 0.3, 0.4, 0.9, 0.2], Limiter::Lds, true),
        ([0.3, 0.5, 0.0, 0.1, 0.5], Limiter::Latency, true),
        ([0.3, 2.0, 0.0, 0.1, 0.5], Limiter::Unknown, false),
    ] {
        let found = solve(shares, &[]);
        assert_eq!(
            (found.limiter, found.certain),
            (limiter, certain),
            "{shares:?}"
        );
    }
    let few = explained(with_workgroups(80), [0.1; 5], &[]);
    assert_eq!((few.limiter, kinds(&few)), (Limiter::Grid, vec![SmallGrid]));
}

#[test]
fn totals_are_divided_by_totals() {
    let run = script(|run| {
        run.run(kernel("solve", MS)).count(&[
            ("TCC_HIT_sum", 1.0),
            ("TCC_MISS_sum", 0.0),
            ("FETCH_SIZE", 0.0),
        ]);
        run.run(kernel("solve", 3 * MS)).count(&[
            ("TCC_HIT_sum", 0.0),
            ("TCC_MISS_sum", 9.0),
            ("FETCH_SIZE", 4.0),
        ]);
    });
    let found = first(&run);
    assert_eq!(
        (found.l2_hit_rate, found.read_bytes_per_second),
        (Some(0.1), Some(1_024_000.0))
    );
}

#[test]
fn a_verdict_is_uncertain_if_the_counted_calls_are_untypical_or_were_not_alone() {
    let run = |uncounted_ns, queue_id, start_ns| {
        let mut run = script(|run| {
            run.run(kernel("solve", MS))
                .count(&busy([0.9, 0.0, 0.0, 0.0, 0.0]));
            run.run(kernel("solve", uncounted_ns));
        });
        run.process.catalog.process.run_id = "ours".into();
        run.last().queue_id = queue_id;
        run.last().span = Some(Span::new(start_ns, start_ns + uncounted_ns));
        first(&run).doubts.concat()
    };
    assert_eq!(run(MS, 1, 2 * MS), "");
    assert_eq!(
        run(MS, 1, 2 * MS - 100 * US),
        "another kernel ran while it was counted"
    );
    assert_eq!(
        run(9 * MS, 0, 2 * MS),
        "the counted calls took 1.00 ms each, and all calls 5.00 ms"
    );
}

#[test]
fn conflicts_and_divergence_gain_no_more_than_other_units_allow() {
    let gain = |kernel: Explanation, kind| {
        let advice = kernel.findings.iter().find(|advice| advice.kind == kind)?;
        Some((100.0 * advice.gain?).round())
    };
    let conflicts = |share: f64, memory| {
        let found = solve(
            [memory, 0.1, 0.0, 0.9, 0.1],
            &[("SQ_LDS_BANK_CONFLICT", share * CU_CYCLES)],
        );
        gain(found, BankConflicts)
    };
    assert_eq!(
        [
            conflicts(0.6, 0.1),
            conflicts(0.6, 0.5),
            conflicts(0.02, 0.1)
        ],
        [Some(60.0), Some(50.0), None]
    );
    let divergence = |lanes: f64, size| {
        let launch = ScriptedKernel {
            size,
            ..kernel("solve", MS)
        };
        let counters = [("SQ_THREAD_CYCLES_VALU", 0.9 * lanes * CU_CYCLES)];
        gain(
            explained(launch, [0.1, 0.9, 0.0, 0.0, 0.1], &counters),
            Divergence,
        )
    };
    assert_eq!(
        [
            divergence(16.0, 256),
            divergence(60.0, 256),
            divergence(16.0, 16)
        ],
        [Some(75.0), None, None]
    );
}

#[test]
fn a_last_round_that_is_nearly_empty_is_a_finding() {
    let kinds_with =
        |workgroups, shares| kinds(&explained(with_workgroups(workgroups), shares, &[]));
    let (computing, waiting) = ([0.1, 0.62, 0.0, 0.0, 0.1], [0.1; 5]);
    assert_eq!(kinds_with(120, computing), [LastRound, BusyUnit]);
    assert_eq!(kinds_with(220, computing), [BusyUnit]);
    // A CU holds eight of these workgroups, which only a kernel that waits needs.
    assert_eq!(kinds_with(900, waiting), [LastRound, Latency]);
    assert_eq!(kinds_with(900, computing), [BusyUnit]);
}

#[test]
fn a_collective_gets_no_verdict() {
    let found = explained(kernel("ncclDevKernel_Generic", MS), [0.1; 5], &[]);
    assert_eq!((found.limiter, kinds(&found)), (Limiter::Unknown, vec![]));
}
