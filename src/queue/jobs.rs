//! The dispatches of one queue that take a turn on the GPU's counters. Each becomes:
//!
//! ```text
//! barrier ─► barrier ─► start ─► kernel ─► read ─► stop ─► barrier
//! `reached`  `granted`                             `done`  the program's signal
//! ```
//!
//! The collector sees `reached` fall, waits for the queue's turn, and lowers `granted`. So the
//! submitter never waits, and whoever sees the program's signal fall can have the values. The gate
//! lets only a few through at a time, which bounds their slots in the ring and their buffers.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Queue;
use crate::context::Context;
use crate::counters::{Choice, Kernel, Request};
use crate::hsa::{Packet, Pm4, Runtime, Signal};
use crate::mode;
use crate::os::now_ns;

/// The gate's room for this many packets holds the five that a job adds.
const ROOM_PER_JOB: u64 = 3;

const OVERLAPPED: &str = "it ran at the same time as another kernel, because one of them kept the \
                          other waiting for longer than HSAPROF_PMC_PATIENCE_MS";
const UNFINISHED: &str = "its queue or the profiler ended first";

pub struct Jobs {
    at_once: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// In the order of the queue.
    pending: VecDeque<Job>,
    /// Settled, and waiting for their kernels to be harvested.
    settled: VecDeque<(u64, Arc<Request>)>,
    spare: Vec<Signals>,
    is_closed: bool,
}

struct Job {
    index: u64,
    /// `None` if it only takes its turn.
    request: Option<Arc<Request>>,
    /// Once it has passed the handler.
    signals: Option<Signals>,
    packets: Option<Pm4>,
}

#[derive(Clone, Copy)]
struct Signals {
    reached: Signal,
    granted: Signal,
    done: Signal,
}

impl Jobs {
    pub fn new(window: u64) -> Self {
        Self {
            at_once: (window / (4 * ROOM_PER_JOB)).clamp(1, 8) as usize,
            state: Mutex::default(),
        }
    }

    fn add(&self, index: u64, request: Option<Arc<Request>>) {
        let job = Job {
            index,
            request,
            signals: None,
            packets: None,
        };
        let mut state = self.state.lock();
        match state.is_closed {
            false => state.pending.push_back(job),
            true => state.settle(job, Some(UNFINISHED)),
        }
    }

    /// What is left of the gate's `limit`.
    pub fn narrow(&self, limit: u64) -> u64 {
        let pending = &self.state.lock().pending;
        let Some(first) = pending.front() else {
            return limit;
        };
        let with_jobs = limit.saturating_sub(ROOM_PER_JOB * self.at_once as u64);
        let one_too_many = pending.get(self.at_once).map_or(u64::MAX, |job| job.index);
        limit.min(first.index).max(with_jobs).min(one_too_many)
    }

    /// Kernels from this index on must wait for their values.
    pub fn first_pending(&self) -> Option<u64> {
        self.state.lock().pending.front().map(|job| job.index)
    }

    pub fn take_settled(&self, index: u64) -> Option<Arc<Request>> {
        let settled = &mut self.state.lock().settled;
        let at = settled.iter().position(|&(other, _)| other == index)?;
        Some(settled.remove(at)?.1)
    }

    /// Once no packet can still complete.
    pub fn destroy_signals(&self, runtime: &Runtime) {
        for signals in self.state.lock().spare.drain(..) {
            (signals.all().into_iter()).for_each(|signal| runtime.destroy_signal(signal));
        }
    }
}

impl Queue {
    /// At the doorbell. `of_client` is what a dispatch callback of the v1 API has asked for.
    pub(super) fn plan_job(&self, context: Context, object: u64, of_client: Option<Arc<Request>>) {
        let (session, dispatch) = (self.session, context.dispatch());
        let name = session.kernels.for_v1(session, object).display_name;
        let choice = (session.counting).choose(self.gpu, dispatch.id, Kernel { name, object });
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
        self.jobs.add(dispatch.queue_index, request);
        session.collector.hurry();
    }

    /// In the handler: adds the packets of the job at `index`, with `kernel` among them. False if
    /// there is no such job.
    pub(super) fn send_job(&self, index: u64, kernel: Packet, out: &mut Vec<Packet>) -> bool {
        let state = &mut *self.jobs.state.lock();
        let mut near = state.pending.iter_mut().take_while(|it| it.index <= index);
        let Some(job) = near.find(|job| job.index == index) else {
            return false;
        };
        let runtime = &self.session.runtime;
        let Some(signals) = state.spare.pop().or_else(|| Signals::create(runtime)) else {
            return false;
        };
        signals.all().into_iter().for_each(Signal::arm);
        job.signals = Some(signals);
        job.packets = job.request.as_ref().and_then(|request| {
            (request.profile.take_packets())
                .map_err(|cause| request.settle(Err(cause)))
                .ok()
        });

        let done = signals.done.handle();
        out.push(Packet::fence(signals.reached.handle()));
        out.push(Packet::wait_for(signals.granted.handle()));
        out.extend(job.packets.as_ref().map(|packets| packets.start));
        out.push(kernel.in_order());
        match &job.packets {
            // Reading sets the counters running again, so it comes first.
            Some(packets) => out.extend(
                (packets.read.into_iter()).chain([packets.stop.with_completion_signal(done)]),
            ),
            None => out.push(Packet::fence(done)),
        }
        true
    }

    /// On the collector: grants the queue's turn, and decodes what is done. True while any is left.
    pub(super) fn advance_jobs(&self) -> bool {
        let (state, turns) = (&mut *self.jobs.state.lock(), self.gpu.turns());
        while let Some(job) = state.pending.front() {
            let failure = match job.signals {
                None if self.ring.read_index() <= job.index => break,
                None => Some("it could not be given its packets"),
                Some(signals) if signals.done.has_completed() => {
                    (!turns.leave(self.id)).then_some(OVERLAPPED)
                }
                Some(signals) => {
                    if signals.reached.has_completed()
                        && !signals.granted.has_completed()
                        && turns.ask(self.id, now_ns(), self.session.turn_patience_ns)
                    {
                        signals.granted.set(0);
                    }
                    break;
                }
            };
            if let Some(job) = state.pending.pop_front() {
                state.settle(job, failure);
            }
        }
        !state.pending.is_empty()
    }

    /// Leaves nothing on the GPU waiting for us. The ring is not touched.
    pub fn close_jobs(&self) {
        let state = &mut *self.jobs.state.lock();
        state.is_closed = true;
        let mut is_alone = self.gpu.turns().leave(self.id);
        while let Some(mut job) = state.pending.pop_front() {
            let is_done = job.signals.is_some_and(|it| it.done.has_completed());
            if !is_done {
                // The GPU may still use them, so they are never reused or freed.
                job.signals.take().inspect(|it| it.granted.set(0));
                job.packets = None;
            }
            let failure = match (is_done, std::mem::take(&mut is_alone)) {
                (true, true) => None,
                (true, false) => Some(OVERLAPPED),
                (false, _) => Some(UNFINISHED),
            };
            state.settle(job, failure);
        }
    }
}

impl State {
    fn settle(&mut self, job: Job, failure: Option<&str>) {
        self.spare.extend(job.signals);
        let Some(request) = job.request else { return };
        if let Some(cause) = failure {
            request.settle(Err(cause.into()));
        }
        if let Some(packets) = job.packets {
            request.settle(request.profile.decode(&packets));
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
            done: create()?,
        })
    }

    fn all(self) -> [Signal; 3] {
        [self.reached, self.granted, self.done]
    }
}
