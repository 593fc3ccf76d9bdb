//! The collector thread. Each round it harvests every queue, releases held packets, and passes
//! batches to the writer. It never waits for the writer, so a stuck disk cannot stop a queue.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crossbeam_channel::bounded;
use crossbeam_utils::sync::{Parker, Unparker};
use parking_lot::{Mutex, MutexGuard};

use crate::guard::guard;
use crate::os::spawn;
use crate::queue::{Activity, Queue};
use crate::session::Session;
use crate::writer::{Message, Writer};
use crate::{mode, v1};

const URGENT_PAUSE: Duration = Duration::from_micros(50);
const BUSY_PAUSE: Duration = Duration::from_millis(1);
const IDLE_PAUSE: Duration = Duration::from_millis(10);
/// Rounds without anything finishing after which urgency, and then business, wear off.
const PATIENT_ROUNDS: u32 = 100;
/// The thread that calls `exit` may have been interrupted while it held a lock that we need.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

pub struct Collector {
    state: Mutex<State>,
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

impl Collector {
    pub fn new(parker: &Parker) -> Self {
        Self {
            state: Mutex::default(),
            is_hurrying: AtomicBool::new(false),
            unparker: parker.unparker().clone(),
        }
    }

    pub fn add(&self, queue: Arc<Queue>) {
        self.state.lock().queues.push(queue);
        self.unparker.unpark();
    }

    /// Afterwards the collector leaves the queue alone.
    pub fn remove(&self, queue: &Queue) {
        self.state
            .lock()
            .queues
            .retain(|other| other.id != queue.id);
    }

    /// Sends the last records of a queue that was removed and destroyed.
    pub fn retire(&self, queue: &Queue, writer: &Writer) {
        let mut state = self.state.lock();
        queue.collect_last(|batch| state.outbox.push_back(batch));
        state.outbox.push_back(Message::Retire(queue.pool.clone()));
        self.post(state, writer);
    }

    /// Asks for a round now. Only the first of many calls costs a system call.
    pub fn hurry(&self) {
        if !self.is_hurrying.load(Relaxed) && !self.is_hurrying.swap(true, Relaxed) {
            self.unparker.unpark();
        }
    }

    /// Waits until every kernel that has completed is written and its handler has run.
    pub fn flush(&self, writer: &Writer, patience: Duration) {
        let Some(mut state) = self.state.try_lock_for(patience.min(LOCK_PATIENCE)) else {
            return;
        };
        let (sender, reply) = bounded(0);
        state.collect(true);
        state.outbox.push_back(Message::Mark(sender));
        self.post(state, writer);
        writer.wait(&reply, patience);
    }

    /// Closes the output, with what has not finished listed as such, and ends both threads.
    /// Returns the queues that were alive, each with whether the GPU still had packets of it.
    pub fn close(&self, writer: &Writer, patience: Duration) -> Vec<(Arc<Queue>, bool)> {
        let Some(mut state) = self.state.try_lock_for(LOCK_PATIENCE) else {
            return Vec::new();
        };
        state.is_stopping = true;
        let mut queues = Vec::new();
        for queue in std::mem::take(&mut state.queues) {
            let is_busy = queue.collect_last(|batch| state.outbox.push_back(batch));
            queues.push((queue, is_busy));
        }
        let (sender, reply) = bounded(0);
        let pools = queues.iter().map(|(queue, _)| queue.pool.clone()).collect();
        state.outbox.push_back(Message::Close(pools, sender));
        self.post(state, writer);
        writer.wait(&reply, patience);
        queues
    }

    fn post(&self, mut state: MutexGuard<State>, writer: &Writer) {
        state.send(writer);
        if !state.outbox.is_empty() || state.is_stopping {
            self.unparker.unpark();
        }
    }
}

impl State {
    fn collect(&mut self, flush: bool) -> Activity {
        let collect =
            |queue: &Arc<Queue>| queue.collect(flush, |batch| self.outbox.push_back(batch));
        self.queues
            .iter()
            .map(collect)
            .max()
            .unwrap_or(Activity::Idle)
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
    spawn("hsaprof-collect", move || run(session, &parker)).map(drop)
}

fn run(session: &Session, parker: &Parker) {
    let collector = &session.collector;
    let (mut seen, mut quiet_rounds) = (0, 0u32);
    loop {
        let mut state = collector.state.lock();
        let activity = (!mode::has_failed())
            .then(|| guard(|| state.collect(false)))
            .flatten();
        if activity.is_none() {
            state.queues.iter().for_each(|queue| queue.open_gate());
        }
        state.send(&session.writer);
        let has_mail = !state.outbox.is_empty();
        if state.is_stopping && !has_mail {
            return;
        }
        let has_queues = !state.queues.is_empty();
        let progress = state.queues.iter().map(|queue| queue.ring.read_index());
        let progress = progress.fold(0, u64::wrapping_add);
        MutexGuard::unlock_fair(state);

        quiet_rounds = match std::mem::replace(&mut seen, progress) == progress {
            true => quiet_rounds.saturating_add(1),
            false => 0,
        };
        let is_lively = quiet_rounds < PATIENT_ROUNDS;
        let is_urgent = activity == Some(Activity::Urgent) || v1::is_waiting();
        collector.is_hurrying.store(is_urgent, Relaxed);
        if is_urgent && is_lively {
            parker.park_timeout(URGENT_PAUSE);
        } else if activity != Some(Activity::Idle) || is_lively || has_mail {
            parker.park_timeout(BUSY_PAUSE);
        } else if has_queues {
            parker.park_timeout(IDLE_PAUSE);
        } else {
            parker.park();
        }
    }
}
