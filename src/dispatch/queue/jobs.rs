//! The dispatches of one queue that take a turn on the GPU's counters. Each becomes:
//!
//! ```text
//! barrier ─► barrier ─► start ───► kernel ─► barrier ─────────────► read ─► stop
//! `reached`  `granted`  `started`            the kernel, or `freed`         `done`
//! ```
//!
//! The collector sees `reached` fall, waits for the queue's turn, and lowers `granted`. So the
//! submitter never waits. The gate lets only a few jobs through at a time, which bounds their slots
//! in the ring and their buffers.
//!
//! A kernel may be waiting for a later packet of its queue. So none of these packets has a barrier
//! bit that the kernel lacks, and the collector can **free** a job: it disables the commands of the
//! counters, which would wait for the kernel, and lowers `freed`. That kernel is not counted.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::Queue;
use crate::counters::{Choice, Kernel, Overlap, Request, TurnId, Turns};
use crate::record::context::Context;
use crate::sys::hsa::{Packet, Pm4, Runtime, Signal};
use crate::sys::mode;
use crate::sys::os::now_ns;

/// The gate's room for this many packets holds the six that a job adds.
const ROOM_PER_JOB: u64 = 3;

const UNFINISHED: &str = "the queue or the profiler ended first";

pub struct Jobs {
    at_once: usize,
    /// Every kernel below this index has ended.
    ended_before: AtomicU64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// In the order of the queue.
    pending: VecDeque<Job>,
    /// Freed, and waiting for their kernels to end.
    freed: Vec<Job>,
    /// Settled, and waiting for their kernels to be harvested.
    settled: VecDeque<(u64, Arc<Request>)>,
    spare: Vec<Signals>,
    is_closed: bool,
}

struct Job {
    index: u64,
    turn: TurnId,
    /// `None` if it only takes its turn.
    request: Option<Arc<Request>>,
    /// Whether the program lets the next packet start before this kernel has ended.
    may_overlap: bool,
    /// Once it has passed the handler.
    sent: Option<Sent>,
}

struct Sent {
    signals: Signals,
    /// The signal on the kernel. It is not armed again until the job is settled.
    kernel: Signal,
    packets: Option<Pm4>,
    /// The kernel's barrier bit.
    is_in_order: bool,
    /// Whether kernels in front of it took no turn, and so may still be running.
    follows_others: bool,
    reached_ns: Option<u64>,
    granted_ns: Option<u64>,
}

#[derive(Clone, Copy)]
struct Signals {
    reached: Signal,
    granted: Signal,
    started: Signal,
    freed: Signal,
    done: Signal,
}

/// What became of the job at the head of the queue.
enum Step {
    Waiting,
    Freed,
    Ended(Option<&'static str>),
}

/// The packets that must not be harvested yet, because their values are still to come.
pub struct Unsettled {
    /// No packet below this index is one.
    first: u64,
    first_pending: u64,
    freed: Vec<u64>,
}

impl Unsettled {
    pub const NONE: Self = Self {
        first: u64::MAX,
        first_pending: u64::MAX,
        freed: Vec::new(),
    };

    #[inline(always)]
    pub fn has(&self, index: u64) -> bool {
        index >= self.first && (index >= self.first_pending || self.freed.contains(&index))
    }
}

impl Jobs {
    pub fn new(window: u64) -> Self {
        Self {
            at_once: (window / (4 * ROOM_PER_JOB)).clamp(1, 8) as usize,
            ended_before: AtomicU64::new(0),
            state: Mutex::default(),
        }
    }

    fn add(&self, job: Job) {
        let mut state = self.state.lock();
        if state.is_closed {
            state.settle(job, Some(UNFINISHED));
        } else {
            state.pending.push_back(job);
        }
    }

    /// The packet after the one at `index` has no barrier bit.
    pub fn note_overlap_after(&self, index: u64) {
        if let Some(job) = self.state.lock().pending.back_mut() {
            job.may_overlap |= job.index == index;
        }
    }

    pub fn note_all_ended_before(&self, index: u64) {
        self.ended_before.store(index, Relaxed);
    }

    /// What is left of the gate's `limit`.
    pub fn narrow(&self, limit: u64) -> u64 {
        let State { pending, freed, .. } = &*self.state.lock();
        let with_jobs = limit.saturating_sub(ROOM_PER_JOB * self.at_once as u64);
        let freed = freed.iter().filter_map(|job| job.sent.as_ref());
        let in_ring = freed
            .filter(|sent| !sent.signals.done.has_completed())
            .count();
        let limit = match pending.front() {
            _ if in_ring > 0 => with_jobs,
            Some(first) => limit.min(first.index).max(with_jobs),
            None => limit,
        };
        let one_too_many = pending.get(self.at_once.saturating_sub(in_ring));
        limit.min(one_too_many.map_or(u64::MAX, |job| job.index))
    }

