//! Keeps the metrics of a run up to date.
//!
//! Each process has totals since its start, which its segments carry forward. What they have gained
//! since the last look is added to the run's, so no counter falls when a process or a segment goes.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use hsaprof_analysis::words::cut;
use hsaprof_capture::flight::{Follower, OTHER_RANGES, RangeTotals, RunTotals, Segment};
use hsaprof_capture::{Catalog, names};
use hsaprof_model::Agent;

use super::exposition::{Gauges, KernelTime, Metrics};
use super::steps::{Found, StepFinder};
use super::{Member, RunDirectory, now_ns};

const OTHER_KERNELS: &str = "(other)";
const MOST_RANGES: usize = 100;
const LABEL_CHARACTERS: usize = 200;
/// Steps are looked for in what came so long before the start, too.
const LOOK_BACK_NS: u64 = 30_000_000_000;

pub struct Options {
    pub most_kernels: usize,
    /// The range that marks a step. Without one it is guessed.
    pub step: Option<String>,
    /// Steps that no range marks count only from the exporter's start, so one look has none.
    pub is_once: bool,
}

pub struct Exporter {
    options: Options,
    directory: RunDirectory,
    watched: Vec<Watched>,
    metrics: Metrics,
}

struct Watched {
    member: Member,
    follower: Follower,
    totals: RunTotals,
    /// How much of those is in the run's metrics.
    kernels: BTreeMap<u32, (String, KernelTime)>,
    gpus: BTreeMap<u32, u64>,
    ranges: BTreeMap<String, RangeTotals>,
    losses: [u64; 4],
    /// `None` once a range is known to mark its steps.
    steps: Option<StepFinder>,
    is_running: bool,
}

/// Raises `counted` to `now`, and gives the difference.
fn gain(counted: &mut u64, now: u64) -> u64 {
    let gained = now.saturating_sub(*counted);
    *counted += gained;
    gained
}

impl Exporter {
    pub fn new(directory: RunDirectory, members: Vec<Member>, options: Options) -> Result<Self> {
        let mut metrics = Metrics::default();
        metrics
            .step_ranges
            .extend(options.step.as_deref().map(names::pattern));
        let mut exporter = Self {
            options,
            directory,
            watched: Vec::new(),
            metrics,
        };
        for member in members {
            exporter.watch(member)?;
        }
        Ok(exporter)
    }

    fn watch(&mut self, member: Member) -> Result<()> {
        let since_ns = member.last_written_ns().saturating_sub(LOOK_BACK_NS);
        self.watched.push(Watched {
            follower: Follower::open(&member.path, since_ns)?,
            member,
            totals: RunTotals::default(),
            kernels: BTreeMap::new(),
            gpus: BTreeMap::new(),
            ranges: BTreeMap::new(),
            losses: [0; 4],
            steps: self.options.step.is_none().then(StepFinder::default),
            is_running: true,
        });
        Ok(())
    }

    /// Reads on in every capture. One that fails does not keep the others from being read.
    pub fn poll(&mut self) -> Result<()> {
        let mut result = Ok(());
        for member in self.directory.new_members() {
            result = result.and(self.watch(member));
        }
        let mut kernels = BTreeMap::<String, KernelTime>::new();
        let (metrics, processes) = (&mut self.metrics, self.watched.len());
        self.watched.retain_mut(|watched| {
            let read = watched.read(processes);
            let totals = watched.totals.to_segment();
            watched.count_kernels(&totals, &mut kernels);
            watched.count_the_rest(&totals, metrics);
            let steps = watched.count_steps(metrics, self.options.is_once);
            if result.is_ok() {
                result = read.and(steps);
            }
            // The launcher has yet to complete the capture of a process that died.
            watched.is_running
                || (watched.follower.end.is_none() && watched.member.journal().is_some())
        });
        self.add_kernels(kernels);
        result
    }

    /// A kernel that has a label keeps it. The second half of the labels is saved for kernels that
    /// matter, so that a start-up with hundreds of small ones does not take them all.
    fn add_kernels(&mut self, gains: BTreeMap<String, KernelTime>) {
        let all_ns = gains
            .values()
            .map(|gain| gain.ns)
            .fold(0, u64::saturating_add);
        let mut gains: Vec<_> = gains.into_iter().collect();
        gains.sort_by_key(|(_, gain)| std::cmp::Reverse(gain.ns));
        let (kernels, most) = (&mut self.metrics.kernels, self.options.most_kernels);
        for (mut label, gain) in gains {
            let matters = self.options.is_once || gain.ns >= all_ns / 1000;
            let room = if matters { most } else { most / 2 };
            let taken = kernels.len() - usize::from(kernels.contains_key(OTHER_KERNELS));
            if taken >= room && !kernels.contains_key(&label) {
                label = OTHER_KERNELS.into();
            }
            kernels.entry(label).or_default().add(gain);
        }
    }

    /// In Prometheus's text format.
    pub fn text(&self) -> String {
        let mut gauges = Gauges::default();
        for watched in self.watched.iter().filter(|watched| watched.is_running) {
            watched.measure(&mut gauges);
        }
        self.metrics.text(&gauges)
    }
}

impl Watched {
    fn read(&mut self, processes: usize) -> Result<()> {
        self.is_running = self.member.is_running();
        Ok(self.follower.poll(|_, followed| {
            self.totals.follow(followed);
            if let Some(steps) = &mut self.steps {
                steps.recent.add(followed, processes);
            }
        })?)
    }

