//! Rewrites packets on their way to the hardware ring. The runtime calls it under the queue's lock.
//!
//! A timed kernel gets one of our signals, unless it has one of its own that it can keep.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::gate::MAX_BATCH;
use super::probes::Extras;
use super::{Queue, probes};
use crate::dispatch::signals;
use crate::record::context::Context;
use crate::record::recorder::Loss;
use crate::sys::guard::{guard, test_panic};
use crate::sys::hsa::{Packet, Signal};
use crate::sys::mode;

pub struct Handler {
    queue: Arc<Queue>,
    probes: probes::Sender,
    last_probe_index: u64,
    /// So many packets without a probe get a marker.
    marker_distance: u64,
    /// Whether the host may owe signals that no barrier waits for yet.
    has_relays: bool,
    /// If the last packet ran alone and its signal is owed: the signal that it carries, and a
    /// barrier that can complete the program's.
    completion: Option<(Signal, Packet)>,
    /// Every kernel below this index takes a turn on the counters, or ends before one that does.
    turns_end: u64,
    has_enabled_counters: bool,
    /// What was rewritten last, by the short way and by the long one.
    plain: Packet,
    out: Vec<Packet>,
    /// How many of the runtime's packets are done, and how much of `out` they take.
    done: (usize, usize),
}

impl Handler {
    pub(super) fn new(queue: Arc<Queue>, first_index: u64, probes: probes::Sender) -> Self {
        Self {
            marker_distance: (queue.capacity.window / 4).max(1),
            queue,
            probes,
            last_probe_index: first_index.wrapping_sub(1),
            has_relays: false,
            completion: None,
            turns_end: first_index,
            has_enabled_counters: false,
            plain: Packet::marker(0),
            out: Vec::with_capacity(2 * MAX_BATCH as usize),
            done: (0, 0),
        }
    }

    /// The short way, for a kernel with no signal of its own, as HIP launches them. It does what
    /// [`Self::rewrite`] would, or nothing at all. It cannot panic.
    #[inline(always)]
    pub fn rewrite_plain_kernel(&mut self, packet: &Packet, index: u64) -> Option<&Packet> {
        if !mode::is_plain() {
            return None;
        }
        let signal = self.probe_plain_kernel(packet, index)?;
        self.plain = packet.with_completion_signal(signal.handle());
        Some(&self.plain)
    }

    /// The same for the first of `packets`, as far as it goes. Gives their number.
    #[inline(never)]
    fn rewrite_plain_kernels(&mut self, packets: &[Packet], first_index: u64) -> usize {
        let mut count = 0;
        if mode::is_plain() {
            let mut out = std::mem::take(&mut self.out);
            let start = out.len();
            for (packet, index) in packets.iter().zip(first_index..) {
                let Some(signal) = self.probe_plain_kernel(packet, index) else {
                    break;
                };
                out.push(packet.with_completion_signal(signal.handle()));
            }
            (count, self.out) = (out.len() - start, out);
        } else if mode::is_only_paused() {
            let indexed = packets.iter().zip(first_index..);
            count = indexed
                .take_while(|&(packet, index)| self.passes_in_a_pause(packet, index))
                .count();
            self.out.extend_from_slice(&packets[..count]);
        }
        count
    }

    /// Gives the signal that the kernel is to carry.
    #[inline(always)]
    fn probe_plain_kernel(&mut self, packet: &Packet, index: u64) -> Option<Signal> {
        if !packet.is_kernel_dispatch() || packet.completion_signal() != 0 {
            return None;
        }
        let probe = self.probes.prepare()?;
        let (context, signal) = (self.queue.tickets.take(index)?, probe.signal);
        probe.send(index, packet, Some(context));
        self.last_probe_index = index;
        Some(signal)
    }

    /// Whether it was admitted without a context, and needs no marker behind it.
    #[inline(always)]
    pub fn passes_in_a_pause(&self, packet: &Packet, index: u64) -> bool {
        packet.completion_signal() == 0
            && index.wrapping_sub(self.last_probe_index) < self.marker_distance
            && index < self.queue.admitted.load(Ordering::Acquire)
            && self.queue.tickets.is_vacant(index)
    }

    /// Has `write` submit what stands for `packets`, the first of which has `first_index` in the
    /// program's ring.
    pub fn rewrite(&mut self, packets: &[Packet], first_index: u64, write: impl Fn(&[Packet])) {
        self.out.clear();
        self.done = (0, 0);
        if mode::has_failed() || guard(|| self.time_all(packets, first_index, &write)).is_none() {
            self.out.truncate(self.done.1);
            self.queue
                .fallback
                .pass(&packets[self.done.0..], &mut self.out);
        }
        self.queue.stop_before(first_index + packets.len() as u64);
        write(&self.out);
    }

