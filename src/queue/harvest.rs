//! Finds finished probes, frees their signals and opens the gate.
//!
//! The collector does this every round, and a submitter when it meets a closed gate, so harvesting
//! itself is plain memory access. Converting ticks is left to the collector.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::Queue;
use super::clock::TickScale;
use super::probes::{self, Probe};
use super::rescue::{SPARE_SIGNALS, Standstill};
use crate::context::Context;
use crate::guard::test_panic;
use crate::hsa::{Runtime, Signal, Ticks};
use crate::os::now_ns;
use crate::recorder::Loss;
use crate::writer::{Finished, Message};
use crate::{mode, relay};

/// How long finished dispatches wait for company, which saves writes. The journal has them meanwhile.
const BATCH_NS: u64 = 20_000_000;

/// A submitter harvests for microseconds, unless a signal handler has interrupted it for good.
const SUBMITTER_PATIENCE: Duration = Duration::from_secs(1);

pub struct Harvester {
    pub(super) probes: probes::Receiver,
    /// Unfinished probes that later ones may overtake, in order.
    pub(super) running: Vec<Probe>,
    /// Finished, but a barrier may not have seen that yet. It has once a later packet has finished.
    watched: Vec<Probe>,
    /// Clients' signals that are no longer needed.
    spent: Vec<Signal>,
    pub(super) standstill: Standstill,
    /// Made for kernels that stay on the GPU while later ones come and go.
    pub(super) extra_signals: Vec<Signal>,
    /// The gate is open this far, whatever is running.
    pub(super) least_limit: u64,
    /// Of the newest finished probe. Every packet before it has left the hardware ring.
    pub(super) newest_index: u64,
    /// Contexts harvested so far.
    harvested: u64,
    /// Harvested, with times in ticks.
    raw: Vec<(Context, Ticks)>,
    /// With their times, but not yet sent to the writer.
    ready: Vec<Finished>,
    ready_since_ns: u64,
}

/// What a queue needs of the collector, least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    Idle,
    Busy,
    /// Packets are held, behind enough work to keep the GPU going for a millisecond or so.
    Pressed,
    /// The GPU could run dry at any moment, or a handler of the v1 API is waiting.
    Urgent,
}

impl Harvester {
    pub(super) fn new(
        first_index: u64,
        probes: probes::Receiver,
        signals: usize,
        contexts: usize,
    ) -> Self {
        Self {
            running: Vec::with_capacity(signals),
            watched: Vec::with_capacity(signals),
            spent: Vec::new(),
            standstill: Standstill::default(),
            extra_signals: Vec::new(),
            least_limit: 0,
            probes,
            newest_index: first_index,
            harvested: 0,
            raw: Vec::with_capacity(contexts),
            ready: Vec::new(),
            ready_since_ns: 0,
        }
    }

    fn harvest(&mut self, runtime: &Runtime) {
        let mut running = std::mem::take(&mut self.running);
        running.retain(|probe| !self.finish(probe, runtime));
        self.probes.refresh();
        // A packet with the barrier bit cannot have started while an earlier one runs.
        while let Some(probe) = self.probes.take(!running.is_empty()) {
            // Each signal's line is where the GPU left it, and they need not be waited for in turn.
            if let Some(later) = self.probes.signal_ahead() {
                later.prefetch();
            }
            if !self.finish(&probe, runtime) {
                running.push(probe);
            }
        }
        let (mut watched, newest) = (std::mem::take(&mut self.watched), self.newest_index);
        (watched.extract_if(.., |probe| probe.index < newest)).for_each(|probe| self.free(&probe));
        self.probes.publish();
        (self.running, self.watched) = (running, watched);
    }

    #[inline(always)]
    fn finish(&mut self, probe: &Probe, runtime: &Runtime) -> bool {
        if probe.carried.value() > -i64::from(probe.is_relayed) {
            return false;
        }
        let ticks = probe.carried.ticks();
        if probe
            .alias
            .is_some_and(|alias| !alias.save(probe.carried, ticks))
        {
            return false;
        }
        if probe.is_relayed {
            relay::finish(runtime, probe.carried);
        }
        if let Some(context) = probe.context {
            self.raw.push((context, ticks));
            self.harvested += 1;
        }
        self.newest_index = self.newest_index.max(probe.index);
        match probe.theirs {
            0 => self.free(probe),
            _ => self.watched.push(*probe),
        }
        true
    }

    #[inline(always)]
    fn free(&mut self, probe: &Probe) {
        probe.signal.arm();
        self.probes.free(probe.signal);
        if probe.carried != probe.signal {
            self.spent.push(probe.carried);
        }
    }

    /// The signals that were not made with the queue, for destroying.
    pub(super) fn take_own_signals(&mut self) -> Vec<Signal> {
        let watched = self.watched.drain(..).filter(|it| it.carried != it.signal);
        (watched.map(|probe| probe.carried))
            .chain(self.spent.drain(..))
            .chain(self.extra_signals.drain(..))
            .collect()
    }

    fn is_drained(&self) -> bool {
        self.raw.is_empty() && self.ready.is_empty()
    }

    fn is_in_flight(&self) -> bool {
        !self.running.is_empty() || !self.probes.is_empty()
    }
}

