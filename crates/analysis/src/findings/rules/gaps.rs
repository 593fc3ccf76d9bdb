//! Time in which the GPU has nothing to do.

use super::{Profiles, WORTHWHILE};
use crate::findings::gpu::GpuProfile;
use crate::findings::idle::Idle;
use crate::findings::timeline::{LONG_GAP_NS, TINY_KERNEL_NS, Totals};
use crate::findings::{Finding, FindingKind};
use crate::words::{count, duration, number, percent, share};

const LEAST_IDLE_NS: u64 = 10_000_000;
const LEAST_START_UP_NS: u64 = 100_000_000;
const LEAST_IDLE_SHARE: f64 = 0.1;
const LEAST_LAUNCHES: u64 = 100;
const LEAST_REPEATS: u64 = 5;

pub(super) fn idle(run: &Profiles, gpu: &GpuProfile) -> Option<Finding> {
    let totals = gpu.timeline.as_ref()?;
    let (idle, steady_ns) = (&totals.idle, gpu.steady_ns());
    let idle_share = share(idle.gaps.ns, steady_ns);
    if idle.gaps.ns < LEAST_IDLE_NS || idle_share < LEAST_IDLE_SHARE {
        return None;
    }
    let whole = steady_time(gpu, totals);
    let state = if gpu.has_copies {
        "was idle"
    } else {
        "ran no kernel"
    };
    let otherwise = match idle.host.outside_calls_ns {
        Some(ns) if share(ns, idle.host.gaps.ns) >= 0.5 => {
            "The time goes to the host's own code. Profile that with a CPU profiler, or queue the \
             next GPU work before it so that the two overlap."
        }
        Some(_) => {
            "Queue more work before each of those calls, and synchronise only where the host needs \
             a result."
        }
        None => {
            "Record the run with --sys-trace to see what the host does in the gaps. Usual causes \
             are synchronising, loading data and allocating."
        }
    };
    let (place, part) = (run.place(gpu), percent(idle_share));
    let when = if gpu.warm_up.is_some() {
        "the steady state"
    } else {
        "the time"
    };
    let mut finding = Finding {
        title: format!("{place} {state} for {part} of {when}"),
        advice: advice(idle).unwrap_or(otherwise).into(),
        ..about_gaps(FindingKind::Idle, run, gpu, idle, &whole)?
    };
    let early = share(idle.within_first(totals.kernels / 10), idle.gaps.ns);
    if early >= 0.5 && gpu.warm_up.is_none() {
        finding.evidence[0] += &format!(
            " {} of that lies among the first tenth of the dispatches, and may be start-up too.",
            percent(early)
        );
    }
    Some(finding)
}

/// The time that shares are of, and why that is not the span of the GPU's work.
pub(super) fn steady_time(gpu: &GpuProfile, totals: &Totals) -> String {
    let (span_ns, steady) = (totals.window.duration_ns(), duration(totals.steady_ns()));
    let outside_ns = span_ns - totals.steady.duration_ns() + totals.late_start_up_ns;
    let parts = [
        (
            outside_ns,
            if gpu.warm_up.is_some() {
                "outside the steady state"
            } else {
                "of start-up"
            },
        ),
        (totals.paused_ns, "of pauses"),
        (
            totals.simulator_ns,
            "that the simulator took to start and interpret kernels",
        ),
    ];
    let parts = parts.iter().filter(|(ns, _)| *ns > 0);
    let parts: Vec<_> = parts
        .map(|(ns, what)| format!("{} {what}", duration(*ns)))
        .collect();
    if parts.is_empty() {
        format!("{steady} from the first kernel to the last")
    } else if gpu.warm_up.is_some() && totals.paused_ns + totals.simulator_ns == 0 {
        format!("{steady} of the steady state")
    } else {
        format!(
            "{steady} that remain of {} without {}",
            duration(span_ns),
            parts.join(" and ")
        )
    }
}

