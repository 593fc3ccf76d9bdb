//! The doorbell: gives each published kernel a context, on the thread that rang.
//!
//! This comes before the gate, so a packet that is held back is already in the journal, under the
//! name that its kernel had when it was submitted.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use hsaprof_capture::Dispatch;

use super::Queue;
use super::reserve::Origin;
use crate::dispatch::cause::Cause;
use crate::dispatch::kernels::KernelCache;
use crate::record::context::FreeContexts;
use crate::record::recorder::{Loss, Unseen};
use crate::sys::guard::{guard, test_panic};
use crate::sys::hsa::Packet;
use crate::sys::mode;
use crate::sys::os::spawn;

pub struct Admitter {
    /// One past the highest index that a doorbell has named.
    rung: u64,
    /// Of the last packet that began a reservation.
    pub(super) origin: Origin,
    /// A submitter that meets a closed gate harvests for itself, but not before this index.
    next_harvest: u64,
    pub(super) contexts: FreeContexts,
    pub(super) kernels: KernelCache,
}

impl Admitter {
    pub(super) fn new(contexts: FreeContexts) -> Self {
        Self {
            rung: 0,
            origin: Origin::default(),
            next_harvest: 0,
            contexts,
            kernels: KernelCache::default(),
        }
    }
}

impl Queue {
    #[inline(never)]
    pub(super) fn admit_or_give_up(&self, admitter: &mut Admitter, last_index: u64) {
        if mode::has_failed() || guard(|| self.admit(admitter, last_index)).is_none() {
            self.keep_moving();
        }
    }

    fn admit(&self, admitter: &mut Admitter, last_index: u64) {
        self.follow_direct_producer();
        let direct = self.direct.lock();
        if direct.is_some() {
            // Its packets have no notes, and are not those of the last reservation's owner.
            admitter.origin = Origin::default();
        }
        // Packets can go round us: those of a direct producer, or of one on the GPU.
        let mut index = self
            .admitted
            .load(Ordering::Relaxed)
            .max(self.ring.read_index());
        let (end, session) = (self.admissible_end(), self.session);
        let mut rung_ns = None;
        loop {
            index = if session.is_traced {
                self.admit_plain_kernels::<true>(admitter, (index, end), &mut rung_ns)
            } else {
                self.admit_plain_kernels::<false>(admitter, (index, end), &mut rung_ns)
            };
            let Some(packet) = (index < end).then(|| self.ring.packet(index)).flatten() else {
                break;
            };
            let first = self.reservations.origin(index, session.is_traced);
            let next = || (self.reservations).next_origin(index, admitter.origin, &mut rung_ns);
            admitter.origin = first.unwrap_or_else(next);
            let cause = admitter.origin.cause;
            let is_node = packet.is_kernel() && !self.prepares_graph(cause, &packet);
            let node = session.graph_launches.admit(cause, is_node);
            if mode::is_counting() && !packet.is_in_order() {
                self.jobs.note_overlap_after(index.wrapping_sub(1));
            }
            if mode::has_client() {
                // Its callback may wait for earlier kernels, which the collector then releases.
                self.admitted.store(index, Ordering::Release);
                if direct.is_some() {
                    self.release_admitted();
                }
                session.observer.packet_submitted(self, &packet);
            }
            if packet.is_kernel() {
                self.admit_kernel(admitter, index, &packet.as_kernel_dispatch(), node);
            } else {
                self.count_if_opaque(&packet);
            }
            index += 1;
        }
        test_panic("admit");
        self.admitted.store(index, Ordering::Release);
        drop(direct);
        admitter.rung = admitter.rung.max(last_index.wrapping_add(1));
        self.has_unadmitted
            .store(admitter.rung > index, Ordering::Relaxed);

        if index <= self.current_limit() {
            return self.release(index);
        }
        // Harvesting here saves the program from waiting for the collector's next round.
        if index >= admitter.next_harvest {
            admitter.next_harvest = index + self.capacity.window / 8;
            self.try_harvest();
        }
        if self.release_admitted() {
            self.session.collector.hurry();
        }
    }

    /// HIP runs a kernel of its own in the first launch of a graph that calls `malloc`.
    fn prepares_graph(&self, cause: Cause, kernel: &Packet) -> bool {
        let name = || {
            self.session
                .kernels
                .names(kernel.kernel_object())
                .display_name
        };
        self.session.graph_launches.awaits_first_node(cause) && name() == c"__amd_rocclr_initHeap"
    }