    fn count_kernels(&mut self, totals: &Segment, gains: &mut BTreeMap<String, KernelTime>) {
        for kernel in &totals.kernels {
            let unseen = || {
                let label = kernel_label(&self.follower.catalog, kernel.kernel_id);
                (label, KernelTime::default())
            };
            let (label, counted) = self.kernels.entry(kernel.kernel_id).or_insert_with(unseen);
            let gained = KernelTime {
                calls: gain(&mut counted.calls, kernel.calls),
                ns: gain(&mut counted.ns, kernel.total_ns),
            };
            if gained.calls > 0 {
                gains.entry(label.clone()).or_default().add(gained);
            }
        }
    }

    fn count_the_rest(&mut self, totals: &Segment, metrics: &mut Metrics) {
        let add = |total: &mut u64, counted: &mut u64, now| {
            *total = total.saturating_add(gain(counted, now));
        };
        let catalog = &self.follower.catalog;
        for node_id in catalog
            .queues
            .values()
            .map(|queue| queue.node_id)
            .collect::<BTreeSet<_>>()
        {
            let gpu = totals.gpus.iter().find(|gpu| gpu.node_id == node_id);
            let total = metrics
                .busy_ns
                .entry(gpu_label(catalog, node_id))
                .or_default();
            let counted = self.gpus.entry(node_id).or_default();
            add(total, counted, gpu.map_or(0, |gpu| gpu.busy_ns));
        }
        for range in &totals.ranges {
            let has_label = metrics.ranges.len() < MOST_RANGES
                || metrics.ranges.contains_key(&range.pattern)
                || metrics.step_ranges.contains(&range.pattern);
            let label = if has_label {
                &range.pattern
            } else {
                OTHER_RANGES
            };
            let total = metrics.ranges.entry(label.into()).or_default();
            let counted = self.ranges.entry(range.pattern.clone()).or_default();
            add(&mut total.total_ns, &mut counted.total_ns, range.total_ns);
            for own in [&mut total.buckets, &mut counted.buckets] {
                own.resize(own.len().max(range.buckets.len()), 0);
            }
            for (bucket, &now) in range.buckets.iter().enumerate() {
                add(
                    &mut total.buckets[bucket],
                    &mut counted.buckets[bucket],
                    now,
                );
            }
        }
        // The journal also has what a full disk keeps out of the capture.
        let header = self.member.journal().and_then(|own| own.header().ok());
        let journal = header.map(|own| {
            [
                own.dropped,
                own.filtered,
                own.dropped_events,
                own.unseen_packets,
            ]
        });
        let (counts, events) = (self.follower.counts, catalog.tracing.dropped);
        let capture = [
            counts.dropped,
            counts.filtered,
            events,
            counts.unseen_packets,
        ];
        for losses in journal.into_iter().chain([capture]) {
            for (kind, now) in losses.into_iter().enumerate() {
                add(&mut metrics.losses[kind], &mut self.losses[kind], now);
            }
        }
        let mut agents = catalog.agents.values().map(|agent| Agent {
            product_name: agent.product_name.clone(),
            ..Agent::default()
        });
        metrics.is_simulated |= agents.any(|agent| agent.is_simulated());
    }

    fn count_steps(&mut self, metrics: &mut Metrics, is_once: bool) -> Result<()> {
        let Some(finder) = &mut self.steps else {
            return Ok(());
        };
        match finder.look(&self.follower.catalog, !self.is_running)? {
            Found::Range(pattern) => {
                if metrics.ranges.contains_key(&pattern) {
                    metrics.step_ranges.insert(pattern);
                }
                self.steps = None;
            }
            Found::Durations(source, durations) if !is_once => {
                let steps = metrics.unmarked_steps.entry(source).or_default();
                durations.into_iter().for_each(|ns| steps.add(ns));
            }
            _ => {}
        }
        Ok(())
    }

    fn measure(&self, gauges: &mut Gauges) {
        let journal = self.member.journal();
        let header = journal.as_ref().and_then(|own| own.header().ok());
        if header.is_some_and(|header| header.pause_reasons != 0) {
            gauges.paused += 1;
        } else {
            gauges.recording += 1;
        }
        let (catalog, now_ns) = (&self.follower.catalog, now_ns());
        let unwritten = journal.map(|own| own.unwritten()).unwrap_or_default();
        let mut oldest = BTreeMap::new();
        for dispatch in unwritten.dispatches.values() {
            if dispatch.duration_ns().is_none() {
                oldest
                    .entry(dispatch.queue_id)
                    .or_insert(dispatch.submit_ns);
            }
        }
        for (queue_id, submit_ns) in oldest {
            if let Some(queue) = catalog.queues.get(&queue_id) {
                let label = gpu_label(catalog, queue.node_id);
                let age_ns = gauges.oldest_ns.entry(label).or_default();
                *age_ns = now_ns.saturating_sub(submit_ns).max(*age_ns);
            }
        }
    }
}

/// A long name is cut, and ends with a checksum that tells it from others.
fn kernel_label(catalog: &Catalog, id: u32) -> String {
    let symbol = catalog.kernels.get(&id).map(|kernel| &*kernel.symbol);
    let name = names::display_name(symbol.unwrap_or(names::LOST));
    match cut(&name, LABEL_CHARACTERS) {
        whole if whole == name => whole,
        start => format!("{start}{:08x}", crc32fast::hash(name.as_bytes())),
    }
}

/// The PCI address, which is the same whichever GPUs a process can see.
fn gpu_label(catalog: &Catalog, node_id: u32) -> String {
    let Some(gpu) = catalog.agents.get(&node_id) else {
        return format!("node {node_id}");
    };
    let (bus, device) = (gpu.location_id >> 8, gpu.location_id >> 3 & 0x1f);
    let (domain, function) = (gpu.pci_domain, gpu.location_id & 7);
    format!("{domain:04x}:{bus:02x}:{device:02x}.{function}")
}
