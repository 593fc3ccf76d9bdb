//! Why kernels are slow: the lines that the terminal and the report share.

use hsaprof_analysis::explain::{Advice, Explanation, Gpu, Limiter, OccupancyReached, StateCount};
use hsaprof_analysis::words::{count, decimal, duration, number, percent, rate, share, size};

/// Such as `MI300X (gfx942, 304 CUs)`.
pub(crate) fn gpu_name(gpu: &Gpu) -> String {
    let Some(architecture) = &gpu.architecture else {
        return "an unnamed GPU".into();
    };
    let units = gpu.compute_units.map(|units| format!("{units} CUs"));
    let part = (gpu.part < 1.0).then(|| {
        format!(
            "a partition with {} of the memory's peak",
            percent(gpu.part)
        )
    });
    let product = gpu
        .product
        .clone()
        .filter(|product| product != architecture);
    let mut parts = [product, Some(architecture.clone()), units, part]
        .into_iter()
        .flatten();
    let name = parts.next().unwrap_or_default();
    let details: Vec<_> = parts.filter(|part| !name.contains(part)).collect();
    if details.is_empty() {
        name
    } else {
        format!("{name} ({})", details.join(", "))
    }
}

/// Such as `grid 64x64, workgroup 16x16`.
pub(crate) fn shape(kernel: &Explanation) -> Option<String> {
    let sides = |sides: [u64; 3]| {
        let used = sides
            .iter()
            .rposition(|&side| side > 1)
            .map_or(1, |last| last + 1);
        sides[..used]
            .iter()
            .map(u64::to_string)
            .collect::<Vec<_>>()
            .join("x")
    };
    Some(format!(
        "grid {}, workgroup {}",
        sides(kernel.grid?),
        sides(kernel.workgroup?.map(u64::from))
    ))
}

/// Such as `10 calls of 1.20 ms, 3 counted`.
pub(crate) fn calls(kernel: &Explanation) -> Option<String> {
    let mut text = count(kernel.calls, "call");
    text.extend(kernel.mean_ns.map(|ns| format!(" of {}", duration(ns))));
    if (1..kernel.calls).contains(&kernel.counted_calls) {
        text += &format!(", {} counted", number(kernel.counted_calls));
    }
    (kernel.calls > 0).then_some(text)
}

/// The verdict with its doubts, as sentences.
pub(crate) fn verdict(kernel: &Explanation) -> String {
    let (first, rest) = kernel.verdict.split_at(1);
    let (headline, doubts) = (first.to_uppercase() + rest, kernel.doubts.join("; "));
    match kernel.limiter {
        Limiter::Unknown => format!("{headline}: {doubts}."),
        _ if kernel.certain => format!("{headline}."),
        _ => format!("{headline}. Uncertain: {doubts}."),
    }
}

fn joined(parts: impl IntoIterator<Item = Option<String>>, separator: &str) -> Option<String> {
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    (!parts.is_empty()).then(|| parts.join(separator))
}