pub(super) fn start_up(run: &Profiles, gpu: &GpuProfile) -> Option<Finding> {
    let totals = gpu.timeline.as_ref()?;
    let (idle, span_ns) = (&totals.start_up, totals.window.duration_ns());
    let known_ns = span_ns.saturating_sub(totals.paused_ns + totals.simulator_ns);
    if idle.gaps.ns < LEAST_START_UP_NS || share(idle.gaps.ns, known_ns) < LEAST_IDLE_SHARE {
        return None;
    }
    let whole = format!("{} from the first kernel to the last", duration(span_ns));
    let when = match gpu.warm_up {
        Some(1..) => "during start-up and warm-up",
        Some(0) => "during start-up",
        None => "during start-up, before kernels ran for the first time",
    };
    let otherwise = "A long run pays this once, so leave it out of benchmarks. If it matters, look \
        for code that is compiled, tuned or loaded on first use and cache it, and for input that \
        is prepared while the GPU waits.";
    let (place, time) = (run.place(gpu), duration(idle.gaps.ns));
    Some(Finding {
        title: format!("{place} waited {time} {when}"),
        advice: advice(idle).unwrap_or(otherwise).into(),
        ..about_gaps(FindingKind::StartUp, run, gpu, idle, &whole)?
    })
}

fn about_gaps(
    kind: FindingKind,
    run: &Profiles,
    gpu: &GpuProfile,
    idle: &Idle,
    whole: &str,
) -> Option<Finding> {
    let (all, (longest, place)) = (idle.gaps, idle.longest?);
    let mut evidence = vec![
        format!(
            "{} of over {} us took {} of the {whole}.",
            count(all.count, "gap"),
            LONG_GAP_NS / 1000,
            duration(all.ns),
        ),
        format!(
            "The longest took {}, {}.",
            duration(longest.duration_ns()),
            run.names.between(place)
        ),
    ];
    let repeated = idle
        .places
        .iter()
        .filter(|(_, gaps)| gaps.count >= LEAST_REPEATS);
    if let Some((&place, gaps)) = repeated.max_by_key(|(_, gaps)| gaps.ns)
        && share(gaps.ns, all.ns) >= WORTHWHILE
    {
        let (gaps, time) = (number(gaps.count), duration(gaps.ns));
        evidence.push(format!(
            "{gaps} gaps, {time} in all, lie {}.",
            run.names.between(place)
        ));
    }
    evidence.splice(1..1, causes(idle));
    if !gpu.has_copies {
        evidence.push("The trace has no copies, so some of it may be copying.".into());
    }
    let before = idle.lines_before.describe(run.lines);
    let start = before.map_or("The gaps end with a launch from".into(), |lines| {
        format!("The gaps follow a launch from {lines}, and end with one from")
    });
    Some(
        Finding {
            assumption: "if every one of those gaps closed.".into(),
            evidence,
            example_ns: Some([longest.start_ns, longest.end_ns]),
            ..Finding::new(kind, gpu, all.ns)
        }
        .naming(run, &start, &idle.lines_after),
    )
}

fn causes(idle: &Idle) -> Vec<String> {
    let (of_idle, known) = (|ns| share(ns, idle.gaps.ns), idle.host.gaps);
    let mut lines = Vec::new();
    let calls = idle
        .host
        .calls
        .iter()
        .map(|(name, ns)| format!("{} in {name}", duration(*ns)));
    let outside = idle
        .host
        .outside_calls_ns
        .filter(|&ns| share(ns, known.ns) >= 0.05);
    let outside = outside.map(|ns| format!("{} outside the traced calls", duration(ns)));
    let parts = calls.chain(outside).collect::<Vec<_>>().join(", ");
    if !parts.is_empty() {
        lines.push(if known.count < idle.gaps.count {
            format!(
                "Of the {} longest gaps, {} in all, the host spent {parts}.",
                number(known.count),
                duration(known.ns)
            )
        } else {
            format!("In the gaps the host spent {parts}.")
        });
    }
    if let Some((name, ns)) = &idle.host.range {
        let part = percent(share(*ns, known.ns));
        lines.push(format!("{part} of it falls in the range \"{name}\"."));
    }
    let parts = [
        (
            idle.unsubmitted_ns,
            "before the host submitted the next kernel",
        ),
        (idle.submitted_ns, "with the next kernel already submitted"),
    ];
    for (ns, when) in parts.into_iter().filter(|&(ns, _)| of_idle(ns) >= 0.25) {
        lines.push(format!("{} of it passed {when}.", percent(of_idle(ns))));
    }
    lines
}

