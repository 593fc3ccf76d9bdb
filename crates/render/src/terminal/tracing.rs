//! The tables of tracing, as text for a terminal.

use hsaprof_analysis::words::{aligned_size, duration};
use hsaprof_analysis::{Device, GpuTime, Stats, TimeStats};

use super::times_table;
use crate::Layout;
use crate::layout::share_of;

/// Those without rows are empty.
pub(super) fn tables(stats: &Stats, layout: Layout) -> Vec<String> {
    let tracing = &stats.tracing;
    let times = |rows: &[TimeStats], title, noun, layout| {
        let rows: Vec<_> = rows.iter().map(|row| (row, row.name.as_str())).collect();
        times_table(&rows, title, noun, layout)
    };
    // Calls matter less than kernels.
    let fewer = Layout {
        max_rows: layout.max_rows.map(|rows| rows.div_ceil(2)),
        ..layout
    };

    let copies = tracing.copies.iter().map(|copies| {
        let numbers = vec![
            duration(copies.total_ns),
            copies.copies.to_string(),
            copies.bytes.map_or("-".into(), aligned_size),
            copies
                .bytes_per_second
                .map_or("-".into(), |rate| format!("{:.2} GB/s", rate / 1e9)),
        ];
        let name = match copies.direction.strip_prefix("MEMORY_COPY_") {
            Some(words) => words.to_lowercase().replace('_', " "),
            None => copies.direction.clone(),
        };
        (numbers, name)
    });
    let memory = tracing.memory.iter().map(|memory| {
        let counts = [memory.allocations, memory.frees].map(|count| count.to_string());
        let sizes = [memory.peak_bytes, memory.unfreed_bytes].map(aligned_size);
        ([sizes, counts].concat(), device_name(&memory.device, stats))
    });
    let holders = tracing.memory.iter().flat_map(|memory| {
        memory
            .peak_holders
            .iter()
            .map(move |holder| (memory, holder))
    });
    let mut holders: Vec<_> = holders.collect();
    holders.sort_by_key(|(_, holder)| std::cmp::Reverse(holder.bytes));
    let holders = holders.into_iter().map(|(memory, holder)| {
        let numbers = vec![
            aligned_size(holder.bytes),
            share_of(holder.bytes, memory.peak_bytes as f64),
        ];
        let line = layout.name(&holder.line.short, &holder.line.line);
        (
            numbers,
            format!("{line}, on {}", device_name(&memory.device, stats)),
        )
    });
    let scratch = tracing.scratch.iter().map(|scratch| {
        let count = scratch.allocations.to_string();
        let numbers = vec![
            duration(scratch.total_ns),
            count,
            aligned_size(scratch.largest_bytes),
        ];
        (numbers, device_name(&scratch.device, stats))
    });
    let mut ranges = times(&tracing.ranges, "Range or mark", "name", layout);
    if stats.groups.is_empty()
        && stats.nested_ranges.is_empty()
        && tracing.ranges.iter().any(|range| range.total_ns > 0)
    {
        ranges += " These are times on the host. `hsaprof stats --by range` gives the kernel time in each.\n";
    }
    vec![
        nested_ranges(stats, layout),
        ranges,
        times(&tracing.hip_calls, "HIP call", "function", fewer),
        times(&tracing.hsa_calls, "HSA call", "function", fewer),
        times(&tracing.other_calls, "Other call", "function", fewer),
        layout.table(
            &["Total", "Copies", "Size", "Bandwidth", "Direction"],
            copies,
            "row",
        ),
        layout.table(
            &["Peak", "Unfreed", "Allocations", "Frees", "Memory of"],
            memory,
            "row",
        ),
        fewer.table(
            &["Held", "Share", "Peak memory allocated at"],
            holders,
            "line",
        ),
        layout.table(
            &["Total", "Allocations", "Largest", "Scratch of"],
            scratch,
            "row",
        ),
        gpu_times(stats, layout),
    ]
}

fn device_name(device: &Device, stats: &Stats) -> String {
    match (stats.processes, device.hostname.as_str()) {
        (1, _) => device.agent.clone(),
        (_, "") => format!("{} of pid {}", device.agent, device.pid),
        (_, hostname) => format!("{} of pid {} on {hostname}", device.agent, device.pid),
    }
}

/// Where not all fit, those with the most time are shown, and with them the ranges around them.
fn nested_ranges(stats: &Stats, layout: Layout) -> String {
    let all = &stats.nested_ranges;
    let all_ns = stats
        .kernels
        .iter()
        .map(|kernel| kernel.times.total_ns as f64)
        .sum();
    let mut order: Vec<_> = (0..all.len()).collect();
    order.sort_by_key(|&index| (std::cmp::Reverse(all[index].total_ns), index));
    order[..layout.max_rows.unwrap_or(usize::MAX).min(all.len())].sort_unstable();
    let rows = order.into_iter().map(|index| {
        let range = &all[index];
        let numbers = vec![
            duration(range.total_ns),
            share_of(range.total_ns, all_ns),
            duration(range.self_ns),
            range.calls.to_string(),
        ];
        (numbers, "  ".repeat(range.depth) + &range.name)
    });
    layout.table(
        &[
            "Kernel time",
            "Share",
            "Self",
            "Kernels",
            "Launched in range",
        ],
        rows,
        "range",
    )
}

fn gpu_times(stats: &Stats, layout: Layout) -> String {
    let has_copies = !stats.tracing.copies.is_empty();
    let has_pauses = stats.gpu_time.iter().any(|gpu| gpu.paused_ns > 0);
    // Unless copies were traced, the time between kernels may be either.
    let idle = if has_copies || !stats.tracing.may_lack_copies {
        "Idle"
    } else {
        "Idle or copying"
    };
    let shown = |cells: [String; 5]| -> Vec<_> {
        let cells = cells
            .into_iter()
            .zip([true, true, has_copies, true, has_pauses]);
        cells
            .filter_map(|(cell, is_shown)| is_shown.then_some(cell))
            .collect()
    };
    let row = |gpu: &GpuTime| {
        let [busy, copying, idle, paused] =
            [gpu.busy_ns, gpu.copying_ns, gpu.idle_ns, gpu.paused_ns]
                .map(|ns| format!("{} ({})", duration(ns), share_of(ns, gpu.span_ns as f64)));
        (
            shown([duration(gpu.span_ns), busy, copying, idle, paused]),
            device_name(&gpu.device, stats),
        )
    };
    let mut header = shown(["Span", "Busy", "Copying", idle, "Paused"].map(String::from));
    header.push("Time of".into());
    layout.table(&header, stats.gpu_time.iter().map(row), "row")
}
