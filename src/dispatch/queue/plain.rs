//! The short ways through `admit`, for kernels that need nothing special, and for a pause.
//! Each does what the long way would, or nothing at all.

use std::sync::atomic::Ordering;

use super::Queue;
use super::admit::Admitter;
use super::reserve::Origin;
use crate::record::context::Context;
use crate::sys::hsa::Packet;
use crate::sys::mode;
use crate::sys::sync::prefetch_after;

impl Queue {
    #[inline(always)]
    pub(in crate::dispatch) fn doorbell<const IS_TRACED: bool>(&self, last_index: u64) {
        if mode::is_only_paused() {
            self.ring_as::<IS_TRACED, true>(last_index);
        } else if mode::is_plain() {
            self.ring_as::<IS_TRACED, false>(last_index);
        } else {
            self.ring_the_long_way(last_index);
        }
    }

    #[inline(never)]
    extern "C" fn ring_the_long_way(&self, last_index: u64) {
        // Not afterwards: once another thread has rung for us, the program may destroy the queue.
        self.direct.wait_for_ringer();
        self.admitter.run(
            |admitter| self.admit_or_give_up(admitter, last_index),
            |admitter| self.admit_for_others(admitter),
        );
    }

    /// What they rang is not known here. It is no more than they have reserved.
    fn admit_for_others(&self, admitter: &mut Admitter) {
        self.admit_or_give_up(admitter, self.load_write_index().wrapping_sub(1));
    }

    /// A function that cannot unwind is jumped to, so each saves only the registers that it needs.
    #[inline(never)]
    extern "C" fn ring_as<const IS_TRACED: bool, const IS_PAUSED: bool>(&self, last_index: u64) {
        self.admitter.run(
            #[inline(always)]
            |admitter| {
                if self
                    .admit_plain_kernel::<IS_TRACED, IS_PAUSED>(admitter, last_index)
                    .is_none()
                {
                    self.admit_or_give_up(admitter, last_index);
                }
            },
            |admitter| self.admit_for_others(admitter),
        );
    }

    /// For one kernel that has run before, with nothing else waiting and the gate open. It cannot panic.
    #[inline(always)]
    fn admit_plain_kernel<const IS_TRACED: bool, const IS_PAUSED: bool>(
        &self,
        admitter: &mut Admitter,
        index: u64,
    ) -> Option<()> {
        let end = index.wrapping_add(1);
        let is_alone = self.admitted.load(Ordering::Relaxed) == index
            && self.ring.read_index() == index
            && self.load_write_index() == end;
        if !(is_alone && index < self.limit.load(Ordering::Acquire)) {
            return None;
        }
        let packet = self.ring.kernel_dispatch(index)?;
        if IS_PAUSED {
            if IS_TRACED {
                let origin = self.reservations.origin(index, true)?;
                self.session.graph_launches.admit(origin.cause, true);
            }
            self.dispatch_ids.filter();
        } else {
            // The program is about to write there.
            prefetch_after::<{ 2 * size_of::<Packet>() }, _>(packet);
            let origin = self.reservations.origin(index, IS_TRACED)?;
            let kernel_id = admitter.kernels.recent(packet.kernel_object())?;
            let context = admitter.contexts.take_at_hand()?;
            self.issue::<IS_TRACED>(index, packet, origin, kernel_id, context);
        }
        self.admitted.store(end, Ordering::Release);
        // The runtime has taken all that was admitted, so nobody else is raising this.
        self.ring.write_index().store(end, Ordering::Release);
        self.ring.ring_doorbell(index);
        Some(())
    }

    /// For a batch, such as a graph, and for kernels that wait at the gate. It admits those from
    /// `index` on, and gives the index of the first that it leaves.
    pub(super) fn admit_plain_kernels<const IS_TRACED: bool>(
        &self,
        admitter: &mut Admitter,
        (mut index, end): (u64, u64),
        rung_ns: &mut Option<u64>,
    ) -> u64 {
        while index < end && (mode::is_plain() || mode::is_only_paused()) {
            // The first packet of a reservation has a time of its own.
            let (origin, alike_end) = match self.reservations.origin(index, IS_TRACED) {
                Some(first) => (first, index + 1),
                None => {
                    let origin = (self.reservations).next_origin(index, admitter.origin, rung_ns);
                    (origin, end)
                }
            };
            let next = if IS_TRACED && self.session.graph_launches.awaits_first_node(origin.cause) {
                index
            } else if mode::is_paused() {
                self.admit_alike::<IS_TRACED, true>(admitter, (index, alike_end), origin)
            } else {
                self.admit_alike::<IS_TRACED, false>(admitter, (index, alike_end), origin)
            };
            if next == index {
                break;
            }
            admitter.origin = origin;
            admitter.origin.cause.place = origin.cause.place.after((next - index - 1) as u32);
            index = next;
        }
        index
    }

    /// Kernels whose origins differ only in their place. Gives the index after them.
    #[inline(never)]
    fn admit_alike<const IS_TRACED: bool, const IS_PAUSED: bool>(
        &self,
        admitter: &mut Admitter,
        (mut index, end): (u64, u64),
        mut origin: Origin,
    ) -> u64 {
        while let Some(packet) = self.ring.kernel_dispatch(index) {
            if IS_PAUSED {
                if IS_TRACED {
                    self.session.graph_launches.admit(origin.cause, true);
                }
                self.dispatch_ids.filter();
            } else if let Some(kernel_id) = admitter.kernels.recent(packet.kernel_object())
                && let Some(context) = admitter.contexts.take_at_hand()
            {
                self.issue::<IS_TRACED>(index, packet, origin, kernel_id, context);
            } else {
                break;
            }
            index += 1;
            if IS_TRACED {
                origin.cause.place = origin.cause.place.after(1);
            }
            if index == end || self.reservations.origin(index, false).is_some() {
                break;
            }
        }
        index
    }

    #[inline(always)]
    fn issue<const IS_TRACED: bool>(
        &self,
        index: u64,
        packet: &Packet,
        origin: Origin,
        kernel_id: u32,
        context: Context,
    ) {
        let launches = &self.session.graph_launches;
        let node = if IS_TRACED {
            launches.admit(origin.cause, true)
        } else {
            0
        };
        context.submit::<IS_TRACED>(self.describe(index, packet, origin, kernel_id, node));
        self.tickets.issue(index, context);
    }
}
