//! The collector thread. Each round it harvests every queue, releases held packets, and passes
//! batches to the writer. It never waits for the writer, so a stuck disk cannot stop a queue.
//!
//! It also does the work of flushing and closing. The thread that asks only waits, with a bound:
//! it may be calling `exit` from a signal handler that interrupted it inside any lock.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::queue::{Activity, Queue};
use super::session::{Session, TEARDOWN_TIMEOUT};
use super::writer::{Ending, Message, Writer};
use crate::record::context::Pool;
use crate::sys::guard::{guard, test_panic};
use crate::sys::mode;
use crate::sys::os::spawn;
use crate::sys::sync::Progress;

const URGENT_PAUSE: Duration = Duration::from_micros(50);
const PRESSED_PAUSE: Duration = Duration::from_micros(250);
const BUSY_PAUSE: Duration = Duration::from_millis(1);
const IDLE_PAUSE: Duration = Duration::from_millis(10);
/// After this many rounds in which no packet moved, the pace slackens.
const QUICK_ROUNDS: u32 = 100;
/// How long a request waits for the collector, which an interrupted submitter can block.
const ROUND_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Collector {
    state: Mutex<State>,
    /// The bits of the requests that wait.
    requests: AtomicU8,
    /// Counts requests. Each waits until its number has been served here, and then by the writer.
    tickets: AtomicU32,
    served: Progress,
    /// Whether the next round is due soon anyway.
    is_hurrying: AtomicBool,
    thread: OnceLock<Thread>,
}

#[derive(Default)]
struct State {
    queues: Vec<Arc<Queue>>,
    /// Those that were alive at the close, each with whether the GPU still had packets of it.
    closed_queues: Vec<(Arc<Queue>, bool)>,
    /// Messages for which the channel had no room. The pools bound what they can hold.
    outbox: VecDeque<Message>,
    last_ticket: u32,
    is_stopping: bool,
}

#[derive(Clone, Copy)]
pub enum Request {
    Flush,
    CloseForNow,
    Close(Ending),
}

impl Request {
    /// Each of these does all that the later ones ask.
    const STRONGEST_FIRST: [Self; 3] = [
        Self::Close(Ending::Process),
        Self::Close(Ending::Session),
        Self::CloseForNow,
    ];

    fn bit(self) -> u8 {
        match self {
            Self::Flush => 0,
            Self::CloseForNow => 1,
            Self::Close(Ending::Session) => 2,
            Self::Close(Ending::Process) => 4,
        }
    }
}

impl Collector {
    pub fn add(&self, queue: Arc<Queue>) {
        self.state.lock().queues.push(queue);
        self.wake();
    }

    /// Afterwards the collector leaves the queue alone. False if it is stuck, and may not.
    pub fn remove(&self, queue: &Queue) -> bool {
        let state = self.state.try_lock_for(TEARDOWN_TIMEOUT);
        state
            .map(|mut state| state.queues.retain(|other| other.id != queue.id))
            .is_some()
    }

    /// Sends the last records of a queue that was removed and destroyed.
    pub fn retire(&self, queue: &Queue) {
        let Some(mut state) = self.state.try_lock_for(ROUND_TIMEOUT) else {
            return;
        };
        queue.collect_last(|batch| state.outbox.push_back(batch));
        state.outbox.push_back(Message::Retire(queue.pool.clone()));
        self.wake();
    }

    /// Asks for a round now. Only the first of many calls costs a system call.
    pub fn hurry(&self) {
        if !self.is_hurrying.load(Relaxed) && !self.is_hurrying.swap(true, Relaxed) {
            self.wake();
        }
    }

    /// Waits until the writer has done its part too. False if either made no progress for `timeout`.
    pub fn ask(&self, request: Request, writer: &Writer, timeout: Duration) -> bool {
        self.requests.fetch_or(request.bit(), SeqCst);
        let ticket = self.tickets.fetch_add(1, SeqCst) + 1;
        self.wake();
        self.served.wait_for(ticket, timeout.min(ROUND_TIMEOUT)) && writer.wait(ticket, timeout)
    }

    pub fn last_ticket(&self) -> u32 {
        self.tickets.load(SeqCst)
    }

    /// Empty if the collector has not closed.
    pub fn take_closed_queues(&self) -> Vec<(Arc<Queue>, bool)> {
        let state = self.state.try_lock_for(TEARDOWN_TIMEOUT);
        state
            .map(|mut state| std::mem::take(&mut state.closed_queues))
            .unwrap_or_default()
    }

