//! The collector thread. Each round it harvests every queue, releases held packets, and passes
//! batches to the writer. It never waits for the writer, so a stuck disk cannot stop a queue.
//!
//! It also does the work of flushing and closing. The thread that asks only waits, with a bound:
//! it may be calling `exit` from a signal handler that interrupted it inside any lock.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use crossbeam_utils::sync::{Parker, Unparker};
use parking_lot::{Mutex, MutexGuard};

use crate::guard::{guard, test_panic};
use crate::os::{say, spawn};
use crate::queue::{Activity, Queue};
use crate::session::{Session, TEARDOWN_PATIENCE};
use crate::writer::{Message, Writer};
use crate::{mode, v1};

const URGENT_PAUSE: Duration = Duration::from_micros(50);
const PRESSED_PAUSE: Duration = Duration::from_micros(250);
const BUSY_PAUSE: Duration = Duration::from_millis(1);
const IDLE_PAUSE: Duration = Duration::from_millis(10);
/// After this many rounds in which no packet moved, the pace slackens.
const PATIENT_ROUNDS: u32 = 100;
/// How long a request waits for the collector, which an interrupted submitter can block.
const ROUND_PATIENCE: Duration = Duration::from_secs(5);
/// How long the end of the program waits for output that makes no progress.
pub const CLOSE_PATIENCE: Duration = Duration::from_secs(10);

pub struct Collector {
    state: Mutex<State>,
    requests: (Sender<Request>, Receiver<Request>),
    /// Whether the next round is due soon anyway.
    is_hurrying: AtomicBool,
    unparker: Unparker,
}

#[derive(Default)]
struct State {
    queues: Vec<Arc<Queue>>,
    /// Messages for which the channel had no room. The pools bound what they can hold.
    outbox: VecDeque<Message>,
    is_stopping: bool,
}

/// Each queue that was alive, and whether the GPU still had packets of it.
pub type LastQueues = Vec<(Arc<Queue>, bool)>;

struct Request {
    is_close: bool,
    collected: Sender<LastQueues>,
    written: Sender<()>,
}

impl Collector {
    pub fn new(parker: &Parker) -> Self {
        Self {
            state: Mutex::default(),
            requests: unbounded(),
            is_hurrying: AtomicBool::new(false),
            unparker: parker.unparker().clone(),
        }
    }

    pub fn add(&self, queue: Arc<Queue>) {
        self.state.lock().queues.push(queue);
        self.unparker.unpark();
    }

    /// Afterwards the collector leaves the queue alone. False if it is stuck, and may not.
    pub fn remove(&self, queue: &Queue) -> bool {
        (self.state.try_lock_for(TEARDOWN_PATIENCE))
            .map(|mut state| state.queues.retain(|other| other.id != queue.id))
            .is_some()
    }

    /// Sends the last records of a queue that was removed and destroyed.
    pub fn retire(&self, queue: &Queue) {
        let Some(mut state) = self.state.try_lock_for(ROUND_PATIENCE) else {
            return;
        };
        queue.collect_last(|batch| state.outbox.push_back(batch));
        state.outbox.push_back(Message::Retire(queue.pool.clone()));
        self.unparker.unpark();
    }

    /// Asks for a round now. Only the first of many calls costs a system call.
    pub fn hurry(&self) {
        if !self.is_hurrying.load(Relaxed) && !self.is_hurrying.swap(true, Relaxed) {
            self.unparker.unpark();
        }
    }

    /// Waits until every kernel that has completed is written and its handler has run. False if
    /// that made no progress for `patience`.
    pub fn flush(&self, writer: &Writer, patience: Duration) -> bool {
        self.request(false, writer, patience).1
    }

    /// Closes the output, with what has not finished listed as such, and ends both threads.
    pub fn close(&self, writer: &Writer) -> LastQueues {
        let (queues, is_written) = self.request(true, writer, CLOSE_PATIENCE);
        if !is_written && !mode::has_failed() {
            say("the last records could not be written in time, so the output is incomplete");
        }
        queues
    }

