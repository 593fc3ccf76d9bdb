//! Finds finished probes, frees their signals and opens the gate.
//!
//! The collector does this every round, and a submitter when it meets a closed gate, so harvesting
//! itself is plain memory access. Converting ticks is left to the collector.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::Queue;
use super::clock::TickScale;
use super::jobs::Unsettled;
use super::probes::{self, Probe};
use super::widen::{SPARE_SIGNALS, Standstill};
use crate::dispatch::signals;
use crate::dispatch::writer::{Batch, Message, Special, Waiters};
use crate::record::context::Context;
use crate::record::recorder::Loss;
use crate::sys::guard::test_panic;
use crate::sys::hsa::{Signal, Ticks};
use crate::sys::mode;
use crate::sys::os::now_ns;

/// How long finished dispatches wait for company, which saves writes. The journal has them meanwhile.
const BATCH_NS: u64 = 20_000_000;

/// A submitter harvests for microseconds, unless a signal handler has interrupted it for good.
const SUBMITTER_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Harvester {
    pub(super) probes: probes::Receiver,
    /// Unfinished probes that later ones may overtake, in order.
    pub(super) running: Vec<Probe>,
    /// Clients' signals that are no longer needed.
    spent: Vec<Signal>,
    pub(super) standstill: Standstill,
    /// Made for kernels that stay on the GPU while later ones come and go.
    pub(super) extra_signals: Vec<Signal>,
    /// Made for kernels that slip past the gate.
    slack_signals: Vec<Signal>,
    /// Of the newest finished probe. Every packet before it has left the hardware ring.
    pub(super) newest_index: u64,
    /// Contexts harvested so far.
    harvested: u64,
    /// Harvested, with times in ticks.
    raw: Vec<(Context, Ticks)>,
    /// With their times, but not yet sent to the writer.
    ready: Batch,
    ready_since_ns: u64,
}

/// What a queue needs of the collector, least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    Idle,
    Busy,
    /// Packets are held, behind enough work to keep the GPU going for a millisecond or so.
    Pressed,
    /// The GPU could run dry at any moment, or the program is waiting for us.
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
            spent: Vec::new(),
            standstill: Standstill::default(),
            extra_signals: Vec::new(),
            slack_signals: Vec::new(),
            probes,
            newest_index: first_index,
            harvested: 0,
            raw: Vec::with_capacity(contexts),
            ready: Batch::default(),
            ready_since_ns: 0,
        }
    }

    fn harvest(&mut self, queue: &Queue) {
        self.probes.refresh();
        // Taken after the probes, so that it has the job of each.
        let unsettled = if mode::is_counting() {
            queue.jobs.unsettled()
        } else {
            Unsettled::NONE
        };
        // A marker has the index of the kernel in front of it, and no values to wait for.
        let is_unsettled = |probe: &Probe| unsettled.has(probe.index) && probe.context.is_some();
        let mut running = std::mem::take(&mut self.running);
        if !running.is_empty() && self.probes.has_ended_behind_barrier() {
            // A kept signal that others have joined shows its kernel's end by the ticks alone,
            // and a GPU may give none.
            for probe in &running {
                if let Some(theirs) = probe.extras.kept {
                    signals::harvest_kept(theirs);
                    signals::finish_kept(theirs, probe.signal);
                }
            }
        }
        running.retain(|probe| is_unsettled(probe) || !self.finish(probe, queue));
        loop {
            if running.is_empty() && !mode::is_counting() {
                self.finish_plain_kernels();
            }
            // A packet with the barrier bit cannot have started while an earlier one runs.
            let Some(probe) = self.probes.take(!running.is_empty()) else {
                break;
            };
            // Each signal's line is where the GPU left it, and they need not be waited for in turn.
            if let Some(later) = self.probes.signal_ahead() {
                later.prefetch();
            }
            if is_unsettled(&probe) || !self.finish(&probe, queue) {
                running.push(probe);
            }
        }
        self.probes.publish();
        self.running = running;
    }

    /// The short way of [`Self::finish`], for as many as it suits.
    #[inline(never)]
    fn finish_plain_kernels(&mut self) {
        let before = self.raw.len();
        let newest_index = self.probes.recycle_plain(|context, signal, later| {
            later.inspect(|later| later.prefetch());
            self.raw.push((context, signal.ticks()));
            signal.arm();
        });
        self.newest_index = self.newest_index.max(newest_index.unwrap_or(0));
        self.harvested += (self.raw.len() - before) as u64;
    }

    #[inline(always)]
    fn finish(&mut self, probe: &Probe, queue: &Queue) -> bool {
        if let Some(theirs) = probe.extras.kept {
            signals::harvest_kept(theirs);
        }
        let carried = probe.carried();
        if !carried.has_completed() {
            return false;
        }
        let ticks = carried.ticks();
        if let Some(theirs) = probe.extras.replaced {
            if !signals::harvest_replaced(theirs, carried, ticks) {
                return false;
            }
            queue
                .session
                .relays
                .complete(&queue.session.runtime, queue.id, carried);
        }
        if let Some(context) = probe.context {
            self.raw.push((context, ticks));
            self.harvested += 1;
        }
        self.newest_index = self.newest_index.max(probe.index);
        probe.signal.arm();
        self.probes.free(probe.signal);
        if let Some(substitute) = probe.extras.substitute {
            self.spent.push(substitute);
        }
        true
    }

    /// The signals that were not made with the queue, for destroying.
    pub(super) fn take_own_signals(&mut self) -> Vec<Signal> {
        let all = [
            &mut self.spent,
            &mut self.extra_signals,
            &mut self.slack_signals,
        ];
        all.map(std::mem::take).concat()
    }

    fn is_drained(&self) -> bool {
        self.raw.is_empty() && self.ready.contexts.is_empty()
    }

    fn is_in_flight(&self) -> bool {
        !self.running.is_empty() || !self.probes.is_empty()
    }
}