impl Queue {
    pub fn try_harvest(&self) {
        if let Some(mut harvester) = self.harvester.try_lock() {
            self.harvest(&mut harvester);
        }
    }

    fn harvest(&self, harvester: &mut Harvester) {
        harvester.harvest(&self.session.runtime);
        let newest = harvester.newest_index;
        // A long kernel keeps its own signal, and holds up nothing else.
        let overtaken = (harvester.running).partition_point(|probe| probe.index < newest);
        let extra = harvester.extra_signals.len().saturating_sub(SPARE_SIGNALS);
        let overtaken = overtaken.saturating_sub(extra);
        let unwritten = match self.session.writer.is_stalled() {
            true => 0,
            false => harvester.harvested - self.pool.returned_count(),
        };
        let room = (self.capacity.window).min(self.capacity.backlog.saturating_sub(unwritten));
        let limit = newest + room.saturating_sub(overtaken as u64);
        (self.limit).store(limit.max(harvester.least_limit), Ordering::Release);
    }

    /// One round of the collector. With `flush`, no finished dispatch is kept back.
    pub fn collect(self: &Arc<Self>, flush: bool, send: impl FnOnce(Message)) -> Activity {
        let is_owed = self.admit_owed();
        let has_jobs = mode::is_counting() && self.advance_jobs();
        let patience = if flush {
            SUBMITTER_PATIENCE
        } else {
            Duration::ZERO
        };
        if let Some(mut harvester) = self.harvester.try_lock_for(patience) {
            self.harvest(&mut harvester);
        }
        test_panic("collector");
        let is_held = self.release_admitted();
        let Some(mut harvester) = self.harvester.try_lock_for(patience) else {
            return Activity::Pressed;
        };
        self.convert(&mut harvester, flush, send);
        self.rescue(&mut harvester, is_held);
        if has_jobs || (is_held && self.capacity.window < 1024) {
            Activity::Urgent
        } else if is_held {
            Activity::Pressed
        } else if is_owed || harvester.is_in_flight() || !harvester.is_drained() {
            Activity::Busy
        } else {
            Activity::Idle
        }
    }

    /// The last harvest, which leaves the ring alone. True if packets were still on the GPU.
    pub fn collect_last(&self, send: impl FnOnce(Message)) -> bool {
        self.close_jobs();
        let Some(mut harvester) = self.harvester.try_lock_for(SUBMITTER_PATIENCE) else {
            return true;
        };
        let harvester = &mut *harvester;
        harvester.harvest(&self.session.runtime);
        self.convert(harvester, true, send);
        let was_in_flight = harvester.is_in_flight();
        let later = std::iter::from_fn(|| harvester.probes.take(false));
        for probe in harvester.running.drain(..).chain(later) {
            if let Some(alias) = probe.alias {
                alias.abandon(probe.carried);
            }
        }
        self.clients.clear();
        was_in_flight
    }

    /// Gives harvested contexts their times, and sends them once that is worth a write.
    fn convert(&self, harvester: &mut Harvester, mut is_due: bool, send: impl FnOnce(Message)) {
        let now_ns = now_ns();
        if harvester.ready.is_empty() {
            harvester.ready_since_ns = now_ns;
        }
        let valid =
            (harvester.raw.iter().map(|&(_, ticks)| ticks)).filter(|ticks| ticks.are_valid());
        let scale = TickScale::covering(self.session, self.agent, valid);
        harvester.ready.reserve(harvester.raw.len());
        let is_counting = mode::is_counting();
        let pending = is_counting.then(|| self.jobs.first_pending()).flatten();
        let is_pending = |index| pending.is_some_and(|first| index >= first);
        let raw = &mut harvester.raw;
        let settled =
            pending.and_then(|_| raw.iter().position(|it| is_pending(it.0.queue_index())));
        for (context, ticks) in raw.drain(..settled.unwrap_or(raw.len())) {
            context.prefetch_later_ones();
            let scale = scale.as_ref().filter(|_| ticks.are_valid());
            match scale {
                Some(scale) => context.finish(scale.times(context.submit_ns(), ticks, now_ns)),
                None => {
                    context.clear();
                    self.session.recorder.lose(1, Loss::NoTimestamps);
                }
            }
            let client = self.clients.remove(context.queue_index());
            let request = is_counting.then(|| self.jobs.take_settled(context.queue_index()));
            let request = request.flatten();
            is_due |= client.is_some() || request.as_ref().is_some_and(|it| it.callback.is_some());
            harvester.ready.push(Finished {
                context,
                is_timed: scale.is_some(),
                client,
                request,
            });
        }
        for signal in harvester.spent.drain(..) {
            self.session.runtime.destroy_signal(signal);
        }

        let spare = self.capacity.backlog - self.capacity.window;
        is_due |= harvester.ready.len() as u64 >= spare / 3;
        is_due |= now_ns - harvester.ready_since_ns >= BATCH_NS;
        // Lines have no journal.
        is_due |= !self.session.recorder.writes_capture;
        if is_due && !harvester.ready.is_empty() {
            let batch = std::mem::take(&mut harvester.ready);
            send(Message::Batch(self.pool.clone(), batch));
        }
    }
}