/// If most of the time has one known cause.
fn advice(idle: &Idle) -> Option<&'static str> {
    let in_calls = |words: &[&str]| {
        let calls = idle.host.calls.iter();
        // A function's name may be followed by its line.
        let is_meant = |function: &str| words.iter().any(|word| function.contains(word));
        let calls = calls.filter(|(name, _)| name.split(' ').take(1).any(is_meant));
        share(calls.map(|(_, ns)| ns).sum(), idle.host.gaps.ns) >= 0.5
    };
    // What the host did in the meantime holds up no kernel that it had submitted.
    if share(idle.submitted_ns, idle.gaps.ns) >= 0.5 {
        Some(
            "The kernels were queued, so look at what they wait for: an event of another stream, a \
             copy, or another process on this GPU.",
        )
    } else if in_calls(&["Malloc", "Free", "_allocate", "_free"]) {
        Some("Allocate once and reuse the buffers, or take them from a pool with hipMallocAsync.")
    } else {
        in_calls(&["Memcpy"]).then_some(
            "Copy from pinned memory (hipHostMalloc) with hipMemcpyAsync, so that the host neither \
             stages the data nor waits.",
        )
    }
}

pub(super) fn launch_bound(run: &Profiles, gpu: &GpuProfile) -> Option<Finding> {
    let totals = gpu.timeline.as_ref()?;
    let (all, longest) = (totals.in_stretches, totals.longest_stretch);
    if all.kernels.count < LEAST_LAUNCHES || share(all.gaps_ns, gpu.steady_ns()) < WORTHWHILE {
        return None;
    }
    let mut evidence = vec![format!(
        "In {}, {} kernels of {} on average ran {} apart.",
        count(totals.stretches, "stretch"),
        number(all.kernels.count),
        duration(all.kernels.mean_ns()),
        duration(all.gaps_ns / (all.kernels.count - totals.stretches)),
    )];
    let tiny = gpu
        .kernels
        .iter()
        .filter(|(_, calls)| calls.mean_ns() < TINY_KERNEL_NS);
    if let Some((&kernel, calls)) = tiny.max_by_key(|&(&kernel, calls)| (calls.count, kernel)) {
        let (name, calls) = (run.names.short(kernel), count(calls.count, "call"));
        evidence.push(format!("The most frequent tiny kernel is {name}: {calls}."));
    }
    evidence.push(String::from(if gpu.agent.is_simulated() {
        "These gaps include the time that the simulator takes to interpret each kernel."
    } else {
        "Profiling adds to the cost of a launch, so the gaps are shorter without it."
    }));
    Some(
        Finding {
            title: format!("{} waits between tiny kernels", run.place(gpu)),
            assumption: "if those kernels ran back to back.".into(),
            evidence,
            advice:
                "Fuse the kernels or give each more work, or replay the sequence as a HIP graph. \
                 Do not synchronise between them."
                    .into(),
            example_ns: Some([longest.span.start_ns, longest.span.end_ns]),
            ..Finding::new(FindingKind::LaunchBound, gpu, all.gaps_ns)
        }
        .naming(run, "Tiny kernels are launched from", &gpu.tiny_lines),
    )
}
