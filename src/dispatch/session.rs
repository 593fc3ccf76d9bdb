//! One life of the runtime, from `OnLoad` to `OnUnload` or the end of the process.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crossbeam_utils::atomic::AtomicCell;
use hsa_sys::hsa_agent_t;

use super::cause::GraphLaunches;
use super::collector::{self, Collector, Request};
use super::hooks::{self, SharedQueues};
use super::kernels::Kernels;
use super::relay::Relays;
use super::writer::{Message, Writer};
use super::{Ending, Events, Observer};
use crate::counters::{Contexts, Platform};
use crate::record::recorder::Recorder;
use crate::sys::hsa::{Agent, Runtime};
use crate::sys::mode;

/// How long destroying a queue or an executable waits for our other users of it. An exit handler
/// can run in a signal handler, above a frame of ours that never resumes. The object then stays.
pub const TEARDOWN_TIMEOUT: Duration = Duration::from_secs(2);
/// How long the end of the program waits for output that makes no progress.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

/// It is never emptied, so a hook always has a function to fall back on.
static NEWEST: AtomicCell<Option<&'static Session>> = AtomicCell::new(None);

pub struct Settings {
    /// For copies of the code objects that lie only in memory.
    pub code_directory: Option<std::path::PathBuf>,
    pub counting: Contexts,
    /// How long a kernel may have a GPU's counters to itself while another waits.
    pub turn_timeout_ns: u64,
    /// Whether calls are traced, so that threads have a cause for what they submit.
    pub is_traced: bool,
    pub observer: &'static dyn Observer,
    pub events: &'static dyn Events,
}

/// Never freed, because a hook may still be running on another thread when the session ends.
pub struct Session {
    pub runtime: Runtime,
    pub recorder: &'static Recorder,
    pub kernels: Kernels,
    pub platform: &'static Platform,
    pub counting: Contexts,
    pub graph_launches: GraphLaunches,
    pub(super) collector: Collector,
    pub(super) writer: Writer,
    pub(super) relays: Relays,
    pub(super) shared_queues: SharedQueues,
    pub(super) observer: &'static dyn Observer,
    pub(super) turn_timeout_ns: u64,
    pub(super) is_traced: bool,
    events: &'static dyn Events,
    agents: Vec<Agent>,
    pid: u32,
    is_running: AtomicBool,
}

impl Session {
    pub fn start(
        runtime: Runtime,
        agents: Vec<Agent>,
        recorder: &'static Recorder,
        settings: Settings,
    ) -> Result<&'static Self, String> {
        let no_thread = |error| format!("cannot start a thread: {error}");
        for agent in &agents {
            recorder.announce(agent.record.clone().into());
        }
        let session: &'static Self = Box::leak(Box::new(Self {
            platform: Platform::new(runtime.clone(), &agents),
            kernels: Kernels::new(runtime.clone(), recorder, settings.code_directory),
            runtime,
            recorder,
            counting: settings.counting,
            graph_launches: GraphLaunches::default(),
            collector: Collector::default(),
            writer: Writer::start(recorder, settings.events).map_err(no_thread)?,
            relays: Relays::default(),
            shared_queues: SharedQueues::default(),
            observer: settings.observer,
            turn_timeout_ns: settings.turn_timeout_ns,
            is_traced: settings.is_traced,
            events: settings.events,
            agents,
            pid: std::process::id(),
            is_running: AtomicBool::new(true),
        }));
        collector::start(session).map_err(|error| {
            session
                .writer
                .try_send(Message::Close(Vec::new(), Ending::Session));
            no_thread(error)
        })?;
        NEWEST.store(Some(session));
        Ok(session)
    }

    /// The last one that was started, here or in the process that this one was forked from.
    #[inline(always)]
    pub fn newest() -> Option<&'static Self> {
        NEWEST.load()
    }

    /// That of the runtime which has loaded us, until it shuts down.
    pub fn running() -> Option<&'static Self> {
        Self::newest().filter(|session| session.is_running.load(Ordering::Acquire))
    }

    /// True for the one caller that ends its running.
    pub fn stop_running(&self) -> bool {
        self.is_running.swap(false, Ordering::AcqRel)
    }

    /// True in the child of a `fork` or `vfork`, where our threads do not exist.
    pub fn is_inherited(&self) -> bool {
        self.pid != std::process::id()
    }

    pub fn agent(&self, handle: hsa_agent_t) -> Option<&Agent> {
        self.agents
            .iter()
            .find(|agent| agent.handle.handle == handle.handle)
    }

    pub fn gpu(&self, handle: hsa_agent_t) -> Option<&Agent> {
        self.agent(handle).filter(|agent| agent.record.is_gpu)
    }

    pub fn agents(&self) -> &[Agent] {
        &self.agents
    }

    /// Makes the writer take the [`Events`] now.
    pub fn wake_writer(&self) {
        // If the channel is full, the writer is about to come round anyway.
        self.writer.try_send(Message::Wake);
    }

    pub fn is_output_stalled(&self) -> bool {
        self.writer.is_stalled()
    }

    /// Waits until every kernel that has completed is written and its handler has run. False if
    /// that made no progress for `timeout`.
    pub fn flush(&self, timeout: Duration) -> bool {
        self.collector.ask(Request::Flush, &self.writer, timeout)
    }

    /// Lets the handlers and callbacks of a client catch up with the kernels that have completed.
    pub fn flush_handlers(&self, timeout: Duration) {
        if self.observer.is_waiting() || (mode::has_client() && mode::is_counting()) {
            self.flush(timeout);
        }
    }

    /// Closes the output, with what has not finished listed as such, and ends both threads. False
    /// if that took too long. It neither locks nor allocates, so a signal handler may call it.
    pub fn close(&self, ending: Ending) -> bool {
        self.collector
            .ask(Request::Close(ending), &self.writer, CLOSE_TIMEOUT)
    }

    /// Keeps the output closed while `exec` runs, and goes on if that returns. A signal handler may
    /// call it too.
    pub fn close_during<T>(&self, exec: impl FnOnce() -> T) -> T {
        self.collector
            .ask(Request::CloseForNow, &self.writer, CLOSE_TIMEOUT);
        let failure = exec();
        self.writer.resume(self.collector.last_ticket());
        failure
    }

    /// For events that were traced after [`Self::close`].
    pub fn close_again(&self) {
        if self.events.is_active()
            && let Ok(writer) = Writer::start(self.recorder, self.events)
        {
            writer.try_send(Message::Close(Vec::new(), Ending::Process));
            writer.wait(1, CLOSE_TIMEOUT);
        }
    }

    /// After [`Self::close`]. Gives back what we hold of the runtime, if it still takes calls.
    pub fn release_runtime(&self) {
        // A thread of ours that was too slow to close may still be running.
        self.runtime.lease.revoke();
        for (queue, is_busy) in self.collector.take_closed_queues() {
            hooks::forget_queue(&queue);
            if !is_busy {
                queue.destroy_signals();
            }
        }
    }
}