    fn request(&self, is_close: bool, writer: &Writer, patience: Duration) -> (LastQueues, bool) {
        let ((collected, queues), (written, reply)) = (bounded(1), bounded(0));
        let _ = self.requests.0.send(Request {
            is_close,
            collected,
            written,
        });
        self.unparker.unpark();
        match queues.recv_timeout(patience.min(ROUND_PATIENCE)) {
            Ok(queues) => (queues, writer.wait(&reply, patience)),
            Err(_) => (Vec::new(), false),
        }
    }
}

impl State {
    /// After a panic it only keeps the queues moving.
    fn collect(&mut self, flush: bool) -> Activity {
        let collect =
            |queue: &Arc<Queue>| queue.collect(flush, |batch| self.outbox.push_back(batch));
        let round = || {
            self.queues
                .iter()
                .map(collect)
                .max()
                .unwrap_or(Activity::Idle)
        };
        (!mode::has_failed())
            .then(|| guard(round))
            .flatten()
            .unwrap_or_else(|| self.keep_moving())
    }

    #[cold]
    fn keep_moving(&self) -> Activity {
        let mut activity = Activity::Busy;
        for queue in &self.queues {
            // A signal that is being relayed still needs this.
            guard(|| queue.try_harvest());
            guard(|| queue.rescue_after_panic());
            if queue.keep_moving() {
                activity = Activity::Urgent;
            }
        }
        activity
    }

    fn serve(&mut self, request: Request) {
        let mut queues = Vec::new();
        if request.is_close {
            self.is_stopping = true;
            for queue in std::mem::take(&mut self.queues) {
                let is_busy = guard(|| queue.collect_last(|batch| self.outbox.push_back(batch)));
                queues.push((queue, is_busy != Some(false)));
            }
            let pools = queues.iter().map(|(queue, _)| queue.pool.clone()).collect();
            self.outbox
                .push_back(Message::Close(pools, request.written));
        } else {
            self.collect(true);
            self.outbox.push_back(Message::Mark(request.written));
        }
        let _ = request.collected.send(queues);
    }

    fn send(&mut self, writer: &Writer) {
        while let Some(message) = self.outbox.pop_front() {
            if let Some(refused) = writer.try_send(message) {
                return self.outbox.push_front(refused);
            }
        }
    }
}

pub fn start(session: &'static Session, parker: Parker) -> io::Result<()> {
    // Without this thread, packets that are held would stay so.
    let work = move || {
        while guard(|| run(session, &parker)).is_none() {
            std::thread::sleep(BUSY_PAUSE);
        }
    };
    spawn("hsaprof-collect", work).map(drop)
}

fn run(session: &Session, parker: &Parker) {
    let collector = &session.collector;
    let (mut last_progress, mut quiet_rounds) = (0, 0u32);
    loop {
        let mut state = collector.state.lock();
        (collector.requests.1.try_iter()).for_each(|request| state.serve(request));
        let mut activity = state.collect(false);
        session.recorder.notice_any_failure();
        test_panic("collector-loop");
        state.send(&session.writer);
        if !state.outbox.is_empty() {
            activity = activity.max(Activity::Busy);
        } else if state.is_stopping {
            return;
        }
        let has_queues = !state.queues.is_empty();
        let progress = state.queues.iter().map(|queue| queue.ring.read_index());
        let progress = progress.fold(0, u64::wrapping_add);
        MutexGuard::unlock_fair(state);

        quiet_rounds = match std::mem::replace(&mut last_progress, progress) == progress {
            true => quiet_rounds.saturating_add(1),
            false => 0,
        };
        let is_lively = quiet_rounds < PATIENT_ROUNDS;
        if v1::is_waiting() {
            activity = Activity::Urgent;
        }
        (collector.is_hurrying).store(activity > Activity::Busy && is_lively, Relaxed);
        match (activity, is_lively) {
            (Activity::Idle, _) if !has_queues => parker.park(),
            (Activity::Idle, false) => parker.park_timeout(IDLE_PAUSE),
            (Activity::Urgent, true) => parker.park_timeout(URGENT_PAUSE),
            (Activity::Pressed, true) => parker.park_timeout(PRESSED_PAUSE),
            _ => parker.park_timeout(BUSY_PAUSE),
        }
    }
}
