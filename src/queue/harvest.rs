//! Finds finished probes, frees their signals and opens the gate.
//!
//! The collector does this every round, and a submitter when it meets a closed gate, so harvesting
//! itself is plain memory access. Converting ticks is left to the collector.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::Queue;
use super::clock::TickScale;
use super::probes::{self, Probe};
use crate::context::Context;
use crate::hsa::Ticks;
use crate::os::now_ns;
use crate::recorder::Loss;
use crate::writer::{Finished, Message};

/// How long finished dispatches wait for company, which saves writes. The journal has them meanwhile.
const BATCH_NS: u64 = 20_000_000;

/// A submitter harvests for microseconds, unless a signal handler has interrupted it for good.
const SUBMITTER_PATIENCE: Duration = Duration::from_secs(1);

pub struct Harvester {
    probes: probes::Receiver,
    /// Unfinished probes that later ones may overtake, in order.
    running: Vec<Probe>,
    /// Of the newest finished probe. Every packet before it has left the hardware ring.
    newest_index: u64,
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
            probes,
            newest_index: first_index,
            harvested: 0,
            raw: Vec::with_capacity(contexts),
            ready: Vec::new(),
            ready_since_ns: 0,
        }
    }

    fn harvest(&mut self) {
        let mut running = std::mem::take(&mut self.running);
        running.retain(|probe| !self.finish(probe));
        self.probes.refresh();
        // A packet with the barrier bit cannot have started while an earlier one runs.
        while let Some(probe) = self.probes.take(!running.is_empty()) {
            if !self.finish(&probe) {
                running.push(probe);
            }
        }
        self.probes.publish();
        self.running = running;
    }

    #[inline(always)]
    fn finish(&mut self, probe: &Probe) -> bool {
        if !probe.carried.has_completed() {
            return false;
        }
        let ticks = probe.carried.ticks();
        if probe
            .alias
            .is_some_and(|alias| !alias.save(probe.carried, ticks))
        {
            return false;
        }
        if let Some(context) = probe.context {
            self.raw.push((context, ticks));
            self.harvested += 1;
        }
        self.newest_index = self.newest_index.max(probe.index);
        probe.signal.arm();
        self.probes.free(probe.signal);
        true
    }

    fn is_in_flight(&self) -> bool {
        !self.running.is_empty() || !self.probes.is_empty()
    }
}

impl Queue {
    pub(super) fn try_harvest(&self) {
        if let Some(mut harvester) = self.harvester.try_lock() {
            self.harvest(&mut harvester);
        }
    }

    fn harvest(&self, harvester: &mut Harvester) {
        harvester.harvest();
        let newest = harvester.newest_index;
        // A long kernel keeps its own signal, and holds up nothing else.
        let overtaken = (harvester.running).partition_point(|probe| probe.index < newest);
        let unwritten = match self.session.writer.is_stalled() {
            true => 0,
            false => harvester.harvested - self.pool.returned_count(),
        };
        let room = (self.capacity.window).min(self.capacity.backlog.saturating_sub(unwritten));
        let limit = newest + room.saturating_sub(overtaken as u64);
        self.limit.store(limit, Ordering::Release);
    }

    /// One round of the collector. With `flush`, no finished dispatch is kept back.
    pub fn collect(&self, flush: bool, send: impl FnOnce(Message)) -> Activity {
        let is_owed = self.admit_owed();
        let patience = if flush {
            SUBMITTER_PATIENCE
        } else {
            Duration::ZERO
        };
        if let Some(mut harvester) = self.harvester.try_lock_for(patience) {
            self.harvest(&mut harvester);
        }
        let is_held = self.release_admitted();
        let Some(mut harvester) = self.harvester.try_lock_for(patience) else {
            return Activity::Pressed;
        };
        self.convert(&mut harvester, flush, send);
        if is_held && self.capacity.window < 1024 {
            Activity::Urgent
        } else if is_held {
            Activity::Pressed
        } else if is_owed || harvester.is_in_flight() || !harvester.ready.is_empty() {
            Activity::Busy
        } else {
            Activity::Idle
        }
    }

    /// The last harvest, which leaves the ring alone. True if packets were still on the GPU.
    pub fn collect_last(&self, send: impl FnOnce(Message)) -> bool {
        let Some(mut harvester) = self.harvester.try_lock_for(SUBMITTER_PATIENCE) else {
            return true;
        };
        let harvester = &mut *harvester;
        harvester.harvest();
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
        for (context, ticks) in harvester.raw.drain(..) {
            let scale = scale.as_ref().filter(|_| ticks.are_valid());
            match scale {
                Some(scale) => context.finish(scale.complete(context.dispatch(), ticks, now_ns)),
                None => {
                    context.clear();
                    self.session.recorder.lose(1, Loss::NoTimestamps);
                }
            }
            let client = self.clients.remove(context.queue_index());
            is_due |= client.is_some();
            harvester.ready.push(Finished {
                context,
                is_timed: scale.is_some(),
                client,
            });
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
