//! The writer thread. It takes finished dispatches from a bounded channel, writes them, runs the
//! handlers of the v1 API, and frees their contexts. It alone waits for a disk or a pipe.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TrySendError, bounded};
use hsaprof_capture::CounterValues;

use crate::collector::CLOSE_PATIENCE;
use crate::context::{Context, Pool};
use crate::counters::Request;
use crate::guard::{guard, test_panic};
use crate::os::{now_ns, spawn};
use crate::output::Output;
use crate::recorder::Recorder;
use crate::{mode, trace, v1};

/// Slow output holds the program's packets back. After this long without progress it no longer
/// does, and dispatches are dropped instead.
const STALL: Duration = Duration::from_secs(2);
/// How often an idle writer catches up with names and counts.
const IDLE_FLUSH: Duration = Duration::from_millis(250);
/// The same while tracing, whose events no journal has.
const TRACE_FLUSH: Duration = Duration::from_millis(20);
const CHANNEL_BATCHES: usize = 64;

const WAITING: u64 = 0;

pub struct Finished {
    /// Cleared already if the dispatch has no valid times.
    pub context: Context,
    pub is_timed: bool,
    pub client: Option<Box<v1::Client>>,
    /// Settled already.
    pub request: Option<Arc<Request>>,
}

pub enum Message {
    Batch(Arc<Pool>, Vec<Finished>),
    /// The queue is gone, so what its pool still holds will never finish.
    Retire(Arc<Pool>),
    /// A buffer of tracing is filling.
    Wake,
    /// Dropped once everything before it is done.
    Mark(#[expect(dead_code, reason = "dropping it is the reply")] Sender<()>),
    /// Writes what these pools still hold, closes the output and ends the thread.
    Close(
        Vec<Arc<Pool>>,
        #[expect(dead_code, reason = "as for `Mark`")] Sender<()>,
    ),
}

pub struct Writer {
    sender: Sender<Message>,
    /// When the thread last got something done. Else [`WAITING`].
    progress_ns: Arc<AtomicU64>,
    thread: JoinHandle<()>,
}

impl Writer {
    pub fn start(recorder: &'static Recorder) -> io::Result<Self> {
        let (sender, receiver) = bounded(CHANNEL_BATCHES);
        // The writer of an earlier session may be stuck with the output, which stalls this one.
        let progress_ns = Arc::new(AtomicU64::new(now_ns()));
        let progress = progress_ns.clone();
        let thread = spawn("hsaprof-write", move || {
            let work = || {
                let output = &mut **recorder.output.lock();
                let progress_ns = &progress;
                Worker {
                    recorder,
                    output,
                    progress_ns,
                }
                .run(&receiver)
            };
            let close = guard(work);
            // The collector, which does this otherwise, may have ended.
            guard(|| recorder.notice_any_failure());
            // It now looks stalled before long, so nothing waits for it for ever.
            progress.store(now_ns(), Relaxed);
            // Its reply goes out only now that the output is unlocked.
            drop(close);
        })?;
        Ok(Self {
            sender,
            progress_ns,
            thread,
        })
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

    /// Waits for a message's reply. False if the thread got nothing done for `patience`.
    pub fn wait(&self, reply: &Receiver<()>, patience: Duration) -> bool {
        // A handler of the v1 API runs on the writer thread, and may call `exit` there.
        let is_writer = self.thread.thread().id() == std::thread::current().id();
        while reply.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout) {
            // After a panic on the thread, a message can stay in the channel for good.
            let is_dead = mode::has_failed() && self.thread.is_finished();
            if is_writer || is_dead || self.has_made_no_progress_for(patience) {
                return false;
            }
        }
        true
    }