    pub(super) fn count_if_opaque(&self, packet: &Packet) {
        // A client's PM4 is what we gave it for its counters, and a tool's prepares its new queue.
        let is_for_counters =
            || packet.is_pm4() && (mode::has_client() || self.awaits_tool.load(Ordering::Relaxed));
        if packet.is_opaque() && !is_for_counters() {
            self.session.recorder.count_unseen(1, Unseen::VendorPacket);
        }
    }

    fn admit_kernel(&self, admitter: &mut Admitter, index: u64, packet: &Packet, node: u64) {
        let (session, origin) = (self.session, admitter.origin);
        let recorder = session.recorder;
        // This comes first: a client that accepts a dispatch must get its handler.
        let Some(context) = admitter.contexts.take() else {
            recorder.dispatch_ids.next();
            return recorder.lose(1, Loss::OutputStalled);
        };
        let (mut is_filtered, mut request) = (mode::is_paused(), None);
        if mode::has_client() {
            match session.observer.offer(self, index, *packet, origin) {
                Some(accepted) => {
                    (is_filtered, request) = (false, accepted.request.clone());
                    self.clients.insert(index, accepted);
                    session.collector.hurry();
                }
                None if recorder.writes_capture || session.counting.is_counting(self.gpu) => {}
                None => return admitter.contexts.put_back(context),
            }
        }
        if is_filtered {
            self.dispatch_ids.filter();
            return admitter.contexts.put_back(context);
        }
        let kernel_id = admitter
            .kernels
            .id(&session.kernels, self.agent, packet.kernel_object());
        context.submit::<true>(self.describe(index, packet, origin, kernel_id, node));
        self.tickets.issue(index, context);
        if request.is_some() || mode::is_counting() {
            self.plan_job(context, packet.kernel_object(), request);
        }
    }

    /// Counts the dispatch, and gives it its id.
    #[inline(always)]
    pub(super) fn describe(
        &self,
        index: u64,
        packet: &Packet,
        origin: Origin,
        kernel_id: u32,
        graph_node: u64,
    ) -> Dispatch {
        Dispatch {
            id: self.dispatch_ids.next(),
            queue_index: index,
            submit_ns: origin.time_ns,
            signal: packet.completion_signal(),
            kernel_id,
            queue_id: self.id,
            thread_id: origin.thread_id,
            correlation_id: origin.cause.correlation_id,
            stream_id: origin.cause.target.stream_id,
            graph_id: origin.cause.target.graph_id,
            graph_node: graph_node as u32,
            stack_id: origin.cause.stack_id,
            grid_size: packet.grid_size(),
            private_segment_size: packet.private_segment_size(),
            group_segment_size: packet.group_segment_size(),
            workgroup_size: packet.workgroup_size(),
            ..Dispatch::default()
        }
    }

    /// Hardware waits for a packet that was rung before it was published, and needs no second
    /// ring. So the collector rings for it. True while such a packet may be due.
    pub(super) fn admit_waiting(self: &Arc<Self>) -> bool {
        let next = self.admitted.load(Ordering::Acquire);
        let has_unadmitted =
            self.has_unadmitted.load(Ordering::Relaxed) && next < self.load_write_index();
        if has_unadmitted && next < self.admissible_end() && self.ring.is_published(next) {
            if !mode::has_client() {
                self.ring_for(next);
            } else if !self.has_admitting_thread.swap(true, Ordering::AcqRel) {
                // A client's callback may wait for earlier kernels, and so for the collector.
                let queue = self.clone();
                let aside = spawn("hsaprof-admit", move || {
                    if let Some(_held) = queue.session.runtime.lease.hold() {
                        queue.ring_for(next);
                    }
                    queue.has_admitting_thread.store(false, Ordering::Release);
                });
                self.has_admitting_thread
                    .fetch_and(aside.is_ok(), Ordering::AcqRel);
            }
        }
        has_unadmitted
    }

    fn ring_for(&self, index: u64) {
        let admit = |admitter: &mut Admitter| self.admit_or_give_up(admitter, index);
        self.admitter.run(admit, admit);
    }

    /// A whole ring past the read index, a valid header is still that of an earlier packet.
    fn admissible_end(&self) -> u64 {
        self.load_write_index()
            .min(self.ring.read_index() + self.ring.size())
    }
}