    pub fn unsettled(&self) -> Unsettled {
        let state = self.state.lock();
        let first_pending = state.pending.front().map_or(u64::MAX, |job| job.index);
        Unsettled {
            first: state.freed.first().map_or(first_pending, |job| job.index),
            first_pending,
            freed: state.freed.iter().map(|job| job.index).collect(),
        }
    }

    pub fn take_settled(&self, index: u64) -> Option<Arc<Request>> {
        let settled = &mut self.state.lock().settled;
        let place = settled.iter().position(|&(other, _)| other == index)?;
        Some(settled.remove(place)?.1)
    }

    /// Once no packet can still complete.
    pub fn destroy_signals(&self, runtime: &Runtime) {
        for signal in self.state.lock().spare.drain(..).flat_map(Signals::all) {
            runtime.destroy_signal(signal);
        }
    }
}

impl Queue {
    /// At the doorbell. `of_client` is what the observer has asked for.
    pub(super) fn plan_job(&self, context: Context, object: u64, of_client: Option<Arc<Request>>) {
        let (session, dispatch) = (self.session, context.dispatch());
        let name = session.kernels.names(object).display_name;
        let choice = session
            .counting
            .choose(self.gpu, &dispatch, Kernel { name, object });
        let request = match (of_client, choice) {
            (None, None) => return,
            (Some(request), _) if self.gpu.is_standalone() => {
                return request.settle(Err("a standalone context has the counters".into()));
            }
            (None, Some(Choice::Skip)) => None,
            (None, Some(Choice::Count(request))) => Some(request),
            (Some(request), choice) => {
                if let Some(Choice::Count(_)) = choice {
                    let text = "kernels that the program counts by itself get only its counters";
                    session.recorder.notice(text.into());
                }
                Some(request)
            }
        };
        mode::set_counting();
        self.jobs.add(Job {
            index: dispatch.queue_index,
            turn: TurnId {
                dispatch_id: dispatch.id,
                kernel_id: dispatch.kernel_id,
            },
            request,
            may_overlap: false,
            sent: None,
        });
        session.collector.hurry();
    }

    /// In the handler: adds the packets of the job at `index`, with `kernel` among them. False if
    /// there is no such job. It `follows_others` if earlier kernels took no turn.
    pub(super) fn send_job(
        &self,
        index: u64,
        kernel: Packet,
        follows_others: bool,
        out: &mut Vec<Packet>,
    ) -> bool {
        let state = &mut *self.jobs.state.lock();
        let mut near = state
            .pending
            .iter_mut()
            .take_while(|job| job.index <= index);
        let (Some(job), Some(ours)) = (near.find(|job| job.index == index), kernel.signal()) else {
            return false;
        };
        let Some(signals) = state
            .spare
            .pop()
            .or_else(|| Signals::create(&self.session.runtime))
        else {
            return false;
        };
        signals.all().into_iter().for_each(Signal::arm);
        let packets = job.request.as_ref().and_then(|request| {
            let packets = request.profile.take_packets();
            packets.map_err(|cause| request.settle(Err(cause))).ok()
        });

        // The packet processor runs each buffer of commands to its end before the next packet, so
        // they need no barrier bit. rocprofiler v1 gives them none either.
        let nothing = Packet::marker(0);
        let (start, read, stop) = match &packets {
            Some(packets) => (packets.start, packets.read, packets.stop),
            None => (nothing, None, nothing),
        };
        out.extend([
            kernel.arrival(signals.reached.handle()),
            Packet::wait_for(signals.granted.handle()),
            start
                .in_any_order()
                .with_completion_signal(signals.started.handle()),
            kernel,
            Packet::wait_for_either(ours.handle(), signals.freed.handle()),
        ]);
        // Reading sets the counters running again, so it comes first.
        out.extend(read.map(Packet::in_any_order));
        out.push(
            stop.in_any_order()
                .with_completion_signal(signals.done.handle()),
        );
        job.sent = Some(Sent {
            signals,
            kernel: ours,
            packets,
            is_in_order: kernel.is_in_order(),
            follows_others,
            reached_ns: None,
            granted_ns: None,
        });
        true
    }

    /// On the collector: grants the queue's turn, and decodes what is done. True while any is left.
    pub(super) fn advance_jobs(&self) -> bool {
        let (state, turns) = (&mut *self.jobs.state.lock(), self.gpu.turns());
        let ended: Vec<_> = state.freed.extract_if(.., |job| job.is_done()).collect();
        for job in ended {
            let overlap = turns.leave(job.turn).err().unwrap_or(Overlap::Kernel);
            state.settle(job, Some(overlap.explain()));
        }
        while let Some(mut job) = state.pending.pop_front() {
            match self.advance(&mut job, turns, !state.freed.is_empty()) {
                Step::Freed => state.freed.push(job),
                Step::Ended(failure) => state.settle(job, failure),
                Step::Waiting => {
                    state.pending.push_front(job);
                    break;
                }
            }
        }
        !state.pending.is_empty() || !state.freed.is_empty()
    }

