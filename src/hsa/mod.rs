//! A thin safe layer over the runtime's own functions, as they were before our hooks.

/// Calls a function of one of the runtime's tables. One that it lacks is an error.
macro_rules! call {
    ($function:expr, $($argument:expr),* $(,)?) => {
        match $function {
            Some(function) => $crate::hsa::check(function($($argument),*)),
            None => Err(hsa_sys::HSA_STATUS_ERROR),
        }
    };
}
pub(crate) use call;

mod agent;
mod aqlprofile;
mod executable;
mod memory;
mod packet;
mod public;
mod ring;
mod runtime;
mod signal;
mod ticks;

pub use agent::Agent;
pub use aqlprofile::{AqlProfile, Event, Pm4};
pub use executable::{Executable, Symbol};
use hsa_sys::{HSA_STATUS_SUCCESS, hsa_status_t};
pub use memory::{HostMemory, Usage};
pub use packet::Packet;
pub use public::{PublicQueue, runtime_symbol};
pub use ring::Ring;
pub use runtime::{Runtime, library_of, push};
pub use signal::Signal;
pub use ticks::Ticks;

pub type Result<T = ()> = std::result::Result<T, hsa_status_t>;

pub fn check(status: hsa_status_t) -> Result {
    match status {
        HSA_STATUS_SUCCESS => Ok(()),
        error => Err(error),
    }
}

pub fn status(result: Result) -> hsa_status_t {
    result.err().unwrap_or(HSA_STATUS_SUCCESS)
}

/// The text in a buffer that the runtime filled.
fn text(buffer: &[u8]) -> String {
    let text = buffer.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(text).trim().into()
}
