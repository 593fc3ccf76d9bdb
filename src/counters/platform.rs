//! What one runtime offers for counting. Nothing is loaded until counters are asked for.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Once, OnceLock};

use hsa_sys::hsa_agent_t;
use hsaprof_metrics::{self as metrics, BlockLimits, Definitions, Dictionary, Sources};

use super::device_lock::DeviceLock;
use super::{Error, Turns};
use crate::sys::hsa::{Agent, AqlProfile, HostMemory, Packet, Runtime, Usage};
use crate::sys::os::disable_peak_tops_limiter;

/// Never freed, like a session.
pub struct Platform {
    pub runtime: Runtime,
    cpus: Vec<Agent>,
    devices: Vec<Device>,
    aqlprofile: OnceLock<Result<AqlProfile, String>>,
    definitions: OnceLock<Result<Definitions, Error>>,
    /// rocprofiler v1 numbered agents by position until ROCm 5.4, and by node id since.
    v1_uses_node_ids: bool,
}

struct Device {
    agent: Agent,
    dictionary: OnceLock<Result<Dictionary, Error>>,
    turns: Turns,
    is_standalone: AtomicBool,
    enable_packet: OnceLock<Packet>,
    limiter: Once,
}

#[derive(Clone, Copy)]
pub struct Gpu {
    pub platform: &'static Platform,
    device: &'static Device,
}

impl Platform {
    pub fn new(runtime: Runtime, agents: &[Agent]) -> &'static Self {
        let (gpus, cpus): (Vec<_>, _) = agents
            .iter()
            .cloned()
            .partition(|agent| agent.record.is_gpu);
        let device = |agent: Agent| Device {
            turns: Turns::new(DeviceLock::of(&agent.record)),
            agent,
            is_standalone: AtomicBool::new(false),
            dictionary: OnceLock::new(),
            enable_packet: OnceLock::new(),
            limiter: Once::new(),
        };
        Box::leak(Box::new(Self {
            v1_uses_node_ids: runtime.is_at_least_5_4(agents),
            runtime,
            cpus,
            devices: gpus.into_iter().map(device).collect(),
            aqlprofile: OnceLock::new(),
            definitions: OnceLock::new(),
        }))
    }

    pub fn gpus(&'static self) -> impl Iterator<Item = Gpu> {
        self.devices.iter().map(move |device| Gpu {
            platform: self,
            device,
        })
    }

    pub fn gpu(&'static self, agent: hsa_agent_t) -> Option<Gpu> {
        self.gpus().find(|gpu| gpu.handle().handle == agent.handle)
    }

    pub fn v1_agent_index(&self, agent: &Agent) -> u32 {
        if self.v1_uses_node_ids {
            agent.record.node_id
        } else {
            agent.record.type_index
        }
    }

    pub fn aqlprofile(&self) -> Result<&AqlProfile, String> {
        let loaded = self.aqlprofile.get_or_init(|| self.runtime.aqlprofile());
        loaded.as_ref().map_err(String::clone)
    }

    fn definitions(&self) -> Result<&Definitions, Error> {
        let load = || {
            let library = self.runtime.library_path();
            let root = library.and_then(|path| Some(path.parent()?.parent()?.to_owned()));
            Ok(Definitions::load(&Sources::from_environment(root))?)
        };
        self.definitions
            .get_or_init(load)
            .as_ref()
            .map_err(Error::clone)
    }
}

impl Gpu {
    pub fn agent(self) -> &'static Agent {
        &self.device.agent
    }

    pub fn handle(self) -> hsa_agent_t {
        self.device.agent.handle
    }

    pub fn turns(self) -> &'static Turns {
        &self.device.turns
    }

    /// Whether a standalone context of the v1 API has started its counters.
    pub fn is_standalone(self) -> bool {
        self.device.is_standalone.load(Ordering::Acquire)
    }

    /// Returns what it was.
    pub fn set_standalone(self, is_standalone: bool) -> bool {
        self.device
            .is_standalone
            .swap(is_standalone, Ordering::AcqRel)
    }

    /// As in AMD's profiler, counting goes ahead if the driver refuses.
    pub fn disable_limiter(self) {
        self.device.limiter.call_once(|| {
            self.platform
                .runtime
                .driver_id(self.agent())
                .and_then(disable_peak_tops_limiter);
        });
    }

    pub fn dictionary(self) -> Result<&'static Dictionary, Error> {
        let load = || Ok(self.platform.definitions()?.for_gpu(&self.describe())?);
        self.device
            .dictionary
            .get_or_init(load)
            .as_ref()
            .map_err(Error::clone)
    }

    /// `None` if the GPU has no such block, or aqlprofile is missing.
    pub fn limits(self, block: &str) -> Option<BlockLimits> {
        let block = self
            .platform
            .aqlprofile()
            .ok()?
            .block(self.handle(), block)?;
        Some(BlockLimits {
            slots: block.slots,
            instances: block.instances,
        })
    }

    pub fn allocate(self, bytes: usize, usage: Usage) -> Result<HostMemory, String> {
        let Platform { runtime, cpus, .. } = self.platform;
        runtime
            .allocate(cpus, self.handle(), bytes, usage)
            .map_err(|status| format!("no buffer for counters: {}", runtime.describe(status)))
    }

    /// Makes the kernels of every intercepted queue count from now on, not only those of the queue
    /// that started the counters.
    pub fn enable_all_queues(self) -> Result<(), String> {
        if self.enable_packet().is_none() {
            let allocate = |bytes, usage| self.allocate(bytes, usage);
            let packet = self
                .platform
                .aqlprofile()?
                .enable_packet(self.handle(), allocate)?;
            let _ = self.device.enable_packet.set(packet);
        }
        Ok(())
    }

    /// What each queue must send once, if [`Self::enable_all_queues`] was called.
    pub fn enable_packet(self) -> Option<Packet> {
        self.device.enable_packet.get().copied()
    }

    fn describe(self) -> metrics::Gpu {
        let record = &self.agent().record;
        let mut gpu = metrics::Gpu {
            name: record.name.clone(),
            compute_units: record.compute_units,
            simds_per_cu: record.simds_per_cu,
            shader_engines: record.shader_engines,
            shader_arrays_per_engine: record.shader_arrays_per_engine,
            xccs: record.xccs,
            wave_size: record.wave_size,
            max_waves_per_cu: record.max_waves_per_cu,
            ..Default::default()
        };
        gpu.read_topology(record.pci_domain, record.location_id);
        gpu
    }
}
