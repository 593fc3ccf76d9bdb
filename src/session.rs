//! One life of the runtime, from `OnLoad` to `OnUnload` or the end of the process.

use std::time::Duration;

use crossbeam_channel::bounded;
use crossbeam_utils::atomic::AtomicCell;
use crossbeam_utils::sync::Parker;
use hsa_sys::hsa_agent_t;
use parking_lot::Mutex;

use crate::collector::{self, Collector};
use crate::config::{Config, Intercept};
use crate::counters::{Contexts, Platform};
use crate::hsa::{Agent, Runtime};
use crate::kernels::Kernels;
use crate::recorder::Recorder;
use crate::writer::{Message, Writer};
use crate::{mode, v1};

/// How long destroying a queue or an executable waits for our other users of it. An exit handler
/// can run in a signal handler, above a frame of ours that never resumes. The object then stays.
pub const TEARDOWN_PATIENCE: Duration = Duration::from_secs(2);

/// Never freed, because a hook may still be running on another thread when the session ends.
pub struct Session {
    pub runtime: Runtime,
    pub recorder: &'static Recorder,
    pub kernels: Kernels,
    pub collector: Collector,
    pub writer: Writer,
    /// A tool library may change it while it loads.
    pub intercept: AtomicCell<Intercept>,
    pub platform: &'static Platform,
    pub counting: Contexts,
    pub turn_patience_ns: u64,
    /// The address of each agent's one cooperative queue, by the agent's handle.
    pub cooperative_queues: Mutex<Vec<(u64, usize)>>,
    agents: Vec<Agent>,
    pid: u32,
}

impl Session {
    pub fn start(
        runtime: Runtime,
        agents: Vec<Agent>,
        recorder: &'static Recorder,
        config: &Config,
    ) -> Result<&'static Self, String> {
        let no_thread = |error| format!("cannot start a thread: {error}");
        for agent in &agents {
            recorder.announce(agent.record.clone().into());
        }
        let counting = Contexts::default();
        if let Some((names, filter)) = &config.counters {
            counting.count_from_launch(names.clone(), filter)?;
        }
        let parker = Parker::new();
        let session = Box::leak(Box::new(Self {
            platform: Platform::new(runtime.clone(), &agents),
            counting,
            turn_patience_ns: config.turn_patience_ms.saturating_mul(1_000_000),
            runtime,
            recorder,
            kernels: Kernels::default(),
            collector: Collector::new(&parker),
            writer: Writer::start(recorder).map_err(no_thread)?,
            intercept: config.intercept.into(),
            cooperative_queues: Mutex::default(),
            agents,
            pid: std::process::id(),
        }));
        collector::start(session, parker).map_err(|error| {
            session
                .writer
                .try_send(Message::Close(Vec::new(), bounded(0).0));
            no_thread(error)
        })?;
        Ok(session)
    }

    /// True in the child of a `fork`, where our locks may be held by threads that do not exist.
    pub fn is_inherited(&self) -> bool {
        self.pid != std::process::id()
    }

    pub fn agent(&self, handle: hsa_agent_t) -> Option<&Agent> {
        (self.agents.iter()).find(|agent| agent.handle.handle == handle.handle)
    }

    pub fn agents(&self) -> &[Agent] {
        &self.agents
    }

    /// Lets the handlers and callbacks of a client catch up with the kernels that have completed.
    pub fn flush_handlers(&self, patience: Duration) {
        if v1::is_waiting() || (mode::has_client() && mode::is_counting()) {
            self.collector.flush(&self.writer, patience);
        }
    }
}
