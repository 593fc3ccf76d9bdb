//! Time in which the GPU has nothing to do.

use super::{Run, WORTHWHILE};
use crate::findings::gpu::Gpu;
use crate::findings::idle::Idle;
use crate::findings::timeline::{LONG_GAP_NS, TINY_KERNEL_NS};
use crate::findings::words::{count, duration, number, percent, share};
use crate::findings::{Finding, Kind};

const LEAST_IDLE_NS: u64 = 10_000_000;
const LEAST_START_UP_NS: u64 = 100_000_000;
const LEAST_IDLE_SHARE: f64 = 0.1;
const LEAST_LAUNCHES: u64 = 100;
const LEAST_REPEATS: u64 = 5;

pub(super) fn idle(run: &Run, gpu: &Gpu) -> Option<Finding> {
    let totals = gpu.timeline.as_ref()?;
    let (idle, steady_ns) = (&totals.idle, gpu.steady_ns());
    let idle_share = share(idle.gaps.ns, steady_ns);
    if idle.gaps.ns < LEAST_IDLE_NS || idle_share < LEAST_IDLE_SHARE {
        return None;
    }
    let whole = match totals.start_up.gaps.count {
        0 => format!("{} from the first kernel to the last", duration(steady_ns)),
        _ => format!("{} that remain without start-up", duration(steady_ns)),
    };
    let state = match gpu.copies.all.count {
        0 => "ran no kernel",
        _ => "was idle",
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
    let mut finding = Finding {
        title: format!("{place} {state} for {part} of the time"),
        advice: advice(idle).unwrap_or(otherwise).into(),
        ..about_gaps(Kind::Idle, run, gpu, idle, &whole)?
    };
    let early = share(idle.within_first(totals.kernels / 10), idle.gaps.ns);
    if early >= 0.5 {
        finding.evidence[0] += &format!(
            " {} of that lies among the first tenth of the dispatches, and may be start-up too.",
            percent(early)
        );
    }
    Some(finding)
}

pub(super) fn start_up(run: &Run, gpu: &Gpu) -> Option<Finding> {
    let (idle, elapsed_ns) = (&gpu.timeline.as_ref()?.start_up, gpu.elapsed_ns());
    if idle.gaps.ns < LEAST_START_UP_NS || share(idle.gaps.ns, elapsed_ns) < LEAST_IDLE_SHARE {
        return None;
    }
    let whole = format!("{} from the first kernel to the last", duration(elapsed_ns));
    let otherwise = "A long run pays this once, so leave it out of benchmarks. If it matters, look \
        for code that is compiled, tuned or loaded on first use and cache it, and for input that \
        is prepared while the GPU waits.";
    let (place, time) = (run.place(gpu), duration(idle.gaps.ns));
    Some(Finding {
        title: format!("{place} waited {time} before kernels ran for the first time"),
        advice: advice(idle).unwrap_or(otherwise).into(),
        ..about_gaps(Kind::StartUp, run, gpu, idle, &whole)?
    })
}

fn about_gaps(kind: Kind, run: &Run, gpu: &Gpu, idle: &Idle, whole: &str) -> Option<Finding> {
    let (all, (longest, place)) = (idle.gaps, idle.longest?);
    let mut evidence = vec![
        format!(
            "{} of over {} us took {} of the {whole}.",
            count(all.count, "gap", "gaps"),
            LONG_GAP_NS / 1000,
            duration(all.ns),
        ),
        format!(
            "The longest took {}, {}.",
            duration(longest.duration_ns()),
            run.between(place)
        ),
    ];
    let repeated = (idle.places.iter()).filter(|(_, gaps)| gaps.count >= LEAST_REPEATS);
    if let Some((&place, gaps)) = repeated.max_by_key(|(_, gaps)| gaps.ns)
        && share(gaps.ns, all.ns) >= WORTHWHILE
    {
        let (gaps, time) = (number(gaps.count), duration(gaps.ns));
        evidence.push(format!(
            "{gaps} gaps, {time} in all, lie {}.",
            run.between(place)
        ));
    }
    evidence.splice(1..1, causes(idle));
    if gpu.identity.simulated {
        evidence.push(
            "The time that the simulator took to start and interpret kernels is left out.".into(),
        );
    }
    if gpu.copies.all.count == 0 {
        evidence.push("The trace has no copies, so some of it may be copying.".into());
    }
    Some(Finding {
        assumption: "if every one of those gaps closed.".into(),
        evidence,
        example_ns: Some([longest.start_ns, longest.end_ns]),
        ..Finding::new(kind, gpu, all.ns)
    })
}

fn causes(idle: &Idle) -> Vec<String> {
    let (of_idle, known) = (|ns| share(ns, idle.gaps.ns), idle.host.gaps);
    let mut lines = Vec::new();
    let calls = (idle.host.calls.iter()).map(|(name, ns)| format!("{} in {name}", duration(*ns)));
    let outside = idle
        .host
        .outside_calls_ns
        .filter(|&ns| share(ns, known.ns) >= 0.05);
    let outside = outside.map(|ns| format!("{} outside the traced calls", duration(ns)));
    let parts = Vec::from_iter(calls.chain(outside)).join(", ");
    if !parts.is_empty() {
        lines.push(match known.count < idle.gaps.count {
            true => format!(
                "Of the {} longest gaps, {} in all, the host spent {parts}.",
                number(known.count),
                duration(known.ns)
            ),
            false => format!("In the gaps the host spent {parts}."),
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
    for (ns, when) in parts.into_iter().filter(|it| of_idle(it.0) >= 0.25) {
        lines.push(format!("{} of it passed {when}.", percent(of_idle(ns))));
    }
    lines
}

/// If most of the time has one known cause.
fn advice(idle: &Idle) -> Option<&'static str> {
    let in_calls = |words: &[&str]| {
        let calls = idle.host.calls.iter();
        let calls = calls.filter(|(name, _)| words.iter().any(|word| name.contains(word)));
        share(calls.map(|it| it.1).sum(), idle.host.gaps.ns) >= 0.5
    };
    if in_calls(&["Malloc", "Free", "_allocate", "_free"]) {
        Some("Allocate once and reuse the buffers, or take them from a pool with hipMallocAsync.")
    } else if in_calls(&["Memcpy"]) {
        Some(
            "Copy from pinned memory (hipHostMalloc) with hipMemcpyAsync, so that the host neither \
             stages the data nor waits.",
        )
    } else {
        (share(idle.submitted_ns, idle.gaps.ns) >= 0.5).then_some(
            "The kernels were queued, so look at what they wait for: an event of another stream, a \
             copy, or another process on this GPU.",
        )
    }
}

pub(super) fn launch_bound(run: &Run, gpu: &Gpu) -> Option<Finding> {
    let totals = gpu.timeline.as_ref()?;
    let (all, longest) = (totals.in_stretches, totals.longest_stretch);
    if all.kernels.count < LEAST_LAUNCHES || share(all.gaps_ns, gpu.steady_ns()) < WORTHWHILE {
        return None;
    }
    let mut evidence = vec![format!(
        "In {}, {} kernels of {} on average ran {} apart.",
        count(totals.stretches, "stretch", "stretches"),
        number(all.kernels.count),
        duration(all.kernels.mean_ns()),
        duration(all.gaps_ns / (all.kernels.count - totals.stretches)),
    )];
    let tiny = (gpu.kernels.iter()).filter(|(_, calls)| calls.mean_ns() < TINY_KERNEL_NS);
    if let Some((&kernel, calls)) = tiny.max_by_key(|&(&kernel, calls)| (calls.count, kernel)) {
        let (name, calls) = (run.short(kernel), count(calls.count, "call", "calls"));
        evidence.push(format!("The most frequent tiny kernel is {name}: {calls}."));
    }
    evidence.push(String::from(match gpu.identity.simulated {
        true => "These gaps include the time that the simulator takes to interpret each kernel.",
        false => "Profiling adds to the cost of a launch, so the gaps are shorter without it.",
    }));
    Some(Finding {
        title: format!("{} waits between tiny kernels", run.place(gpu)),
        assumption: "if those kernels ran back to back.".into(),
        evidence,
        advice: "Fuse the kernels or give each more work, or replay the sequence as a HIP graph. \
                 Do not synchronise between them."
            .into(),
        example_ns: Some([longest.span.start_ns, longest.span.end_ns]),
        ..Finding::new(Kind::LaunchBound, gpu, all.gaps_ns)
    })
}
