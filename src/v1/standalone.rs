//! Counting that the client starts, reads and stops by itself, through a queue of its choice.

// The queue is the client's, or one that is destroyed here.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::time::{Duration, Instant};

use hsa_sys::*;

use super::{Result, public_runtime};
use crate::counters::{Profile, Values};
use crate::dispatch::Session;
use crate::sys::hsa::{Packet, Pm4, PublicQueue, Runtime, Signal};
use crate::sys::mode;

/// Closing waits this long for the context's packets, and otherwise leaves their buffers to them.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(100);

pub struct Standalone {
    /// Its packets go through our own hooks, like any of the program's.
    runtime: Runtime,
    queue: PublicQueue,
    owns_queue: bool,
    /// `None` without features.
    counting: Option<Counting>,
    is_started: bool,
    has_sampled: bool,
}

struct Counting {
    profile: Arc<Profile>,
    packets: Pm4,
    /// Counts the packets that have not completed.
    pending: Signal,
}

impl Standalone {
    /// # Safety
    ///
    /// A queue in `properties` outlives the result.
    pub unsafe fn new(
        agent: hsa_agent_t,
        profile: Option<Arc<Profile>>,
        owns_queue: bool,
        properties: &mut rocprofiler_properties_t,
    ) -> Result<Self> {
        let runtime = public_runtime()?;
        if owns_queue {
            let queue = runtime
                .create_queue(agent, properties.queue_depth)
                .map_err(|status| format!("cannot create a queue: {}", runtime.describe(status)))?;
            properties.queue = queue.handle();
        }
        // SAFETY: by the caller's promise.
        let queue = unsafe { PublicQueue::new(properties.queue) };
        let mut standalone = Self {
            runtime,
            queue: queue.ok_or("the properties have no queue, and the mode lacks CREATEQUEUE")?,
            owns_queue,
            counting: None,
            is_started: false,
            has_sampled: false,
        };
        standalone.counting = profile.map(Counting::new).transpose()?;
        mode::set_client();
        Ok(standalone)
    }

    pub fn start(&mut self) -> Result {
        let Some(gpu) = self.counting.as_ref().map(|counting| counting.profile.gpu) else {
            return Ok(());
        };
        let is_taken = Session::running().is_some_and(|session| session.counting.is_counting(gpu));
        if is_taken || (!self.is_started && gpu.set_standalone(true)) {
            return Err("another context is using the counters of this GPU".into());
        }
        self.is_started = true;
        self.send(|packets| Ok(vec![packets.start]))
    }

    /// Only while it is started: the read packet would set the counters running.
    pub fn read(&mut self) -> Result {
        if !self.is_started {
            return self.keep_last_sample();
        }
        let no_read = "aqlprofile gives no read packet; unset AQLPROFILE_READ_API";
        self.send(|packets| Ok(vec![packets.read.ok_or(no_read)?]))?;
        self.has_sampled = true;
        Ok(())
    }

    pub fn stop(&mut self) -> Result {
        if !self.is_started {
            return self.keep_last_sample();
        }
        self.send(|packets| Ok(packets.read.into_iter().chain([packets.stop]).collect()))?;
        self.has_sampled = true;
        self.release_counters();
        Ok(())
    }

    /// Waits for as long as the client's own packets hold up its queue.
    pub fn values(&self) -> Result<Values> {
        let counting = self.counting.as_ref().filter(|_| self.has_sampled);
        let counting = counting.ok_or("call rocprofiler_read or rocprofiler_stop first")?;
        counting.wait(Duration::MAX);
        counting.profile.decode(&counting.packets)
    }

    fn keep_last_sample(&self) -> Result {
        let is_fine = self.has_sampled || self.counting.is_none();
        is_fine
            .then_some(())
            .ok_or_else(|| "call rocprofiler_start first".into())
    }

    fn send(&self, choose: impl FnOnce(&Pm4) -> Result<Vec<Packet>>) -> Result {
        let Some(Counting {
            packets, pending, ..
        }) = &self.counting
        else {
            return Ok(());
        };
        for packet in choose(packets)? {
            pending.add(1);
            let packet = packet.with_completion_signal(pending.handle());
            self.runtime.submit(self.queue, packet).map_err(|_| {
                pending.add(-1);
                "the context's queue stays full"
            })?;
        }
        Ok(())
    }

    fn release_counters(&mut self) {
        if let (true, Some(counting)) = (std::mem::take(&mut self.is_started), &self.counting) {
            counting.profile.gpu.set_standalone(false);
        }
    }
}

impl Counting {
    fn new(profile: Arc<Profile>) -> Result<Self> {
        let runtime = &profile.gpu.platform.runtime;
        if Session::running().is_some() {
            profile.gpu.enable_all_queues()?;
            mode::set_counting();
        }
        let packets = profile.take_packets()?;
        let pending = runtime
            .create_signal()
            .map_err(|status| runtime.describe(status))?;
        pending.set(0);
        Ok(Self {
            profile,
            packets,
            pending,
        })
    }

    fn wait(&self, timeout: Duration) -> bool {
        let start = Instant::now();
        while !self.pending.has_completed() && start.elapsed() < timeout {
            std::thread::sleep(Duration::from_micros(20));
        }
        self.pending.has_completed()
    }
}

impl Drop for Standalone {
    fn drop(&mut self) {
        self.release_counters();
        // A client may close its context after `hsa_shut_down`, which has freed all this.
        if public_runtime().is_err() {
            return;
        }
        let counting = self.counting.take();
        if let Some(counting) = counting.filter(|counting| counting.wait(CLOSE_TIMEOUT)) {
            counting
                .profile
                .gpu
                .platform
                .runtime
                .destroy_signal(counting.pending);
            counting.profile.give_back(counting.packets);
        }
        if self.owns_queue {
            // SAFETY: this is its last use.
            unsafe { self.runtime.destroy_queue(self.queue) };
        }
    }
}
