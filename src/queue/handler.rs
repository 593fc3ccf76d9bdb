//! Rewrites packets on their way to the hardware ring. The runtime calls it under the queue's lock.
//!
//! A timed kernel gets one of our signals. The program's own moves to a barrier that waits for
//! ours, so the GPU completes it and no host thread is in the way.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::gate::MAX_BATCH;
use super::{Queue, probes};
use crate::context::Context;
use crate::guard::{guard, test_panic};
use crate::hsa::Packet;
use crate::mode;
use crate::recorder::Loss;
use crate::signal_times::{self, Alias};

pub struct Handler {
    queue: Arc<Queue>,
    probes: probes::Sender,
    last_probe_index: u64,
    /// The index after that of the last kernel with a signal of its own.
    after_barrier: u64,
    has_enabled_counters: bool,
    /// What was rewritten last, by the short way and by the long one.
    plain: Packet,
    out: Vec<Packet>,
}

impl Handler {
    pub(super) fn new(queue: Arc<Queue>, first_index: u64, probes: probes::Sender) -> Self {
        Self {
            queue,
            probes,
            last_probe_index: first_index.wrapping_sub(1),
            after_barrier: u64::MAX,
            has_enabled_counters: false,
            plain: Packet::marker(0),
            out: Vec::with_capacity(2 * MAX_BATCH as usize),
        }
    }

    /// The short way, for a kernel with no signal of its own, as HIP launches them. It does what
    /// [`Self::rewrite`] would, or nothing at all. It cannot panic.
    #[inline(always)]
    pub fn rewrite_plain_kernel(&mut self, packet: &Packet, index: u64) -> Option<&Packet> {
        if !(mode::is_plain() && packet.is_kernel_dispatch() && packet.completion_signal() == 0) {
            return None;
        }
        let context = self.queue.tickets.take(index)?;
        let Some(probe) = self.probes.prepare() else {
            self.queue.tickets.issue(index, context);
            return None;
        };
        self.plain = packet.with_completion_signal(probe.signal.handle());
        probe.send(index, packet, Some(context));
        self.last_probe_index = index;
        Some(&self.plain)
    }

    /// What to submit for `packets`, the first of which has `first_index` in the program's ring.
    pub fn rewrite(&mut self, packets: &[Packet], first_index: u64) -> &[Packet] {
        if mode::has_failed() || guard(|| self.time_all(packets, first_index)).is_none() {
            self.queue
                .fallback
                .pass(packets, first_index, &mut self.out);
        }
        self.queue.stop_before(first_index + packets.len() as u64);
        &self.out
    }

    fn time_all(&mut self, packets: &[Packet], first_index: u64) {
        self.out.clear();
        if mode::is_counting() && !self.has_enabled_counters {
            self.out.extend(self.queue.gpu.enable_packet());
            self.has_enabled_counters = !self.out.is_empty();
        }
        let last_shown = (self.queue.ring.write_index().load(Ordering::Acquire)).saturating_sub(1);
        let mut unclaimed = first_index;
        for (packet, position) in packets.iter().zip(first_index..) {
            // A tool above us may have added packets, so a kernel can stand later than its index.
            let mut indices = (unclaimed..=position).filter(|_| packet.is_kernel());
            match indices.find_map(|index| Some((index, self.queue.tickets.take(index)?))) {
                Some((index, context)) => {
                    unclaimed = index + 1;
                    self.time(packet, index, context);
                }
                None => self.pass(packet, position.min(last_shown)),
            }
            if position == self.queue.marker_due.load(Ordering::Acquire) {
                self.mark(position);
            }
        }
        test_panic("handler");
    }

    fn time(&mut self, packet: &Packet, index: u64, context: Context) {
        let recorder = self.queue.session.recorder;
        // If its barrier stalls, this tells whether the kernel has even started.
        if packet.completion_signal() != 0 && self.distance_from_probe(index) > 1 {
            self.mark(index - 1);
        }
        let Some(probe) = self.probes.prepare() else {
            // Packets went round the gate. Only the writer can return a context, so this one is lost.
            context.clear();
            recorder.lose(1, Loss::Bypassed);
            return self.pass(packet, index);
        };
        let substitute = self.queue.clients.signal(index);
        let carried = substitute.unwrap_or(probe.signal);
        let mut kernel = packet.with_completion_signal(carried.handle());
        let is_job = mode::is_counting() && self.queue.send_job(index, kernel, &mut self.out);
        let (mut alias, mut theirs) = (None, 0);
        match is_job {
            true => kernel = kernel.in_order(),
            false => self.out.push(kernel),
        }
        if packet.completion_signal() != 0 {
            if is_job {
                self.out.push(packet.completion_after(0).in_order());
            } else {
                self.out.push(packet.completion_after(carried.handle()));
                (theirs, self.after_barrier) = (packet.completion_signal(), index + 1);
            }
            alias = Alias::new(packet.completion_signal(), carried);
            if alias.is_none() {
                recorder.notice(signal_times::FULL.into());
            }
        }
        probe.annotate(substitute, alias, theirs);
        probe.send(index, &kernel, Some(context));
        self.last_probe_index = index;
    }

    /// Without a signal of ours now and then, the gate would never see the GPU's progress.
    fn pass(&mut self, packet: &Packet, index: u64) {
        self.out.push(*packet);
        signal_times::forget(packet.completion_signal());
        let queue = &self.queue;
        if packet.is_kernel() && index >= queue.admitted.load(Ordering::Acquire) {
            queue.session.recorder.dispatch_ids.next();
            queue.session.recorder.lose(1, Loss::Bypassed);
        }
        // Only we are holding it up, and without a probe nobody would notice.
        let is_delayed = index == self.after_barrier && !Packet::has_barrier_bit(packet.header());
        let gap = self.distance_from_probe(index);
        if is_delayed || gap >= (queue.capacity.window / 4).max(1) {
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