impl Queue {
    /// Gives the index of the newest finished packet, unless another thread is harvesting.
    pub(super) fn try_harvest(&self) -> Option<u64> {
        let mut harvester = self.harvester.try_lock()?;
        self.harvest(&mut harvester);
        Some(harvester.newest_index)
    }

    fn harvest(&self, harvester: &mut Harvester) {
        harvester.harvest(self);
        let oldest = harvester.running.first().map_or(0, |probe| probe.index);
        self.jobs.note_all_ended_before(oldest);
        let newest = harvester.newest_index;
        // A long kernel keeps its own signal, and holds up nothing else.
        let overtaken = harvester
            .running
            .partition_point(|probe| probe.index < newest);
        let extra = harvester.extra_signals.len().saturating_sub(SPARE_SIGNALS);
        let overtaken = overtaken.saturating_sub(extra);
        let unwritten = if self.session.writer.is_stalled() {
            0
        } else {
            harvester.harvested - self.pool.returned_count()
        };
        let room = self
            .capacity
            .window
            .min(self.capacity.backlog.saturating_sub(unwritten));
        self.limit.store(
            newest + room.saturating_sub(overtaken as u64),
            Ordering::Release,
        );
    }

    pub(super) fn add_slack_signals(&self) {
        if let Some(mut harvester) = self.harvester.try_lock_for(SUBMITTER_TIMEOUT) {
            let Harvester {
                probes,
                slack_signals,
                ..
            } = &mut *harvester;
            self.add_signals(probes, slack_signals, self.capacity.slack as usize);
        }
    }

    /// Gives the handler new signals, until `added` has `wanted`. False if the runtime has no more.
    pub(super) fn add_signals(
        &self,
        probes: &mut probes::Receiver,
        added: &mut Vec<Signal>,
        wanted: usize,
    ) -> bool {
        while added.len() < wanted
            && let Ok(signal) = self.session.runtime.create_signal()
        {
            added.push(signal);
            probes.free(signal);
        }
        probes.publish();
        added.len() >= wanted
    }

    /// One round of the collector. With `flush`, no finished dispatch is kept back.
    pub(in crate::dispatch) fn collect(
        self: &Arc<Self>,
        flush: bool,
        send: impl FnOnce(Message),
    ) -> Activity {
        let has_unadmitted = self.direct.unless_locked(|| self.admit_waiting()) != Some(false);
        let has_jobs = mode::is_counting() && self.advance_jobs();
        let timeout = if flush {
            SUBMITTER_TIMEOUT
        } else {
            Duration::ZERO
        };
        if let Some(mut harvester) = self.harvester.try_lock_for(timeout) {
            self.harvest(&mut harvester);
        }
        test_panic("collector");
        let is_held = self.direct.unless_locked(|| self.release_admitted()) != Some(false);
        let Some(mut harvester) = self.harvester.try_lock_for(timeout) else {
            return Activity::Pressed;
        };
        self.convert(&mut harvester, flush, send);
        self.widen_gate_if_stuck(&mut harvester, is_held);
        let is_awaited = has_jobs || self.session.relays.is_owed(self.id);
        if is_awaited || (is_held && self.capacity.window < 1024) {
            Activity::Urgent
        } else if is_held {
            Activity::Pressed
        } else if has_unadmitted || harvester.is_in_flight() || !harvester.is_drained() {
            Activity::Busy
        } else {
            Activity::Idle
        }
    }

