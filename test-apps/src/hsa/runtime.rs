//! The initialised runtime and its agents.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fs::OpenOptions;
use std::io::ErrorKind;

use anyhow::{Context, Result, ensure};
use hsa_sys::*;

use super::api::{call, checked, collect, open_runtime_library, output};

/// One `hsa_init`. Dropping it calls `hsa_shut_down`.
pub struct Runtime(());

/// A GPU agent.
#[derive(Clone, Copy)]
pub struct Gpu<'r> {
    pub(super) runtime: &'r Runtime,
    pub agent: hsa_agent_t,
}

impl Runtime {
    pub fn init() -> Result<Self> {
        open_runtime_library()?;
        // SAFETY: the call has no precondition.
        unsafe { checked!(core.hsa_init_fn()) }.with_context(why_no_gpu)?;
        Ok(Self(()))
    }

    /// The GPUs in the runtime's order; at least one.
    pub fn gpus(&self) -> Result<Vec<Gpu<'_>>> {
        let agents = self.agents(HSA_DEVICE_TYPE_GPU)?;
        ensure!(!agents.is_empty(), why_no_gpu());
        Ok(agents
            .into_iter()
            .map(|agent| Gpu {
                runtime: self,
                agent,
            })
            .collect())
    }

    pub fn gpu(&self, position: usize) -> Result<Gpu<'_>> {
        let gpus = self.gpus()?;
        let last = gpus.len() - 1;
        let gpu = gpus.get(position).copied();
        gpu.with_context(|| format!("there is no GPU {position}: choose one from 0 to {last}"))
    }

    pub fn enable_copy_profiling(&self) -> Result<()> {
        // SAFETY: the call has no precondition.
        unsafe { checked!(amd.hsa_amd_profiling_async_copy_enable_fn(true)) }
    }

    /// HSA's system clock, in its own ticks.
    pub fn timestamp(&self) -> Result<u64> {
        self.system_number(HSA_SYSTEM_INFO_TIMESTAMP)
    }

    pub fn timestamps_per_second(&self) -> Result<u64> {
        self.system_number(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY)
    }

    fn system_number(&self, info: hsa_system_info_t) -> Result<u64> {
        let mut value = 0u64;
        // SAFETY: both callers' attributes are a `u64`.
        unsafe { checked!(core.hsa_system_get_info_fn(info, output(&mut value))) }?;
        Ok(value)
    }

    pub(super) fn agents(&self, device: hsa_device_type_t) -> Result<Vec<hsa_agent_t>> {
        let mut all = Vec::<hsa_agent_t>::new();
        // SAFETY: `collect` gets a vector of the items that this iteration yields.
        unsafe { checked!(core.hsa_iterate_agents_fn(Some(collect), output(&mut all))) }?;
        let mut agents = Vec::new();
        for agent in all {
            // SAFETY: the attribute is a device type.
            if unsafe { agent_info(agent, HSA_AGENT_INFO_DEVICE, 0) }? == device {
                agents.push(agent);
            }
        }
        Ok(agents)
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        // SAFETY: all that came from this runtime borrowed it, and so is out of use.
        unsafe { call!(core.hsa_shut_down_fn()) };
    }
}

impl Gpu<'_> {
    /// The agent's name, such as `gfx90a`.
    pub fn arch(&self) -> Result<String> {
        self.text(HSA_AGENT_INFO_NAME)
    }

    pub fn product(&self) -> Result<String> {
        self.text(HSA_AMD_AGENT_INFO_PRODUCT_NAME)
    }

    pub fn compute_units(&self) -> Result<u32> {
        // SAFETY: the attribute is a `u32`.
        unsafe { agent_info(self.agent, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT, 0) }
    }

    fn text(&self, info: hsa_agent_info_t) -> Result<String> {
        // SAFETY: both callers' attributes are 64 bytes long.
        let text = unsafe { agent_info(self.agent, info, [0u8; 65]) }?;
        Ok(CStr::from_bytes_until_nul(&text)?.to_string_lossy().into())
    }

    /// The driver's number for this agent.
    pub fn node_id(&self) -> Result<u32> {
        // SAFETY: the attribute is a `u32`.
        unsafe { agent_info(self.agent, HSA_AMD_AGENT_INFO_DRIVER_NODE_ID, 0) }
    }
}

/// # Safety
///
/// `T` must be the attribute's type.
unsafe fn agent_info<T>(agent: hsa_agent_t, info: hsa_agent_info_t, mut value: T) -> Result<T> {
    // SAFETY: by the caller's promise.
    unsafe { checked!(core.hsa_agent_get_info_fn(agent, info, output(&mut value))) }?;
    Ok(value)
}

fn why_no_gpu() -> String {
    let device = OpenOptions::new().read(true).write(true).open("/dev/kfd");
    let advice = match device.map_err(|error| error.kind()) {
        Err(ErrorKind::NotFound) => {
            "/dev/kfd does not exist. Load the amdgpu driver, or give the container /dev/kfd and \
             /dev/dri"
        }
        Err(ErrorKind::PermissionDenied) => {
            "this user may not open /dev/kfd. Join the group that owns it, usually `render`"
        }
        _ => {
            "the ROCm runtime finds none that it supports. Check ROCR_VISIBLE_DEVICES and access \
             to /dev/dri, or install a newer ROCm"
        }
    };
    format!("no AMD GPU: {advice}. `hsaprof selftest --sim` uses the simulated GPU instead")
}
