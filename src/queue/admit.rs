//! The doorbell: gives each published kernel a context, on the thread that rang.
//!
//! This comes before the gate, so a packet that is held back is already in the journal, under the
//! name that its kernel had when it was submitted.

use std::sync::atomic::Ordering;

use hsaprof_capture::Dispatch;
use rtrb::Producer;

use super::reserve::Origin;
use super::{Queue, Ticket};
use crate::context::FreeContexts;
use crate::hsa::Packet;
use crate::kernels::KernelCache;
use crate::os::{now_ns, thread_id};
use crate::recorder::Loss;
use crate::v1;

pub struct Admitter {
    /// The next packet to admit.
    next: u64,
    /// One past the highest index that a doorbell has named.
    rung: u64,
    /// Of the last packet that began a reservation.
    origin: Origin,
    /// A submitter that meets a closed gate harvests for itself, but not before this index.
    next_harvest: u64,
    kernels: KernelCache,
    contexts: FreeContexts,
    tickets: Producer<Ticket>,
}

impl Admitter {
    pub(super) fn new(first_index: u64, contexts: FreeContexts, tickets: Producer<Ticket>) -> Self {
        Self {
            next: first_index,
            rung: first_index,
            origin: Origin::default(),
            next_harvest: 0,
            kernels: KernelCache::default(),
            contexts,
            tickets,
        }
    }
}

impl Queue {
    #[inline(always)]
    pub fn doorbell(&self, last_index: u64) {
        self.admitter.run(|admitter| {
            admitter.rung = admitter.rung.max(last_index.wrapping_add(1));
            self.admit_published(admitter);
            self.admitted.store(admitter.next, Ordering::Release);
            (self.owed).store(admitter.rung > admitter.next, Ordering::Relaxed);
            if admitter.next <= self.limit.load(Ordering::Acquire) {
                self.release(admitter.next);
            } else {
                self.meet_closed_gate(admitter);
            }
        });
    }

    /// Hardware waits for a packet that was rung before it was published, and needs no second
    /// ring. So the collector rings for it.
    pub(super) fn admit_owed(&self) -> bool {
        let owed = self.owed.load(Ordering::Relaxed);
        let next = self.admitted.load(Ordering::Acquire);
        if owed && next < self.admissible_end() && self.ring.packet(next).is_some() {
            self.doorbell(next);
        }
        owed
    }

    /// A whole ring past the read index, a valid header is still that of an earlier packet.
    #[inline(always)]
    fn admissible_end(&self) -> u64 {
        (self.load_write_index()).min(self.ring.read_index() + self.ring.size())
    }

    #[inline(always)]
    fn admit_published(&self, admitter: &mut Admitter) {
        let end = self.admissible_end();
        while admitter.next < end
            && let Some(packet) = self.ring.packet(admitter.next)
        {
            admitter.origin = (self.reservations.origin(admitter.next))
                .unwrap_or_else(|| later_in_reservation(admitter.origin));
            if packet.is_kernel_dispatch() {
                match v1::has_client() {
                    false => self.issue_ticket(admitter, &packet, None),
                    true => self.offer_to_client(admitter, packet),
                }
            }
            admitter.next += 1;
        }
    }

    #[cold]
    fn offer_to_client(&self, admitter: &mut Admitter, packet: Packet) {
        let client = v1::offer(self, admitter.next, packet, admitter.origin.time_ns);
        if client.is_some() || self.session.recorder.writes_capture {
            self.issue_ticket(admitter, &packet, client);
        }
    }

    #[inline(always)]
    fn issue_ticket(
        &self,
        admitter: &mut Admitter,
        packet: &Packet,
        client: Option<Box<v1::Client>>,
    ) {
        let recorder = self.session.recorder;
        let kernel_id = (admitter.kernels).id(self.session, self.agent, packet.kernel_object());
        let id = recorder.next_dispatch_id();
        let Some(context) = admitter.contexts.take() else {
            return recorder.lose(1, Loss::OutputStalled);
        };
        let index = admitter.next;
        context.submit(Dispatch {
            id,
            queue_index: index,
            submit_ns: admitter.origin.time_ns,
            signal: packet.completion_signal(),
            kernel_id,
            queue_id: self.id,
            thread_id: admitter.origin.thread_id,
            grid_size: packet.grid_size(),
            private_segment_size: packet.private_segment_size(),
            group_segment_size: packet.group_segment_size(),
            workgroup_size: packet.workgroup_size(),
            ..Dispatch::default()
        });
        // There is room for a ticket for each slot of the program's ring.
        if admitter
            .tickets
            .push(Ticket {
                index,
                context,
                client,
            })
            .is_err()
        {
            context.clear();
            recorder.lose(1, Loss::Bypassed);
        }
    }

    /// Harvesting here saves the program from waiting for the collector's next round.
    #[cold]
    fn meet_closed_gate(&self, admitter: &mut Admitter) {
        if admitter.next >= admitter.next_harvest {
            admitter.next_harvest = admitter.next + self.capacity.window / 8;
            self.try_harvest();
        }
        if self.release_admitted() {
            self.session.collector.hurry();
        }
    }
}

/// The rest of a reservation may be published long after it was made, so its owner's doorbell
/// gives the better time.
#[cold]
fn later_in_reservation(first: Origin) -> Origin {
    let thread_id = thread_id();
    if first.thread_id != thread_id && first.thread_id != 0 {
        return first;
    }
    let time_ns = now_ns();
    Origin { thread_id, time_ns }
}
