//! A GPU, its metrics, the hardware counters that they need, and a cache of packets.

use std::sync::{Arc, OnceLock};

use hsaprof_capture::{Counter, CounterSet};
use hsaprof_metrics::{Pass, Samples};
use parking_lot::Mutex;

use super::{Error, Gpu, Values};
use crate::record::recorder::Recorder;
use crate::sys::hsa::{Event, Pm4};

pub struct Profile {
    pub gpu: Gpu,
    pub pass: Pass,
    events: Arc<[Event]>,
    /// It grows to the most dispatches that were in flight at once.
    spare: Mutex<Vec<Pm4>>,
    samples: Mutex<Samples>,
    set_id: OnceLock<u32>,
}

impl Profile {
    /// Whatever can be wrong with the names shows here.
    pub fn new(gpu: Gpu, names: &[&str]) -> Result<Self, Error> {
        let aqlprofile = gpu.platform.aqlprofile()?;
        let arch = &gpu.agent().record.name;
        if gpu.limits("SQ").is_none() {
            return Err(format!("this aqlprofile library has no counters for {arch}").into());
        }
        let pass = gpu
            .dictionary()?
            .compile(names, &|block| gpu.limits(block))?;
        let events = pass.events().iter().map(|event| {
            aqlprofile
                .block(gpu.handle(), &event.block)
                .map(|block| Event {
                    block_name: block.id,
                    block_index: event.instance,
                    counter_id: event.id,
                })
                .filter(|event| aqlprofile.accepts(gpu.handle(), event))
                .ok_or_else(|| format!("aqlprofile refuses {} on {arch}", event.name))
        });
        let events: Arc<[Event]> = events.collect::<Result<_, _>>()?;
        if events.is_empty() {
            return Err(String::from("none of the names needs a hardware counter").into());
        }
        gpu.disable_limiter();
        Ok(Self {
            gpu,
            samples: Mutex::new(pass.samples()),
            pass,
            events,
            spare: Mutex::default(),
            set_id: OnceLock::new(),
        })
    }

    /// Also builds the first packets, so that a failure of that does not wait for a dispatch.
    pub fn for_dispatches(gpu: Gpu, names: &[&str]) -> Result<Arc<Self>, Error> {
        let profile = Self::new(gpu, names)?;
        profile.give_back(profile.take_packets()?);
        Ok(Arc::new(profile))
    }

    pub fn take_packets(&self) -> Result<Pm4, String> {
        let (gpu, spare) = (self.gpu, self.spare.lock().pop());
        spare.map(Ok).unwrap_or_else(|| {
            let allocate = |bytes, usage| gpu.allocate(bytes, usage);
            let runtime = &gpu.platform.runtime;
            gpu.platform
                .aqlprofile()?
                .build(runtime, gpu.handle(), &self.events, allocate)
        })
    }

    /// Once none of them can still run.
    pub fn give_back(&self, mut packets: Pm4) {
        packets.reset();
        self.spare.lock().push(packets);
    }

    /// What the packets have sampled.
    pub fn decode(&self, packets: &Pm4) -> Result<Values, String> {
        let mut samples = self.samples.lock();
        samples.clear();
        let take = &mut |event, sample_id, count| samples.push(event, sample_id, count);
        self.gpu.platform.aqlprofile()?.samples(packets, take)?;
        let mut outputs = vec![0.0; self.pass.outputs().len()];
        self.pass.evaluate(&mut samples, &mut outputs);
        let events = (0..self.events.len()).map(|n| samples.total(n)).collect();
        Ok(Values { outputs, events })
    }

    /// The id of its record in the output, which is announced at the first call.
    pub fn set_id(&self, recorder: &Recorder) -> u32 {
        *self.set_id.get_or_init(|| {
            let counters = self.pass.outputs().iter().map(|entry| Counter {
                name: entry.name.clone(),
                description: entry.description.clone(),
                block: entry.block.clone(),
                expression: entry.expression.clone(),
            });
            let set = CounterSet {
                id: recorder.next_counter_set_id(),
                node_id: self.gpu.agent().record.node_id,
                counters: counters.collect(),
            };
            let id = set.id;
            recorder.announce(set.into());
            id
        })
    }
}

impl Drop for Profile {
    fn drop(&mut self) {
        let platform = self.gpu.platform;
        // A runtime that has shut down has taken the buffers with it.
        if let Some(_held) = platform.runtime.lease.hold() {
            self.spare
                .get_mut()
                .drain(..)
                .for_each(|packets| packets.free(&platform.runtime));
        }
    }
}
