//! The writer thread. It takes finished dispatches from a bounded channel, writes them, runs the
//! program's handlers, and frees their contexts. It alone waits for a disk or a pipe.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TrySendError, bounded};
use hsaprof_capture::tracing::Event;
use hsaprof_capture::{CounterValues, Dispatch};

use super::Client;
use crate::counters::Request;
use crate::record::Output;
use crate::record::context::{Context, Pool};
use crate::record::recorder::Recorder;
use crate::sys::guard::{guard, test_panic};
use crate::sys::os::{now_ns, spawn, thread_id};
use crate::sys::sync::Progress;

/// Slow output holds the program's packets back. After this long without progress it no longer
/// does, and dispatches are dropped instead.
const STALL: Duration = Duration::from_secs(2);
/// How often an idle writer catches up with names and counts.
const IDLE_FLUSH: Duration = Duration::from_millis(250);
/// The same while tracing, whose events no journal has.
const TRACE_FLUSH: Duration = Duration::from_millis(20);
/// How long the writer stands still for an `exec` to succeed or fail.
const EXEC_TIMEOUT: Duration = Duration::from_secs(1);
const CHANNEL_BATCHES: usize = 64;

const WAITING: u64 = 0;

/// What closes the output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// The runtime shuts down. The program may trace more, or start it again.
    Session,
    Process,
}

/// What is recorded besides dispatches. The writer thread calls it.
pub trait Events: Sync {
    /// Whether there can be any.
    fn is_active(&self) -> bool;

    /// Writes all that there are, and calls `on_progress` between writes.
    fn drain(
        &self,
        output: &mut dyn Output,
        recorder: &Recorder,
        ending: Option<Ending>,
        on_progress: &dyn Fn(),
    );

    /// What has begun and not ended, as if it ended now.
    fn unended(&self) -> Vec<Event>;
}

/// Finished dispatches of one queue.
#[derive(Default)]
pub struct Batch {
    pub contexts: Vec<Context>,
    /// Those that need more than a record, in order.
    pub special: VecDeque<Special>,
}

pub struct Special {
    /// In the batch.
    pub position: usize,
    /// Without valid times, its context is cleared already.
    pub is_timed: bool,
    pub waiters: Waiters,
}

/// Those who want more of a dispatch than its record.
#[derive(Default)]
pub struct Waiters {
    pub client: Option<Box<dyn Client>>,
    /// Settled already.
    pub request: Option<Arc<Request>>,
}

pub enum Message {
    Batch(Arc<Pool>, Batch),
    /// The queue is gone, so what its pool still holds will never finish.
    Retire(Arc<Pool>),
    /// A buffer of tracing is filling.
    Wake,
    /// Serves a request's ticket, once everything before it is done.
    Mark(u32),
    /// Likewise, with the output closed until [`Writer::resume`].
    CloseForNow(Vec<Arc<Pool>>, u32),
    /// Writes what these pools still hold, closes the output and ends the thread.
    Close(Vec<Arc<Pool>>, Ending),
}

pub struct Writer {
    sender: Sender<Message>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    /// When the thread last got something done. Else [`WAITING`].
    progress_ns: AtomicU64,
    served: Progress,
    resumed: Progress,
    thread_id: AtomicU32,
}

impl Shared {
    fn note_progress(&self) {
        self.progress_ns.store(now_ns(), Relaxed);
    }
}

impl Writer {
    pub fn start(recorder: &'static Recorder, events: &'static dyn Events) -> io::Result<Self> {
        let (sender, receiver) = bounded(CHANNEL_BATCHES);
        let writer = Self {
            sender,
            shared: Arc::default(),
        };
        let shared = writer.shared.clone();
        // The writer of an earlier session may be stuck with the output, which stalls this one.
        shared.note_progress();
        spawn("hsaprof-write", move || {
            shared.thread_id.store(thread_id(), Relaxed);
            guard(|| {
                let mut worker = Worker {
                    recorder,
                    events,
                    output: &mut **recorder.output.lock(),
                    shared: &shared,
                };
                worker.run(&receiver);
            });
            // The collector, which does this otherwise, may have ended.
            guard(|| recorder.notice_any_failure());
            // It now looks stalled before long, so nothing waits for it for ever.
            shared.note_progress();
            shared.served.advance_to(Progress::END);
        })?;
        Ok(writer)
    }

    pub fn is_stalled(&self) -> bool {
        self.has_made_no_progress_for(STALL)
    }

    /// Gives `message` back if the channel is full. If the thread has ended, it is dropped.
    pub fn try_send(&self, message: Message) -> Option<Message> {
        match self.sender.try_send(message) {
            Err(TrySendError::Full(message)) => Some(message),
            Ok(()) | Err(TrySendError::Disconnected(_)) => None,
        }
    }

    /// Waits until a ticket is served, or the thread has ended. False if it got nothing done for
    /// `timeout`.
    pub fn wait(&self, ticket: u32, timeout: Duration) -> bool {
        // The program's handlers run on the writer thread, and may call `exit` there.
        let caller = rustix::thread::gettid().as_raw_nonzero().get() as u32;
        let is_writer = self.shared.thread_id.load(Relaxed) == caller;
        while !self
            .shared
            .served
            .wait_for(ticket, Duration::from_millis(50))
        {
            if is_writer || self.has_made_no_progress_for(timeout) {
                return false;
            }
        }
        true
    }

    /// Ends each [`Message::CloseForNow`] up to this ticket.
    pub fn resume(&self, ticket: u32) {
        self.shared.resumed.advance_to(ticket);
    }

    fn has_made_no_progress_for(&self, limit: Duration) -> bool {
        match self.shared.progress_ns.load(Relaxed) {
            WAITING => false,
            since => Duration::from_nanos(now_ns().saturating_sub(since)) > limit,
        }
    }
}