    fn time_all(&mut self, packets: &[Packet], first_index: u64, write: &impl Fn(&[Packet])) {
        if mode::is_counting() && !self.has_enabled_counters {
            self.out.extend(self.queue.gpu.enable_packet());
            self.has_enabled_counters = !self.out.is_empty();
        }
        let last_shown = self
            .queue
            .ring
            .write_index()
            .load(Ordering::Acquire)
            .saturating_sub(1);
        let (mut unclaimed, mut may_wait) = (first_index, self.queue.direct.is_present());
        loop {
            if unclaimed == first_index + self.done.0 as u64 {
                let plain = self.rewrite_plain_kernels(&packets[self.done.0..], unclaimed);
                unclaimed += plain as u64;
                self.done = (self.done.0 + plain, self.out.len());
            }
            let position = first_index + self.done.0 as u64;
            let Some(packet) = packets.get(self.done.0) else {
                return;
            };
            if self.has_relays {
                self.wait_for_relays(packet);
                self.done.1 = self.out.len();
            }
            test_panic("handler");
            // A tool above us may have added packets, so a kernel can stand later than its index.
            let mut ticket = None;
            while packet.is_kernel() && ticket.is_none() && unclaimed <= position {
                ticket = self
                    .queue
                    .tickets
                    .take(unclaimed)
                    .map(|context| (unclaimed, context));
                unclaimed += 1;
            }
            let index = position.min(last_shown);
            if ticket.is_none() && self.queue.has_slipped(index) {
                ticket = (self.queue.admit_late(packet, index)).map(|context| (index, context));
                may_wait = may_wait && self.wait_for_room(index, write);
            }
            match ticket {
                Some((index, context)) => self.time(packet, index, Some(context)),
                None => self.pass(packet, index),
            }
            if position == self.queue.marker_due.load(Ordering::Acquire) {
                self.mark(position);
            }
            self.done = (self.done.0 + 1, self.out.len());
        }
    }

    /// For a packet that has slipped past the gate. Those before it must be running meanwhile.
    fn wait_for_room(&mut self, index: u64, write: &impl Fn(&[Packet])) -> bool {
        // ROCr 5.2 crashes on a second write, and up to 6.3 none hands over batches.
        let may_write = self.done.0 > 0 && self.queue.session.runtime.is_at_least_6_4();
        self.queue.wait_for_room(index, || {
            if may_write {
                write(&self.out);
                self.out.clear();
                self.done.1 = 0;
            }
        })
    }

    /// A packet with the barrier bit must not start before the signals of earlier ones have fallen.
    fn wait_for_relays(&mut self, next: &Packet) {
        let (session, queue_id) = (self.queue.session, self.queue.id);
        let completion = self.completion.take();
        if !next.is_in_order() {
            return;
        }
        self.has_relays = false;
        if let Some((ours, completion)) = completion
            && session.relays.hand_over(queue_id, ours)
        {
            self.out.push(completion);
        } else if let Some(latch) = session.relays.latch(&session.runtime, queue_id) {
            self.out.push(Packet::wait_for(latch.handle()));
        }
    }

    /// Puts a probe on the packet.
    fn time(&mut self, packet: &Packet, index: u64, context: Option<Context>) {
        let (queue, session) = (&*self.queue, self.queue.session);
        let Some(probe) = self.probes.prepare() else {
            // Packets went round the gate. Only the writer can return a context, so this one is lost.
            context.inspect(|context| context.clear());
            session
                .recorder
                .lose(context.is_some().into(), Loss::Bypassed);
            return self.out.push(*packet);
        };
        let mut extras = Extras {
            substitute: context.and_then(|_| queue.clients.signal(index)),
            ..Extras::default()
        };
        let ours = extras.substitute.unwrap_or(probe.signal);
        let with_ours = packet.with_completion_signal(ours.handle());
        let is_job = mode::is_counting()
            && context.is_some()
            && queue.send_job(index, with_ours, self.turns_end != index, &mut self.out);
        if is_job {
            self.turns_end = index + 1;
        }

        let may_keep = !is_job && context.is_some() && extras.substitute.is_none();
        extras.kept = packet
            .signal()
            .filter(|&theirs| may_keep && signals::keep(theirs, ours));
        extras.replaced = packet.signal().filter(|_| extras.kept.is_none());
        if !is_job {
            self.out.push(if extras.kept.is_some() {
                *packet
            } else {
                with_ours
            });
        }
        if let Some(theirs) = extras.replaced {
            // The short way does not wait for relays.
            mode::set_irregular();
            let is_contested = signals::contest(theirs);
            if !is_contested && !signals::replace(theirs, ours) {
                session.recorder.notice(signals::FULL.into());
            }
            session.relays.owe(queue.id, theirs, ours);
            self.has_relays = true;
            self.completion =
                (packet.is_in_order() && !is_contested).then(|| (ours, packet.completion()));
            session.collector.hurry();
        }
        probe.annotate(extras);
        probe.send(index, packet, context);
        self.last_probe_index = index;
    }

    /// For a packet that gets no record.
    fn pass(&mut self, packet: &Packet, index: u64) {
        if !packet.is_kernel() && (self.turns_end == index || packet.is_in_order()) {
            self.turns_end = index + 1;
        }
        // A counted kernel behind it must know when it has ended.
        let is_awaited = packet.is_kernel() && mode::is_counting();
        if is_awaited || packet.signal().is_some_and(signals::contest) {
            return self.time(packet, index, None);
        }
        self.out.push(*packet);
        // Without a signal of ours now and then, the gate would never see the GPU's progress.
        if self.distance_from_probe(index) >= self.marker_distance {
            self.mark(index);
        }
    }

    fn distance_from_probe(&self, index: u64) -> u64 {
        (index.wrapping_sub(self.last_probe_index) as i64).max(0) as u64
    }

    fn mark(&mut self, index: u64) {
        if let Some(probe) = self.probes.prepare() {
            let marker = Packet::marker(probe.signal.handle());
            self.out.push(marker);
            probe.send(index, &marker, None);
            self.last_probe_index = index;
        }
    }
}
