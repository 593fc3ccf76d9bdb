//! The metrics of a run, and their text as Prometheus and its node exporter read it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Display, Write};

use hsaprof_capture::flight::{RANGE_BUCKETS_NS, RangeTotals};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// In the order of [`Metrics::losses`].
const LOSSES: [(&str, &str); 4] = [
    (
        "dropped_dispatches_total",
        "Kernels that ran without a record.",
    ),
    (
        "paused_dispatches_total",
        "Kernels that were submitted while recording was paused.",
    ),
    (
        "dropped_events_total",
        "Calls, markers and other events without a record.",
    ),
    (
        "unseen_packets_total",
        "Packets that may have run kernels which are in no count.",
    ),
];

#[derive(Clone, Copy, Default)]
pub struct KernelTime {
    pub calls: u64,
    pub ns: u64,
}

impl KernelTime {
    pub fn add(&mut self, more: Self) {
        self.calls = self.calls.saturating_add(more.calls);
        self.ns = self.ns.saturating_add(more.ns);
    }
}

/// What only rises. The keys are labels.
#[derive(Default)]
pub struct Metrics {
    pub kernels: BTreeMap<String, KernelTime>,
    pub busy_ns: BTreeMap<String, u64>,
    pub ranges: BTreeMap<String, RangeTotals>,
    /// Those of `ranges` that are steps.
    pub step_ranges: BTreeSet<String>,
    pub unmarked_steps: BTreeMap<&'static str, RangeTotals>,
    pub losses: [u64; 4],
    pub is_simulated: bool,
}

/// What holds just now.
#[derive(Default)]
pub struct Gauges {
    pub recording: u64,
    pub paused: u64,
    /// By GPU.
    pub oldest_ns: BTreeMap<String, u64>,
}

impl Metrics {
    pub fn text(&self, gauges: &Gauges) -> String {
        let mut page = Page::default();
        page.family("processes", "gauge", "Processes of the run on this host.");
        page.sample("", &[("state", "recording")], gauges.recording);
        page.sample("", &[("state", "paused")], gauges.paused);
        page.family(
            "simulated",
            "gauge",
            "1 if the times come from a model, not from hardware.",
        );
        page.sample("", &[], u8::from(self.is_simulated));

        page.family("kernel_calls_total", "counter", "Finished dispatches.");
        for (kernel, time) in &self.kernels {
            page.sample("", &[("kernel", kernel)], time.calls);
        }
        page.family("kernel_seconds_total", "counter", "Their time on the GPU.");
        for (kernel, time) in &self.kernels {
            page.sample("", &[("kernel", kernel)], seconds(time.ns));
        }
        let help = "Time with at least one kernel running, added up over the processes.";
        page.family("gpu_busy_seconds_total", "counter", help);
        for (gpu, &ns) in &self.busy_ns {
            page.sample("", &[("gpu", gpu)], seconds(ns));
        }
        let help = "Time since the oldest unfinished kernel was submitted, or 0.";
        page.family("oldest_kernel_age_seconds", "gauge", help);
        for gpu in self.busy_ns.keys() {
            let age_ns = gauges.oldest_ns.get(gpu).copied().unwrap_or(0);
            page.sample("", &[("gpu", gpu)], seconds(age_ns));
        }

        page.family("step_duration_seconds", "histogram", "The program's steps.");
        for (name, range) in &self.ranges {
            if self.step_ranges.contains(name) {
                page.histogram(("step", name), range);
            }
        }
        for (source, steps) in &self.unmarked_steps {
            page.histogram(("step", source), steps);
        }
        page.family("range_duration_seconds", "histogram", "ROCTx ranges.");
        for (name, range) in &self.ranges {
            page.histogram(("range", name), range);
        }
        for ((name, help), count) in LOSSES.into_iter().zip(self.losses) {
            page.family(name, "counter", help);
            page.sample("", &[], count);
        }
        page.text
    }
}

fn seconds(ns: u64) -> f64 {
    ns as f64 / 1e9
}

#[derive(Default)]
struct Page {
    text: String,
    family: &'static str,
}

impl Page {
    fn family(&mut self, name: &'static str, kind: &str, help: &str) {
        self.family = name;
        let _ = writeln!(
            self.text,
            "# HELP hsaprof_{name} {help}\n# TYPE hsaprof_{name} {kind}"
        );
    }

    fn sample(&mut self, suffix: &str, labels: &[(&str, &str)], value: impl Display) {
        let label = |(name, text): &(&str, &str)| format!("{name}=\"{}\"", escaped(text));
        let labels = labels.iter().map(label).collect::<Vec<_>>().join(",");
        let _ = write!(self.text, "hsaprof_{}{suffix}", self.family);
        if !labels.is_empty() {
            let _ = write!(self.text, "{{{labels}}}");
        }
        let _ = writeln!(self.text, " {value}");
    }

    fn histogram(&mut self, label: (&str, &str), totals: &RangeTotals) {
        let up_to = |buckets| {
            totals
                .buckets
                .iter()
                .copied()
                .take(buckets)
                .fold(0, u64::saturating_add)
        };
        for (buckets, bound_ns) in (1..).zip(RANGE_BUCKETS_NS) {
            let bound = seconds(bound_ns).to_string();
            self.sample("_bucket", &[label, ("le", &bound)], up_to(buckets));
        }
        self.sample("_bucket", &[label, ("le", "+Inf")], up_to(usize::MAX));
        self.sample("_sum", &[label], seconds(totals.total_ns));
        self.sample("_count", &[label], up_to(usize::MAX));
    }
}

/// The format has escapes for these three, and no others.
fn escaped(text: &str) -> String {
    let text = text.replace('\\', r"\\");
    text.replace('"', r#"\""#).replace('\n', r"\n")
}