struct Worker<'a> {
    recorder: &'a Recorder,
    events: &'a dyn Events,
    output: &'a mut dyn Output,
    shared: &'a Shared,
}

impl Worker<'_> {
    fn run(&mut self, receiver: &Receiver<Message>) {
        loop {
            self.shared.progress_ns.store(WAITING, Relaxed);
            let pause = if self.events.is_active() {
                TRACE_FLUSH
            } else {
                IDLE_FLUSH
            };
            let message = receiver.recv_timeout(pause);
            self.shared.note_progress();
            self.take_announced();
            let ending = match message {
                Ok(Message::Close(_, ending)) => Some(ending),
                _ => None,
            };
            let on_progress = || self.shared.note_progress();
            self.events
                .drain(self.output, self.recorder, ending, &on_progress);
            match message {
                Ok(Message::Batch(pool, batch)) => self.write(&pool, batch),
                Ok(Message::Retire(pool)) => self.retire(pool),
                Ok(Message::Mark(ticket)) => {
                    self.output.flush(self.recorder);
                    self.shared.served.advance_to(ticket);
                }
                Ok(Message::CloseForNow(pools, ticket)) => self.close_for_now(&pools, ticket),
                Ok(Message::Close(pools, _)) => return self.close(&pools),
                Ok(Message::Wake) | Err(RecvTimeoutError::Timeout) => {
                    self.output.flush(self.recorder);
                }
                Err(RecvTimeoutError::Disconnected) => return,
            }
            self.output.between_batches(self.recorder);
            self.recorder.keep_journal_locked();
        }
    }

    fn write(&mut self, pool: &Pool, mut batch: Batch) {
        let (contexts, mut end) = (&batch.contexts, 0);
        for part in contexts.chunks(self.output.dispatches_per_write()) {
            let mut next = end;
            end += part.len();
            let special = batch
                .special
                .partition_point(|special| special.position < end);
            for special in batch.special.range(..special) {
                self.write_records(&contexts[next..special.position]);
                next = special.position + usize::from(!special.is_timed);
                if let Some(request) = special
                    .waiters
                    .request
                    .as_ref()
                    .filter(|_| special.is_timed)
                {
                    self.write_counters(request, contexts[next].dispatch().id);
                }
            }
            self.write_records(&contexts[next..end]);
            test_panic("writer");
            for uncounted in self.recorder.take_uncounted() {
                self.output.record(uncounted.into());
            }
            self.output.flush(self.recorder);
            for special in batch.special.drain(..special) {
                self.tell(contexts[special.position], special);
            }
            pool.give_back(part);
            self.output.between_batches(self.recorder);
            self.shared.note_progress();
        }
    }

    #[allow(unsafe_code)]
    fn write_records(&mut self, contexts: &[Context]) {
        // SAFETY: they came in a batch, and are this thread's until it gives them back.
        let in_place = |context: &Context| unsafe { context.in_place() };
        let dispatches: Vec<_> = contexts.iter().map(in_place).collect();
        self.output.finished(&dispatches);
    }

    fn write_counters(&mut self, request: &Request, dispatch_id: u64) {
        match request.outcome() {
            Some(Ok(values)) => {
                let set_id = request.profile.set_id(self.recorder);
                self.take_announced();
                self.output.counters(CounterValues {
                    dispatch_id,
                    set_id,
                    values: values.outputs.clone(),
                });
            }
            Some(Err(cause)) => self.recorder.lose_counters(cause),
            None => {}
        }
    }

    fn tell(&self, context: Context, special: Special) {
        let (dispatch, waiters) = (context.dispatch(), special.waiters);
        let timed = special.is_timed.then_some(dispatch);
        if let Some(request) = waiters.request {
            request.deliver(timed.unwrap_or(dispatch.unfinished()));
            self.shared.note_progress();
        }
        if let Some(client) = waiters.client {
            client.complete(timed);
            self.shared.note_progress();
        }
    }

    fn retire(&mut self, pool: Arc<Pool>) {
        let outstanding = pool.outstanding();
        self.take_announced();
        outstanding
            .iter()
            .for_each(|dispatch| self.output.dispatch(dispatch));
        self.output.flush(self.recorder);
        pool.recycle();
    }

    fn close(&mut self, pools: &[Arc<Pool>]) {
        let (seen, outstanding) = self.outstanding(pools);
        outstanding
            .iter()
            .for_each(|dispatch| self.output.dispatch(dispatch));
        self.output.close(self.recorder, seen);
    }

    fn close_for_now(&mut self, pools: &[Arc<Pool>], ticket: u32) {
        let (seen, outstanding) = self.outstanding(pools);
        self.output
            .close_for_now(self.recorder, seen, &outstanding, &self.events.unended());
        self.shared.note_progress();
        self.shared.served.advance_to(ticket);
        if self.shared.resumed.wait_for(ticket, EXEC_TIMEOUT) {
            self.output.reopen();
        }
    }

    /// Other threads may still be submitting, so the capture ends at one dispatch id. Gives that,
    /// and the dispatches below it that are not written.
    fn outstanding(&mut self, pools: &[Arc<Pool>]) -> (u64, Vec<Dispatch>) {
        self.recorder.notice_any_failure();
        let seen = self.recorder.seen();
        let all = pools.iter().flat_map(|pool| pool.outstanding());
        let outstanding = all.filter(|dispatch| dispatch.id < seen).collect();
        self.take_announced();
        (seen, outstanding)
    }

    fn take_announced(&mut self) {
        for record in self.recorder.take_announced() {
            self.output.record(record);
        }
    }
}
