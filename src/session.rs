//! One life of the runtime, from `OnLoad` to `OnUnload` or the end of the process.

use std::time::Duration;

use crossbeam_channel::bounded;
use crossbeam_utils::sync::Parker;
use hsa_sys::hsa_agent_t;
use parking_lot::Mutex;

use crate::collector::{self, Collector};
use crate::config::Intercept;
use crate::hsa::{Agent, Runtime};
use crate::kernels::Kernels;
use crate::recorder::Recorder;
use crate::writer::{Message, Writer};
use crate::{rocm_version, v1};

/// Never freed, because a hook may still be running on another thread when the session ends.
pub struct Session {
    pub runtime: Runtime,
    pub recorder: &'static Recorder,
    pub kernels: Kernels,
    pub collector: Collector,
    pub writer: Writer,
    pub intercept: Intercept,
    /// The address of each agent's one cooperative queue, by the agent's handle.
    pub cooperative_queues: Mutex<Vec<(u64, usize)>>,
    agents: Vec<Agent>,
    /// rocprofiler v1 numbered agents by position until ROCm 5.4, and by node id since.
    v1_uses_node_ids: bool,
}

impl Session {
    pub fn start(
        runtime: Runtime,
        agents: Vec<Agent>,
        recorder: &'static Recorder,
        intercept: Intercept,
    ) -> Result<&'static Self, String> {
        let no_thread = |error| format!("cannot start a thread: {error}");
        for agent in &agents {
            recorder.announce(agent.record.clone().into());
        }
        let parker = Parker::new();
        let session = Box::leak(Box::new(Self {
            v1_uses_node_ids: rocm_version::is_at_least_5_4(&runtime, &agents),
            runtime,
            recorder,
            kernels: Kernels::default(),
            collector: Collector::new(&parker),
            writer: Writer::start(recorder).map_err(no_thread)?,
            intercept,
            cooperative_queues: Mutex::default(),
            agents,
        }));
        collector::start(session, parker).map_err(|error| {
            session
                .writer
                .try_send(Message::Close(Vec::new(), bounded(0).0));
            no_thread(error)
        })?;
        Ok(session)
    }

    pub fn agent(&self, handle: hsa_agent_t) -> Option<&Agent> {
        (self.agents.iter()).find(|agent| agent.handle.handle == handle.handle)
    }

    pub fn v1_agent_index(&self, agent: &Agent) -> u32 {
        match self.v1_uses_node_ids {
            true => agent.record.node_id,
            false => agent.record.type_index,
        }
    }

    /// Lets handlers of the v1 API catch up with the kernels that have completed.
    pub fn flush_handlers(&self, patience: Duration) {
        if v1::is_waiting() {
            self.collector.flush(&self.writer, patience);
        }
    }
}