    fn advance(&self, job: &mut Job, turns: &Turns, follows_freed: bool) -> Step {
        if job.is_done() {
            return Step::Ended(turns.leave(job.turn).err().map(Overlap::explain));
        }
        let Some(sent) = &mut job.sent else {
            let has_passed = self.ring.read_index() > job.index;
            return if has_passed {
                Step::Ended(Some("no signals could be made for counting"))
            } else {
                Step::Waiting
            };
        };
        let (now_ns, timeout_ns) = (now_ns(), self.session.turn_timeout_ns);
        let is_freed = match sent.granted_ns {
            Some(since_ns) => {
                job.may_overlap
                    && !sent.kernel.has_completed()
                    && turns.check_overdue(job.turn, now_ns - since_ns > timeout_ns)
                    && sent.free()
            }
            // It cannot be alone. A GPU may hold `reached` back until the freed kernel has ended.
            None if follows_freed && !sent.is_in_order => {
                turns.ask(job.turn, now_ns, timeout_ns).is_some() && sent.free()
            }
            None if !sent.signals.reached.has_completed() => false,
            None => {
                let is_alone = sent.is_in_order
                    || !sent.follows_others
                    || self.jobs.ended_before.load(Relaxed) >= job.index;
                let is_late = now_ns - *sent.reached_ns.get_or_insert(now_ns) > timeout_ns;
                let ask = || turns.ask(job.turn, now_ns, timeout_ns);
                match (is_alone || is_late).then(ask).flatten() {
                    Some(Ok(())) if is_alone => {
                        sent.granted_ns = Some(now_ns);
                        sent.signals.granted.set(0);
                        false
                    }
                    Some(_) => sent.free(),
                    None => false,
                }
            }
        };
        if is_freed { Step::Freed } else { Step::Waiting }
    }

    /// Leaves nothing on the GPU waiting for us. The ring is not touched.
    pub(in crate::dispatch) fn close_jobs(&self) {
        let (state, turns) = (&mut *self.jobs.state.lock(), self.gpu.turns());
        state.is_closed = true;
        let freed = std::mem::take(&mut state.freed)
            .into_iter()
            .map(|job| (job, true));
        let pending = std::mem::take(&mut state.pending)
            .into_iter()
            .map(|job| (job, false));
        for (mut job, is_freed) in freed.chain(pending) {
            let overlap = turns
                .leave(job.turn)
                .err()
                .or(is_freed.then_some(Overlap::Kernel));
            if job.is_done() {
                state.settle(job, overlap.map(Overlap::explain));
                continue;
            }
            // The GPU may still use its signals and buffers, so they are never reused or freed.
            if let Some(mut sent) = job.sent.take().filter(|_| !is_freed) {
                sent.free();
                sent.signals.freed.set(0);
            }
            state.settle(job, Some(UNFINISHED));
        }
    }
}

impl Job {
    fn is_done(&self) -> bool {
        let sent = self.sent.as_ref();
        sent.is_some_and(|sent| sent.signals.done.has_completed() && sent.kernel.has_completed())
    }
}

impl Sent {
    /// False if the packet processor may be running the commands, which must then stay as they are.
    fn free(&mut self) -> bool {
        // Before the grant it stands at the second barrier. Afterwards it stands at the third, and
        // stays there as long as the kernel's signal is one too high.
        let is_granted = self.granted_ns.is_some();
        if is_granted && !(self.signals.started.has_completed() && self.kernel.exchange(1, 2)) {
            return false;
        }
        if let Some(packets) = &mut self.packets {
            packets.disable();
        }
        self.signals.freed.set(0);
        self.signals.granted.set(0);
        if is_granted {
            self.kernel.add(-1);
        }
        true
    }
}

impl State {
    fn settle(&mut self, job: Job, failure: Option<&str>) {
        self.spare
            .extend(job.sent.as_ref().map(|sent| sent.signals));
        let Some(request) = job.request else { return };
        if let Some(cause) = failure {
            request.settle(Err(cause.into()));
        }
        if let Some(packets) = job.sent.and_then(|sent| sent.packets) {
            if failure.is_none() {
                request.settle(request.profile.decode(&packets));
            }
            request.profile.give_back(packets);
        }
        self.settled.push_back((job.index, request));
    }
}

impl Signals {
    fn create(runtime: &Runtime) -> Option<Self> {
        let create = || runtime.create_signal().ok();
        Some(Self {
            reached: create()?,
            granted: create()?,
            started: create()?,
            freed: create()?,
            done: create()?,
        })
    }

    fn all(self) -> [Signal; 5] {
        [
            self.reached,
            self.granted,
            self.started,
            self.freed,
            self.done,
        ]
    }
}