    /// The last harvest, which leaves the ring alone. True if packets were still on the GPU.
    pub(in crate::dispatch) fn collect_last(&self, send: impl FnOnce(Message)) -> bool {
        self.close_jobs();
        let Some(mut harvester) = self.harvester.try_lock_for(SUBMITTER_TIMEOUT) else {
            return true;
        };
        let harvester = &mut *harvester;
        harvester.harvest(self);
        self.convert(harvester, true, send);
        let was_in_flight = harvester.is_in_flight();
        let later = std::iter::from_fn(|| harvester.probes.take(false));
        for probe in harvester.running.drain(..).chain(later) {
            if let Some(theirs) = probe.extras.kept.or(probe.extras.replaced) {
                signals::abandon(theirs, probe.carried());
            }
        }
        self.clients.clear();
        was_in_flight
    }

    /// Gives harvested contexts their times, and sends them once that is worth a write.
    fn convert(&self, harvester: &mut Harvester, mut is_due: bool, send: impl FnOnce(Message)) {
        let now_ns = now_ns();
        if harvester.ready.contexts.is_empty() {
            harvester.ready_since_ns = now_ns;
        }
        let Harvester { raw, ready, .. } = harvester;
        let all_ticks = raw.iter().map(|&(_, ticks)| ticks);
        let scale = TickScale::covering(&self.session.runtime, self.agent, all_ticks);
        let may_have_waiters = mode::is_counting() || mode::has_client();
        let mut done = 0;
        while done < raw.len() {
            if let Some(scale) = scale.as_ref().filter(|_| !may_have_waiters) {
                done += finish_plain_contexts(&raw[done..], scale, now_ns);
            }
            let Some(&(context, ticks)) = raw.get(done) else {
                break;
            };
            let scale = scale.as_ref().filter(|_| ticks.are_valid());
            match scale {
                Some(scale) => context.finish(scale.times(context.submit_ns(), ticks, now_ns)),
                None => {
                    context.clear();
                    self.session.recorder.lose(1, Loss::NoTimestamps);
                }
            }
            let waiters = may_have_waiters.then(|| self.take_waiters(context, &mut is_due));
            if scale.is_none() || waiters.is_some() {
                ready.special.push_back(Special {
                    position: ready.contexts.len() + done,
                    is_timed: scale.is_some(),
                    waiters: waiters.unwrap_or_default(),
                });
            }
            done += 1;
        }
        (ready.contexts).extend(raw.iter().map(|&(context, _)| context));
        raw.clear();
        for signal in harvester.spent.drain(..) {
            self.session.runtime.destroy_signal(signal);
        }

        let spare = self.capacity.backlog - self.capacity.window;
        is_due |= harvester.ready.contexts.len() as u64 >= spare / 3;
        is_due |= now_ns - harvester.ready_since_ns >= BATCH_NS;
        // Lines have no journal.
        is_due |= !self.session.recorder.writes_capture;
        if is_due && !harvester.ready.contexts.is_empty() {
            let batch = std::mem::take(&mut harvester.ready);
            send(Message::Batch(self.pool.clone(), batch));
        }
    }

    /// Sets `is_due` if the program is among them.
    #[inline(never)]
    fn take_waiters(&self, context: Context, is_due: &mut bool) -> Waiters {
        let client = self.clients.remove(context.queue_index());
        let request = self.jobs.take_settled(context.queue_index());
        *is_due |= client.is_some()
            || request
                .as_ref()
                .is_some_and(|request| request.callback.is_some());
        Waiters { client, request }
    }
}

/// Gives the first of `raw` their times, as long as those need no mending. Gives their number.
#[inline(never)]
fn finish_plain_contexts(raw: &[(Context, Ticks)], scale: &TickScale, now_ns: u64) -> usize {
    let finishes = |&&(context, ticks): &&(Context, Ticks)| {
        context.prefetch_later_ones();
        let times = scale.plain_times(context.submit_ns(), ticks, now_ns);
        times.map(|times| context.finish(times)).is_some()
    };
    raw.iter().take_while(finishes).count()
}
