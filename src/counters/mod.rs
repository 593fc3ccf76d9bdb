//! Hardware counters for each dispatch. `dispatch::queue::jobs` puts their packets around a kernel.
//!
//! - `platform` is what a runtime offers: aqlprofile, and each GPU's definitions;
//! - `profile` is a checked list of metrics, with its cache of packets;
//! - `contexts` decides which dispatch gets which profile, and `listener` calls the program's callback;
//! - `request` carries one dispatch's values to whoever wants them;
//! - `turns` lets one kernel at a time use a GPU's counters, and `device_lock` one process.

pub mod contexts;
mod device_lock;
pub mod listener;
mod platform;
mod profile;
mod request;
mod turns;

pub use contexts::{Choice, Contexts, Kernel};
pub use platform::{Gpu, Platform};
pub use profile::Profile;
pub use request::{Request, Values};
pub use turns::{Overlap, TurnId, Turns};

#[derive(Clone, Debug)]
pub enum Error {
    UnknownName(String),
    TooManyCounters(String),
    Other(String),
}

impl From<hsaprof_metrics::Error> for Error {
    fn from(error: hsaprof_metrics::Error) -> Self {
        use hsaprof_metrics::Error::*;
        let text = error.to_string();
        match error {
            UnknownName { .. } | NotOnGpu { .. } => Self::UnknownName(text),
            TooManyCounters { .. } => Self::TooManyCounters(text),
            _ => Self::Other(text),
        }
    }
}

impl From<String> for Error {
    fn from(text: String) -> Self {
        Self::Other(text)
    }
}

impl From<Error> for String {
    fn from(error: Error) -> Self {
        let (Error::UnknownName(text) | Error::TooManyCounters(text) | Error::Other(text)) = error;
        text
    }
}