    fn has_made_no_progress_for(&self, limit: Duration) -> bool {
        match self.progress_ns.load(Relaxed) {
            WAITING => false,
            since => Duration::from_nanos(now_ns().saturating_sub(since)) > limit,
        }
    }
}

/// For what was traced after the runtime shut down.
pub fn close_again(recorder: &'static Recorder) {
    if let Ok(writer) = Writer::start(recorder) {
        let (written, reply) = bounded(0);
        writer.try_send(Message::Close(Vec::new(), written));
        writer.wait(&reply, CLOSE_PATIENCE);
    }
}

struct Worker<'a> {
    recorder: &'a Recorder,
    output: &'a mut dyn Output,
    progress_ns: &'a AtomicU64,
}

impl Worker<'_> {
    /// Returns the message that ended it.
    fn run(&mut self, receiver: &Receiver<Message>) -> Option<Message> {
        loop {
            self.progress_ns.store(WAITING, Relaxed);
            let pause = if trace::is_active() {
                TRACE_FLUSH
            } else {
                IDLE_FLUSH
            };
            let mut message = receiver.recv_timeout(pause);
            self.note_progress();
            self.take_announced();
            let is_close = matches!(message, Ok(Message::Close(..)));
            let note_progress = || self.progress_ns.store(now_ns(), Relaxed);
            trace::drain(self.output, self.recorder, is_close, note_progress);
            match &mut message {
                Ok(Message::Batch(pool, batch)) => self.write(pool, batch),
                Ok(Message::Retire(pool)) => {
                    let outstanding = pool.outstanding();
                    self.take_announced();
                    (outstanding.iter()).for_each(|dispatch| self.output.dispatch(dispatch));
                    self.output.flush(self.recorder);
                    pool.recycle();
                }
                Ok(Message::Close(pools, _)) => {
                    self.close(pools);
                    return message.ok();
                }
                Ok(Message::Mark(_) | Message::Wake) | Err(RecvTimeoutError::Timeout) => {
                    self.output.flush(self.recorder);
                }
                Err(RecvTimeoutError::Disconnected) => return None,
            }
        }
    }

    fn write(&mut self, pool: &Pool, batch: &mut [Finished]) {
        for part in batch.chunks_mut(self.output.dispatches_per_write()) {
            for finished in part.iter().filter(|finished| finished.is_timed) {
                finished.context.prefetch_later_ones();
                let dispatch = finished.context.dispatch();
                if let Some(request) = &finished.request {
                    self.write_counters(request, dispatch.id);
                }
                self.output.dispatch(&dispatch);
            }
            test_panic("writer");
            self.output.flush(self.recorder);
            for finished in part.iter_mut() {
                if let Some(request) = finished.request.take() {
                    let dispatch = finished.context.dispatch();
                    request.deliver(match finished.is_timed {
                        true => dispatch,
                        false => dispatch.unfinished(),
                    });
                    self.note_progress();
                }
                if let Some(client) = finished.client.take() {
                    client.complete(finished.is_timed.then(|| finished.context.dispatch()));
                    self.note_progress();
                }
            }
            pool.give_back(part.iter().map(|finished| finished.context));
            self.note_progress();
        }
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
            Some(Err(cause)) => {
                (self.recorder).notice(format!("a kernel has no counters: {cause}"))
            }
            None => {}
        }
    }

    /// At exit other threads may still be submitting. The capture ends at one dispatch id.
    fn close(&mut self, pools: &[Arc<Pool>]) {
        self.recorder.notice_any_failure();
        let seen = self.recorder.seen();
        let outstanding: Vec<_> = pools.iter().flat_map(|pool| pool.outstanding()).collect();
        self.take_announced();
        for dispatch in outstanding.iter().filter(|dispatch| dispatch.id < seen) {
            self.output.dispatch(dispatch);
        }
        self.output.close(self.recorder, seen);
    }

    fn take_announced(&mut self) {
        for record in self.recorder.take_announced() {
            self.output.record(record);
        }
    }

    fn note_progress(&self) {
        self.progress_ns.store(now_ns(), Relaxed);
    }
}