/// The figures that are known, each under a label.
pub(crate) fn figures(kernel: &Explanation, gpu: &Gpu) -> Vec<(&'static str, String)> {
    let bytes = |per_second: f64| rate(per_second / 1e9);
    let reads = match kernel.read_bytes_per_second_range {
        Some([least, most]) => Some(format!("reads {} to {}", bytes(least), bytes(most))),
        None => kernel
            .read_bytes_per_second
            .map(|reads| format!("reads {}", bytes(reads))),
    };
    let writes = kernel
        .write_bytes_per_second
        .map(|writes| format!("writes {}", bytes(writes)));
    let both = kernel
        .read_bytes_per_second
        .zip(kernel.write_bytes_per_second);
    let both = both.filter(|&(reads, writes)| {
        reads.min(writes) >= 1e9 && kernel.read_bytes_per_second_range.is_none()
    });
    let both = both.map(|(reads, writes)| format!("together {}", bytes(reads + writes)));
    let peak = gpu
        .peak_bytes_per_second
        .map(|peak| format!("; the peak is {}", bytes(peak)));
    // Without times there are no rates, but still the bytes.
    let sizes = [("reads", "read_bytes"), ("writes", "write_bytes")].map(|(verb, name)| {
        Some(format!(
            "{verb} {}",
            size(*kernel.quantities.get(name)? as u64)
        ))
    });
    let memory = joined([reads, writes, both], ", ").map(|text| text + &peak.unwrap_or_default());
    let l2 = [
        kernel.l2_bytes_per_second.map(bytes),
        kernel
            .l2_hit_rate
            .map(|rate| format!("{} of requests hit", percent(rate))),
    ];
    let lost = kernel
        .quantities
        .get("lds_conflict_share")
        .filter(|_| !kernel.quantities.contains_key("lds_busy"));
    let conflicts = match kernel.lds_conflicts_per_access {
        Some(conflicts) => Some(format!(
            "{conflicts:.2} cycles of conflict for each of access"
        )),
        None => lost.map(|&lost| format!("{} of the time goes to bank conflicts", percent(lost))),
    };
    let all = [
        (
            "Memory",
            memory.or_else(|| Some(joined(sizes, ", ")? + " in a call")),
        ),
        ("L2", joined(l2, ", ")),
        ("LDS", conflicts),
        ("FLOPs", flops(kernel, gpu)),
        (
            "Waves",
            joined([occupancy(kernel.occupancy), wave_cycles(kernel)], "; "),
        ),
        ("Code", code(kernel)),
    ];
    all.into_iter()
        .filter_map(|(label, text)| Some((label, text?)))
        .collect()
}

fn flops(kernel: &Explanation, gpu: &Gpu) -> Option<String> {
    let types = kernel
        .flops_per_second
        .as_ref()?
        .iter()
        .filter(|(_, rate)| **rate > 0.0);
    let types = types.map(|(name, &rate)| {
        let (scaled, unit) = if rate >= 1e12 {
            (rate / 1e12, "TFLOP/s")
        } else {
            (rate / 1e9, "GFLOP/s")
        };
        let peak = gpu.peak_flops_per_second.get(name);
        let of_peak = peak.map(|peak| format!(" ({} of its peak)", percent(rate / peak)));
        Some(format!(
            "{name} {} {unit}{}",
            decimal(scaled),
            of_peak.unwrap_or_default()
        ))
    });
    let Some(types) = joined(types, ", ") else {
        return Some("none".into());
    };
    let instructions = kernel
        .code
        .as_ref()
        .and_then(|code| code.instructions.as_ref());
    let has_packed = instructions.is_some_and(|found| found.packed > 0);
    let parts = [
        Some(types),
        kernel
            .flops_per_byte
            .map(|flops| format!("{} for each byte of memory traffic", decimal(flops))),
        has_packed.then(|| {
            "its packed instructions count once, so the vector rate may be twice this".into()
        }),
    ];
    joined(parts, "; ")
}

fn occupancy(occupancy: OccupancyReached) -> Option<String> {
    let OccupancyReached {
        reached,
        possible,
        slots,
        limit,
    } = occupancy;
    let text = match (reached, possible) {
        (Some(reached), Some(possible)) => format!("{reached:.1} per SIMD of {possible} possible"),
        (Some(reached), None) => format!("{reached:.1} per SIMD"),
        (None, possible) => format!("{} per SIMD possible", possible?),
    };
    Some(match limit.zip(slots) {
        Some((limit, slots)) => format!("{text} ({slots} but for {limit})"),
        None => text,
    })
}

fn wave_cycles(kernel: &Explanation) -> Option<String> {
    let cycles = kernel.wave_cycles?;
    let [data, issue, active] = [
        cycles.waiting_for_data,
        cycles.waiting_to_issue,
        cycles.active,
    ]
    .map(percent);
    Some(format!(
        "each waits {data} for data and {issue} to issue, and runs {active}"
    ))
}

fn code(kernel: &Explanation) -> Option<String> {
    let code = kernel.code.as_ref()?;
    let bytes = |bytes: u32, of| (bytes > 0).then(|| format!("{} of {of}", size(bytes.into())));
    let parts = [
        Some(format!("{} VGPRs, {} SGPRs", code.vgprs, code.sgprs)),
        bytes(code.lds_size, "LDS"),
        bytes(code.scratch_size, "scratch"),
        code.instructions
            .is_none()
            .then(|| "instructions not read".into()),
    ];
    joined(parts, ", ")
}

