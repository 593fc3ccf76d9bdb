//! Rewrites packets on their way to the hardware ring. The runtime calls it under the queue's lock.
//!
//! A timed kernel gets one of our signals. The program's own moves to a barrier behind it, so the
//! GPU completes it and no host thread is in the way.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use rtrb::{Consumer, Producer};

use super::gate::MAX_BATCH;
use super::{Probe, Queue, Ticket};
use crate::hsa::{Packet, Signal};
use crate::recorder::Loss;
use crate::signal_times::{self, Alias};

pub struct Handler {
    queue: Arc<Queue>,
    tickets: Consumer<Ticket>,
    signals: Consumer<Signal>,
    probes: Producer<Probe>,
    last_probe_index: u64,
    out: Vec<Packet>,
}

impl Handler {
    pub(super) fn new(
        queue: Arc<Queue>,
        first_index: u64,
        tickets: Consumer<Ticket>,
        signals: Consumer<Signal>,
        probes: Producer<Probe>,
    ) -> Self {
        Self {
            queue,
            tickets,
            signals,
            probes,
            last_probe_index: first_index,
            out: Vec::with_capacity(2 * MAX_BATCH as usize),
        }
    }

    /// What to submit for `packets`, the first of which has `first_index` in the program's ring.
    #[inline(always)]
    pub fn rewrite(&mut self, packets: &[Packet], first_index: u64) -> &[Packet] {
        self.out.clear();
        for (packet, index) in packets.iter().zip(first_index..) {
            // A tool above us may have added packets, so `index` can be ahead of the ticket's.
            if packet.is_kernel_dispatch()
                && self
                    .tickets
                    .peek()
                    .is_ok_and(|ticket| ticket.index <= index)
                && let Ok(ticket) = self.tickets.pop()
            {
                self.time(packet, ticket, first_index);
            } else {
                self.pass(packet, first_index);
            }
        }
        &self.out
    }

    #[inline(always)]
    fn time(&mut self, packet: &Packet, ticket: Ticket, first_index: u64) {
        if ticket.index < first_index {
            return self.abandon(packet, ticket, first_index);
        }
        let Ok(signal) = self.signals.pop() else {
            return self.abandon(packet, ticket, first_index);
        };
        let mut probe = Probe {
            index: ticket.index,
            signal,
            context: Some(ticket.context),
            client: ticket.client,
            alias: None,
            has_barrier_bit: packet.has_barrier_bit(),
        };
        let carried = probe.carried_signal();
        self.out
            .push(packet.with_completion_signal(carried.handle()));
        if packet.completion_signal() != 0 {
            probe.alias = self.move_signal(packet, carried);
        }
        self.send(probe);
    }

    #[inline(never)]
    fn move_signal(&mut self, packet: &Packet, ours: Signal) -> Option<Alias> {
        self.out.push(packet.completion_barrier());
        let alias = Alias::new(packet.completion_signal(), ours);
        if alias.is_none() {
            self.queue
                .session
                .recorder
                .notice(signal_times::FULL.into());
        }
        alias
    }

    /// Without a signal of ours now and then, the gate would never see the GPU's progress.
    #[inline(never)]
    fn pass(&mut self, packet: &Packet, index: u64) {
        self.out.push(*packet);
        signal_times::forget(packet.completion_signal());
        let queue = &self.queue;
        if packet.is_kernel_dispatch() && index >= queue.admitted.load(Ordering::Acquire) {
            queue.session.recorder.next_dispatch_id();
            queue.session.recorder.lose(1, Loss::Bypassed);
        }
        if index.saturating_sub(self.last_probe_index) >= (queue.capacity.window / 4).max(1)
            && let Ok(signal) = self.signals.pop()
        {
            self.out.push(Packet::marker(signal.handle()));
            self.send(Probe {
                index,
                signal,
                context: None,
                client: None,
                alias: None,
                has_barrier_bit: false,
            });
        }
    }

    /// Only when packets went round the gate, or another tool removed one. The context is lost to
    /// the pool, since only the writer can return it.
    #[cold]
    fn abandon(&mut self, packet: &Packet, mut ticket: Ticket, first_index: u64) {
        loop {
            ticket.context.clear();
            self.queue.session.recorder.lose(1, Loss::Bypassed);
            // Catch up, or every later kernel would meet a stale ticket too.
            let is_due = self
                .tickets
                .peek()
                .is_ok_and(|next| next.index <= first_index);
            match is_due.then(|| self.tickets.pop()) {
                Some(Ok(next)) => ticket = next,
                _ => return self.pass(packet, first_index),
            }
        }
    }

    #[inline(always)]
    fn send(&mut self, probe: Probe) {
        self.last_probe_index = probe.index;
        // There is room for a probe for each signal.
        let _ = self.probes.push(probe);
    }
}

impl Probe {
    /// The signal on the packet. A client of the v1 API was shown one of its own in advance.
    #[inline(always)]
    pub(super) fn carried_signal(&self) -> Signal {
        (self.client.as_ref()).map_or(self.signal, |client| client.signal)
    }
}
