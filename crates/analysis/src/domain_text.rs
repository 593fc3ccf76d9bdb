//! The tables of tracing, as text for a terminal.

use crate::text::{Layout, duration, named_rows, times};
use crate::{Device, Stats};

/// Each table that has rows, after an empty line.
pub(crate) fn tables(stats: &Stats, layout: Layout) -> String {
    let domains = &stats.domains;
    // In a summary, calls matter less than kernels.
    let brief = Layout {
        max_rows: layout.max_rows.map(|rows| rows.div_ceil(2)),
        ..layout
    };
    let device = |it: &Device| match (stats.processes, it.hostname.as_str()) {
        (1, _) => it.agent.clone(),
        (_, "") => format!("{} of pid {}", it.agent, it.pid),
        (_, hostname) => format!("{} of pid {} on {hostname}", it.agent, it.pid),
    };

    let copies = domains.copies.iter().map(|it| {
        let speed = it
            .bytes_per_second
            .map(|it| format!("{:.2} GB/s", it / 1e9));
        let numbers = vec![
            duration(it.total_ns),
            it.copies.to_string(),
            it.bytes.map_or("-".into(), size),
            speed.unwrap_or("-".into()),
        ];
        let name = match it.direction.strip_prefix("MEMORY_COPY_") {
            Some(words) => words.to_lowercase().replace('_', " "),
            None => it.direction.clone(),
        };
        (numbers, name)
    });
    let memory = domains.memory.iter().map(|it| {
        let counts = [it.allocations, it.frees].map(|count| count.to_string());
        let sizes = [it.peak_bytes, it.unfreed_bytes].map(size);
        ([sizes, counts].concat(), device(&it.device))
    });
    let scratch = domains.scratch.iter().map(|it| {
        let count = it.allocations.to_string();
        let numbers = vec![duration(it.total_ns), count, size(it.largest_bytes)];
        (numbers, device(&it.device))
    });

    let has_pauses = domains.gpu_time.iter().any(|it| it.paused_ns > 0);
    let has_copies = !domains.copies.is_empty();
    // Unless copies were traced, the time between kernels may be either.
    let rest = if has_copies || !domains.may_lack_copies {
        "Idle"
    } else {
        "Idle or copying"
    };
    let shown = |all: [String; 5]| {
        let all = all
            .into_iter()
            .zip([true, true, has_copies, true, has_pauses]);
        Vec::from_iter(all.filter_map(|(cell, is_shown)| is_shown.then_some(cell)))
    };
    let gpus = domains.gpu_time.iter().map(|it| {
        let share = |ns: u64| 100.0 * ns as f64 / it.span_ns.max(1) as f64;
        let [busy, copying, idle, paused] = [it.busy_ns, it.copying_ns, it.idle_ns, it.paused_ns]
            .map(|ns| format!("{} ({:.1}%)", duration(ns), share(ns)));
        let numbers = shown([duration(it.span_ns), busy, copying, idle, paused]);
        (numbers, device(&it.device))
    });
    let gpu_header = shown(["Span", "Busy", "Copying", rest, "Paused"].map(String::from));

    let tables = [
        times(&domains.ranges, "Range or mark", ["name", "names"], layout),
        times(&domains.hip_calls, "HIP call", FUNCTIONS, brief),
        times(&domains.hsa_calls, "HSA call", FUNCTIONS, brief),
        times(&domains.other_calls, "Other call", FUNCTIONS, brief),
        named_rows(
            &["Total", "Copies", "Size", "Bandwidth"],
            "Direction",
            copies,
            ROWS,
            layout,
        ),
        named_rows(
            &["Peak", "Unfreed", "Allocations", "Frees"],
            "Memory of",
            memory,
            ROWS,
            layout,
        ),
        named_rows(
            &["Total", "Allocations", "Largest"],
            "Scratch of",
            scratch,
            ROWS,
            layout,
        ),
        named_rows(&gpu_header, "Time of", gpus, ROWS, layout),
    ];
    let tables = tables.iter().filter(|table| !table.is_empty());
    tables.flat_map(|table| ["\n", table]).collect()
}

const FUNCTIONS: [&str; 2] = ["function", "functions"];
const ROWS: [&str; 2] = ["row", "rows"];

fn size(bytes: u64) -> String {
    let units = [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.iter().find(|&&(bits, _)| bytes >> bits > 0) {
        Some((bits, unit)) => format!("{:.2} {unit}", bytes as f64 / (1u64 << bits) as f64),
        None => format!("{bytes} B"),
    }
}
