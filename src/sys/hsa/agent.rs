//! Agents: their description, and their clocks.

// Calls through the runtime's function pointers.
#![allow(unsafe_code)]

use hsa_sys::*;
use hsaprof_capture as capture;

use super::runtime::push;
use super::{Result, Runtime, Ticks, text};

#[derive(Clone)]
pub struct Agent {
    pub handle: hsa_agent_t,
    pub record: capture::Agent,
}

/// Larger than any attribute that we ask for.
#[repr(C, align(8))]
struct Value([u8; 128]);

impl Runtime {
    pub fn agents(&self) -> Result<Vec<Agent>> {
        let mut handles = Vec::<hsa_agent_t>::new();
        let iterate = self.functions.core.hsa_iterate_agents_fn;
        // SAFETY: `push` gets the list that it expects.
        unsafe { call!(iterate, Some(push), (&raw mut handles).cast()) }?;

        let mut agents = Vec::<Agent>::new();
        for handle in handles {
            let is_gpu = match self.agent_number(handle, HSA_AGENT_INFO_DEVICE) {
                Some(HSA_DEVICE_TYPE_CPU) => false,
                Some(HSA_DEVICE_TYPE_GPU) => true,
                _ => continue,
            };
            let earlier = agents.iter().filter(|other| other.record.is_gpu == is_gpu);
            let record = self.describe_agent(handle, is_gpu, earlier.count() as u32);
            agents.push(Agent { handle, record });
        }
        Ok(agents)
    }

    /// Whether this release knows `attribute`, which must be of at most 128 bytes.
    pub fn agent_has(&self, agent: &Agent, attribute: hsa_amd_agent_info_t) -> bool {
        self.agent_value(agent.handle, attribute).is_some()
    }

    /// The driver's id of a GPU, where the runtime tells it.
    pub fn driver_id(&self, agent: &Agent) -> Option<u32> {
        self.agent_number(agent.handle, HSA_AMD_AGENT_INFO_DRIVER_UID)
    }

    /// Start and end on the system clock. It takes a lock, and now and then an ioctl.
    pub fn to_system_ticks(&self, agent: hsa_agent_t, ticks: Ticks) -> Result<(u64, u64)> {
        let convert = self
            .functions
            .amd
            .hsa_amd_profiling_convert_tick_to_system_domain_fn;
        let (mut start, mut end) = (0, 0);
        // SAFETY: the runtime validates the handle, and each output is a u64.
        unsafe {
            // The later tick goes first, because it may make the runtime resynchronise.
            call!(convert, agent, ticks.end, &mut end)?;
            call!(convert, agent, ticks.start, &mut start)?;
        }
        Ok((start, end))
    }

    /// Likewise, in nanoseconds.
    pub fn to_ns(&self, agent: hsa_agent_t, ticks: Ticks) -> Result<(u64, u64)> {
        let (start, end) = self.to_system_ticks(agent, ticks)?;
        Ok((self.system_ticks_to_ns(start), self.system_ticks_to_ns(end)))
    }

    fn describe_agent(&self, agent: hsa_agent_t, is_gpu: bool, type_index: u32) -> capture::Agent {
        let number = |attribute| self.agent_number(agent, attribute).unwrap_or(0);
        let text = |attribute| {
            self.agent_value(agent, attribute)
                .map_or(String::new(), |value| text(&value.0))
        };
        capture::Agent {
            node_id: number(HSA_AMD_AGENT_INFO_DRIVER_NODE_ID),
            is_gpu,
            type_index,
            name: text(HSA_AGENT_INFO_NAME),
            product_name: text(HSA_AMD_AGENT_INFO_PRODUCT_NAME),
            vendor_name: text(HSA_AGENT_INFO_VENDOR_NAME),
            uuid: text(HSA_AMD_AGENT_INFO_UUID),
            device_id: number(HSA_AMD_AGENT_INFO_CHIP_ID),
            pci_domain: number(HSA_AMD_AGENT_INFO_DOMAIN),
            location_id: number(HSA_AMD_AGENT_INFO_BDFID),
            compute_units: number(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT),
            simds_per_cu: number(HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU),
            shader_engines: number(HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES),
            shader_arrays_per_engine: number(HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE),
            max_waves_per_cu: number(HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU),
            wave_size: number(HSA_AGENT_INFO_WAVEFRONT_SIZE),
            max_workgroup_size: number(HSA_AGENT_INFO_WORKGROUP_MAX_SIZE),
            max_clock_mhz: number(HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY),
            xccs: number(HSA_AMD_AGENT_INFO_NUM_XCC),
        }
    }

    fn agent_number(&self, agent: hsa_agent_t, attribute: hsa_agent_info_t) -> Option<u32> {
        let value = self.agent_value(agent, attribute)?;
        value.0.first_chunk().copied().map(u32::from_ne_bytes)
    }

    fn agent_value(&self, agent: hsa_agent_t, attribute: hsa_agent_info_t) -> Option<Value> {
        let mut value = Value([0; 128]);
        let get = self.functions.core.hsa_agent_get_info_fn;
        // SAFETY: the handle came from the runtime, and the buffer is large enough.
        unsafe { call!(get, agent, attribute, (&raw mut value).cast()) }.ok()?;
        Some(value)
    }
}
