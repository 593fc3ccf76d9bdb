//! The errors that hardware would report to the runtime, and the way each gets there. GPU thread.
//!
//! Any other error is a limit of the simulator, which no program should be left to handle.

use std::sync::atomic::Ordering::AcqRel;

use anyhow::{Error, Result};
use hsaprof_sim_isa::{BadAddress, Cause, Fault};

use super::Gpu;
use super::descriptor::Descriptor;
use crate::events::MemoryFault;
use crate::memory::PAGE_BYTES;

/// What a queue puts in its inactive signal.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
pub enum Code {
    Dimensions = 2,
    GroupSegment = 4,
    KernelObject = 8,
    Format = 32,
    WorkgroupSize = 64,
    VendorFormat = 256,
    Trap = 0x8000_0000,
}

impl Code {
    /// The same error, as a bit of KFD's mask of exceptions.
    fn exception(self) -> u64 {
        match self {
            Self::Trap => 1 << 1,
            _ => (self as u64) << 14,
        }
    }
}

/// A packet that the packet processor refuses.
#[derive(Debug)]
pub struct BadPacket(Code, String);

impl std::fmt::Display for BadPacket {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.1)
    }
}

impl std::error::Error for BadPacket {}

#[cold]
pub fn refuse<T>(code: Code, why: impl Into<String>) -> Result<T> {
    Err(BadPacket(code, why.into()).into())
}

/// What stands still after an error that the runtime has been told about.
#[derive(PartialEq)]
pub enum Halt {
    Queue,
    Gpu,
}

/// Tells the runtime, if there is a way. `queue` is the AQL queue that met the error.
pub fn report(
    error: &Error,
    gpu: &mut Gpu,
    queue: Option<Descriptor>,
    save_area: u64,
) -> Option<Halt> {
    let fault = error.downcast_ref::<Fault>();
    let cause = fault
        .map(|fault| fault.cause)
        .or_else(|| Some(Cause::from(*error.downcast_ref::<BadAddress>()?)));
    let code = match cause {
        Some(Cause::BadAddress(address)) => {
            let page = address / PAGE_BYTES * PAGE_BYTES;
            let present = gpu.memory.load_u32(page).is_ok();
            let fault = MemoryFault {
                gpu: gpu.index,
                page,
                not_present: !present,
                read_only: present && gpu.memory.u32_at(page).is_err(),
            };
            return gpu.events.report(fault).then_some(Halt::Gpu);
        }
        Some(Cause::Trap(_)) => Code::Trap,
        _ => error.downcast_ref::<BadPacket>()?.0,
    };
    let queue = queue?;
    if raise_exception(gpu, save_area, code).is_err() {
        let signal = queue.inactive_signal(gpu).ok()?;
        signal.report(gpu, code as u64).ok()?;
    }
    Some(Halt::Queue)
}

/// Newer runtimes name a word and an event for the driver to report to. Older ones leave that address
/// at 0, so this fails, and they listen to the queue's inactive signal.
fn raise_exception(gpu: &mut Gpu, save_area: u64, code: Code) -> Result<(), BadAddress> {
    const REASON_ADDRESS: u64 = 24;
    const EVENT_ID: u64 = 32;
    let reason = gpu.memory.load_u64(save_area + REASON_ADDRESS)?;
    let event_id = gpu.memory.load_u32(save_area + EVENT_ID)?;
    gpu.memory
        .u64_at(reason)?
        .fetch_or(code.exception(), AcqRel);
    gpu.interrupt(event_id);
    Ok(())
}