    fn wake(&self) {
        self.thread.get().inspect(|thread| thread.unpark());
    }

    fn serve(&self, state: &mut State) {
        // A request sets its bit first. So one whose ticket is seen here has its bit seen too.
        let ticket = self.last_ticket();
        if std::mem::replace(&mut state.last_ticket, ticket) == ticket {
            return;
        }
        let bits = self.requests.swap(0, SeqCst);
        let mut requests = Request::STRONGEST_FIRST.into_iter();
        let request = requests.find(|request| bits & request.bit() != 0);
        if let Some(Request::Close(ending)) = request {
            state.close(ending);
            return self.served.advance_to(Progress::END);
        }
        state.collect(true);
        state.outbox.push_back(match request {
            Some(_) => Message::CloseForNow(state.pools(), ticket),
            None => Message::Mark(ticket),
        });
        self.served.advance_to(ticket);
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
            if queue.keep_moving() {
                activity = Activity::Urgent;
            }
        }
        activity
    }

    fn pools(&self) -> Vec<Arc<Pool>> {
        self.queues.iter().map(|queue| queue.pool.clone()).collect()
    }

    fn close(&mut self, ending: Ending) {
        self.is_stopping = true;
        let pools = self.pools();
        for queue in std::mem::take(&mut self.queues) {
            let is_busy = guard(|| queue.collect_last(|batch| self.outbox.push_back(batch)));
            self.closed_queues.push((queue, is_busy != Some(false)));
        }
        self.outbox.push_back(Message::Close(pools, ending));
    }

    /// The runtime has gone before we could close. What the pools hold is all that is left.
    fn close_without_runtime(&mut self) {
        if !std::mem::replace(&mut self.is_stopping, true) {
            self.outbox
                .push_back(Message::Close(self.pools(), Ending::Session));
            self.queues.clear();
        }
    }

    fn send(&mut self, writer: &Writer) {
        while let Some(message) = self.outbox.pop_front() {
            if let Some(refused) = writer.try_send(message) {
                return self.outbox.push_front(refused);
            }
        }
    }

    /// Changes whenever the runtime takes a packet.
    fn progress(&self) -> u64 {
        let indices = self.queues.iter().map(|queue| queue.ring.read_index());
        indices.fold(0, u64::wrapping_add)
    }
}

pub fn start(session: &'static Session) -> io::Result<()> {
    // Without this thread, packets that are held would stay so.
    let work = move || {
        while guard(|| run(session)).is_none() {
            thread::sleep(BUSY_PAUSE);
        }
    };
    let thread = spawn("hsaprof-collect", work)?.thread().clone();
    session.collector.thread.get_or_init(|| thread);
    Ok(())
}

fn run(session: &Session) {
    let collector = &session.collector;
    let (mut last_progress, mut quiet_rounds) = (0, 0u32);
    loop {
        let mut state = collector.state.lock();
        let (mut activity, progress) = match session.runtime.lease.hold() {
            Some(_held) => {
                collector.serve(&mut state);
                (state.collect(false), state.progress())
            }
            None => {
                state.close_without_runtime();
                (Activity::Idle, 0)
            }
        };
        session.recorder.notice_any_failure();
        test_panic("collector-loop");
        state.send(&session.writer);
        if !state.outbox.is_empty() {
            activity = activity.max(Activity::Busy);
        } else if state.is_stopping {
            return;
        }
        let has_queues = !state.queues.is_empty();
        MutexGuard::unlock_fair(state);

        let has_moved = std::mem::replace(&mut last_progress, progress) != progress;
        quiet_rounds = if has_moved {
            0
        } else {
            quiet_rounds.saturating_add(1)
        };
        let is_lively = quiet_rounds < QUICK_ROUNDS;
        if session.observer.is_waiting() {
            activity = Activity::Urgent;
        }
        collector
            .is_hurrying
            .store(activity > Activity::Busy && is_lively, Relaxed);
        match (activity, is_lively) {
            (Activity::Idle, _) if !has_queues => thread::park(),
            (Activity::Idle, false) => thread::park_timeout(IDLE_PAUSE),
            (Activity::Urgent, true) => thread::park_timeout(URGENT_PAUSE),
            (Activity::Pressed, true) => thread::park_timeout(PRESSED_PAUSE),
            _ => thread::park_timeout(BUSY_PAUSE),
        }
    }
}
