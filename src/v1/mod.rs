//! The rocprofiler v1 C API, as a thin layer over the same contexts and profiles that everything
//! else uses. `include/rocprofiler/rocprofiler.h` documents it.
//!
//! Its lifetime rules need a `malloc` and a signal per dispatch, so only dispatches that a client
//! accepts leave the tuned path. That path knows this module only as its `observer`.

mod api;
mod callbacks;
mod client;
mod context;
mod features;
mod hsa_callbacks;
mod hsa_hooks;
mod info;
mod observer;
mod pool;
mod standalone;
mod time;
mod tool;

use std::ptr::NonNull;

use hsa_sys::{HSA_STATUS_ERROR, HSA_STATUS_SUCCESS, hsa_agent_t, hsa_status_t};
pub use observer::{Intercept, observer};
pub use tool::{load_tool, unload_tool};

use self::observer::API;
use crate::counters::{Gpu, Platform};
use crate::dispatch::Session;
use crate::sys::hsa::Runtime;

type Result<T = ()> = std::result::Result<T, String>;

/// The body of an exported function.
fn entry(work: impl FnOnce() -> Result) -> hsa_status_t {
    match crate::sys::guard::guard(work).unwrap_or_else(|| Err("internal error".into())) {
        Ok(()) => HSA_STATUS_SUCCESS,
        Err(message) => {
            crate::sys::last_error::set(message);
            HSA_STATUS_ERROR
        }
    }
}

fn output<T>(pointer: *mut T) -> Result<NonNull<T>> {
    NonNull::new(pointer).ok_or_else(|| "the pointer for the result is NULL".into())
}

fn public_runtime() -> Result<Runtime> {
    Runtime::public().map_err(|_| "the HSA runtime is not started; call hsa_init first".into())
}

/// The API also works when the runtime has not loaded us as a tool.
fn platform() -> Result<&'static Platform> {
    if let Some(session) = Session::running() {
        return Ok(session.platform);
    }
    let runtime = public_runtime()?;
    let agents = runtime
        .agents()
        .map_err(|status| runtime.describe(status))?;
    let mut last = API.platform_without_session.lock();
    // Otherwise the runtime has been shut down and started again.
    let gpus = agents.iter().filter(|agent| agent.record.is_gpu);
    last.take_if(|last| !gpus.clone().all(|gpu| last.gpu(gpu.handle).is_some()));
    Ok(last.get_or_insert_with(|| Platform::new(runtime, &agents)))
}

fn gpu(agent: hsa_agent_t) -> Result<Gpu> {
    platform()?
        .gpu(agent)
        .ok_or_else(|| "the agent is not a GPU".into())
}
