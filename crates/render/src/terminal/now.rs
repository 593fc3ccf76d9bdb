//! The view of `hsaprof top`.

use hsaprof_analysis::words::{count, cut, duration, number, percent, share};
use hsaprof_analysis::{Stats, short_names};
use serde::Serialize;

use super::{steps, times_table};
use crate::{Layout, SIMULATED, printable};

/// A kernel that has been in flight for less is not worth a line.
const LONG_NS: u64 = 500_000_000;
const BAR_CELLS: usize = 20;

/// What the statistics of the last seconds do not tell. Its fields join their keys in JSON.
#[derive(Default, Serialize)]
pub struct Now {
    /// The time that the statistics cover.
    pub interval_ns: u64,
    /// Processes that are not recording.
    pub paused: u64,
    /// Oldest first.
    pub in_flight: Vec<InFlight>,
}

/// The oldest unfinished kernel of a queue.
#[derive(Serialize)]
pub struct InFlight {
    pub name: String,
    pub pid: u32,
    pub queue_id: u32,
    /// Since it was submitted.
    pub age_ns: u64,
    /// With those behind it.
    pub kernels: u64,
}

/// At most `height` lines. The kernels get those that the other parts leave.
pub fn now(stats: &Stats, now: &Now, width: Option<usize>, height: usize) -> String {
    let layout = |rows: usize| Layout {
        max_rows: Some(rows.max(1)),
        width,
        full_names: false,
        is_brief: true,
    };
    let mut text = headline(stats, now);
    let parts = [
        in_flight(now, layout(height / 8)),
        gpus(stats, now, layout(height / 3)),
        step_times(stats),
    ];
    for part in parts.iter().filter(|part| !part.is_empty()) {
        text += &format!("\n{part}");
    }
    let kernels = stats.kernels.iter();
    let kernels: Vec<_> = kernels.map(|own| (&own.times, &*own.short_name)).collect();
    // An empty line, the header, and the line for the kernels that are left out.
    let rows = height.saturating_sub(text.lines().count() + 3);
    text += &format!(
        "\n{}",
        times_table(&kernels, "Kernel", "kernel", layout(rows))
    );
    let fit = |line| cut(line, width.unwrap_or(usize::MAX).max(1)) + "\n";
    text.trim_end().lines().take(height).map(fit).collect()
}

fn headline(stats: &Stats, now: &Now) -> String {
    let rate = 1e9 * share(stats.dispatches, now.interval_ns);
    let mut text = format!(
        "Last {}: {}, {} a second, in {}",
        duration(now.interval_ns),
        count(stats.dispatches, "dispatch"),
        number(rate.round() as u64),
        count(stats.processes, "process")
    );
    for (amount, state) in [
        (now.paused, "paused"),
        (stats.dropped, "dispatches dropped"),
    ] {
        if amount > 0 {
            text += &format!("; {} {state}", number(amount));
        }
    }
    let simulated = stats.simulated.then_some(SIMULATED);
    for line in simulated
        .into_iter()
        .chain(stats.warnings.first().map(String::as_str))
    {
        text += &format!("\n{}", printable(line));
    }
    text + "\n"
}

fn in_flight(now: &Now, layout: Layout) -> String {
    let long: Vec<_> = now
        .in_flight
        .iter()
        .filter(|own| own.age_ns >= LONG_NS)
        .collect();
    let names = short_names(&long.iter().map(|own| &own.name).collect::<Vec<_>>());
    let rows = long.iter().zip(names).map(|(queue, name)| {
        let numbers = [queue.pid.into(), queue.queue_id.into(), queue.kernels - 1];
        let numbers = numbers.map(|number: u64| number.to_string());
        ([&[duration(queue.age_ns)], &numbers[..]].concat(), name)
    });
    layout.table(
        &["In flight for", "Pid", "Queue", "Behind it", "Kernel"],
        rows,
        "queue",
    )
}

fn gpus(stats: &Stats, now: &Now, layout: Layout) -> String {
    let rows = stats.gpu_time.iter().map(|gpu| {
        let busy = share(gpu.busy_ns, now.interval_ns).min(1.0);
        let filled = "#".repeat((busy * BAR_CELLS as f64).round() as usize);
        let cells = vec![
            percent(busy),
            format!("[{filled:BAR_CELLS$}]"),
            gpu.device.pid.to_string(),
        ];
        (cells, gpu.device.agent.clone())
    });
    layout.table(&["Busy", "", "Pid", "GPU"], rows, "GPU")
}

fn step_times(stats: &Stats) -> String {
    let Some(all) = &stats.steps else {
        return String::new();
    };
    let slowest = all.slowest.slow.iter().max_by_key(|step| step.duration_ns);
    let slowest = slowest.map(|step| {
        let slow = number(all.slowest.slow_count);
        format!(
            "{slow} slow; the longest took {}: {}",
            duration(step.duration_ns),
            step.cause
        )
    });
    let lines = [
        Some(steps::headline(&all.slowest)),
        steps::slowest_and_fastest(all),
        slowest,
    ];
    lines
        .iter()
        .flatten()
        .map(|line| printable(line) + "\n")
        .collect()
}