/// What the counters of these kernels leave open, and how to record it.
pub(crate) fn not_known(kernels: &[&Explanation], gpus: &[Gpu]) -> Option<String> {
    let counted: Vec<_> = kernels
        .iter()
        .filter(|kernel| !kernel.quantities.is_empty())
        .collect();
    let all_lack = |has: &dyn Fn(&Explanation) -> bool| !counted.iter().any(|kernel| has(kernel));
    let is_on = |starts: &[&str]| {
        let mut names = gpus.iter().map(|gpu| gpu.architecture.as_deref());
        names
            .all(|name| name.is_some_and(|name| starts.iter().any(|start| name.starts_with(start))))
    };
    let has = |name: &'static str| move |kernel: &Explanation| kernel.quantities.contains_key(name);
    // Each with whether this GPU cannot count it, and else whether it needs the further passes.
    let cases = [
        ("bytes read", "read_bytes", false, false),
        ("bytes written", "write_bytes", is_on(&["gfx12"]), false),
        ("VALU use", "valu_busy", false, false),
        ("MFMA use", "mfma_busy", is_on(&["gfx908", "gfx1"]), false),
        ("LDS use", "lds_busy", is_on(&["gfx906"]), false),
        ("address unit use", "address_busy", false, false),
        ("active lanes", "active_lane_share", is_on(&["gfx1"]), false),
        (
            "waves' cycles",
            "dependency_cycles",
            is_on(&["gfx906"]),
            false,
        ),
        ("L2 hits", "l2_hit_rate", false, true),
        (
            "FLOPs",
            "valu_f32",
            is_on(&["gfx906", "gfx908", "gfx1"]),
            true,
        ),
    ];
    if counted.is_empty() {
        let has_none = kernels.iter().all(|kernel| kernel.counted_calls == 0);
        return has_none
            .then(|| "limiters need counters, which `hsaprof run --explain` records.".into());
    }
    let lacking = cases
        .into_iter()
        .filter(|&(_, quantity, ..)| all_lack(&has(quantity)));
    let list = |wanted: (bool, Option<bool>), how: &str| {
        let is_wanted = |&(_, _, is_impossible, is_further): &(_, _, bool, bool)| {
            is_impossible == wanted.0 && wanted.1.is_none_or(|further| further == is_further)
        };
        let names = lacking
            .clone()
            .filter(is_wanted)
            .map(|(name, ..)| Some(name.to_owned()));
        joined(names, ", ").map(|names| format!("{names} ({how})"))
    };
    let lists = [
        list((false, Some(false)), "record with `hsaprof run --explain`"),
        list((false, Some(true)), "record with `hsaprof run --roofline`"),
        list((true, None), "this GPU has no counters for that"),
    ];
    joined(lists, "; ").map(|text| text + ".")
}

/// Its title, with the most that it could save.
pub(crate) fn title(advice: &Advice) -> String {
    match advice.gain {
        Some(gain) => format!("{} (up to {} of its time)", advice.title, percent(gain)),
        None => advice.title.clone(),
    }
}

/// `file:line` without the file's directory.
pub(crate) fn short_line(line: &str) -> &str {
    line.rsplit('/').next().unwrap_or(line)
}

/// Such as `waitcnt 73%, issued 21%`.
pub(crate) fn states(states: &[StateCount]) -> String {
    const MOST: usize = 3;
    let all = states.iter().map(|state| state.samples).sum();
    let part = |state: &StateCount| {
        Some(format!(
            "{} {}",
            state.state,
            percent(share(state.samples, all))
        ))
    };
    joined(states.iter().take(MOST).map(part), ", ").unwrap_or_default()
}

/// For output that does not show the PC samples of its input.
pub(crate) fn samples_hint(stats: &hsaprof_analysis::Stats) -> Option<String> {
    let samples = stats.samples.count();
    (samples > 0).then(|| {
        let samples = crate::layout::amount(samples, "PC sample");
        format!("`hsaprof explain` shows the hottest lines of the input's {samples}.")
    })
}
