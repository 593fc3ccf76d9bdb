//! A thin safe layer over the runtime's own functions, as they were before our hooks.

/// Calls a function of one of the runtime's tables. One that it lacks is an error.
macro_rules! call {
    ($function:expr, $($argument:expr),* $(,)?) => {
        match $function {
            Some(function) => $crate::sys::hsa::check(function($($argument),*)),
            None => Err(hsa_sys::HSA_STATUS_ERROR),
        }
    };
}
pub(crate) use call;

/// Makes each call in `$core` that can raise a signal run `$before(signal)` first, and then the
/// function that it replaces, which is in `$inner`.
macro_rules! hook_signal_reuse {
    ($core:expr, $inner:expr, $before:expr, [$($slot:ident -> $result:ty),+]) => {$({
        unsafe extern "C" fn hook(signal: hsa_signal_t, value: hsa_signal_value_t) -> $result {
            $before(signal);
            match $inner.$slot {
                // SAFETY: the program's arguments, as they are.
                Some(inner) => unsafe { inner(signal, value) },
                None => Default::default(),
            }
        }
        $core.$slot = Some(hook);
    })+};
    ($core:expr, $inner:expr, $before:expr) => {
        $crate::sys::hsa::hook_signal_reuse!($core, $inner, $before, [
            hsa_signal_store_relaxed_fn -> (),
            hsa_signal_store_screlease_fn -> (),
            hsa_signal_silent_store_relaxed_fn -> (),
            hsa_signal_silent_store_screlease_fn -> (),
            hsa_signal_add_relaxed_fn -> (),
            hsa_signal_add_scacquire_fn -> (),
            hsa_signal_add_screlease_fn -> (),
            hsa_signal_add_scacq_screl_fn -> (),
            hsa_signal_exchange_relaxed_fn -> hsa_signal_value_t,
            hsa_signal_exchange_scacquire_fn -> hsa_signal_value_t,
            hsa_signal_exchange_screlease_fn -> hsa_signal_value_t,
            hsa_signal_exchange_scacq_screl_fn -> hsa_signal_value_t
        ])
    };
}
pub(crate) use hook_signal_reuse;

mod agent;
mod aqlprofile;
mod executable;
mod lease;
mod memory;
mod packet;
mod public;
mod ring;
mod runtime;
mod signal;
mod ticks;
mod version;

pub use agent::Agent;
pub use aqlprofile::{AqlProfile, Event, Pm4};
pub use executable::{Executable, Storage, Symbol};
use hsa_sys::{HSA_STATUS_SUCCESS, hsa_status_t};
pub use memory::{HostMemory, Usage};
pub use packet::Packet;
pub use public::{PublicQueue, RUNTIME_FILE};
pub use ring::Ring;
pub use runtime::{Runtime, push};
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
