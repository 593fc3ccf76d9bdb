//! What the environment asks of the library. It is read in `OnLoad`.

use std::ffi::OsString;
use std::path::PathBuf;

use hsaprof_capture::{SizeLimit, env};

pub enum Destination {
    /// A capture in this directory.
    Capture(PathBuf),
    /// Lines in a file in this directory.
    LinesFile(PathBuf),
    LinesOnStdout,
}

/// `ROCP_HSA_INTERCEPT`, which matters only to programs that use the v1 API.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intercept {
    Off,
    /// Untimed, and the callback is told nothing about the kernel. Clients test for that.
    Lean,
    Untimed,
    Timed,
}

pub struct Config {
    pub destination: Destination,
    pub run_id: String,
    /// Of a capture, or 0.
    pub max_size: u64,
    pub intercept: Intercept,
    pub tool_library: Option<OsString>,
    /// The counters to collect, and the filter for them.
    pub counters: Option<(String, String)>,
    /// How long a kernel may have a GPU's counters to itself while another waits.
    pub turn_patience_ms: u64,
}

impl Config {
    pub fn from_environment() -> Result<Self, String> {
        // The program may change its working directory later.
        let directory = |name| std::path::absolute(variable(name)?).ok();
        let destination = (directory(env::OUTPUT_DIR).map(Destination::Capture))
            .or_else(|| directory("ROCP_OUTPUT_DIR").map(Destination::LinesFile))
            .unwrap_or(Destination::LinesOnStdout);
        let intercept = match text("ROCP_HSA_INTERCEPT").trim() {
            "" | "0" => Intercept::Off,
            "1" => Intercept::Untimed,
            "2" => Intercept::Timed,
            other => return Err(format!("ROCP_HSA_INTERCEPT is {other:?}, not 0, 1 or 2")),
        };
        let turn_patience_ms = match text(env::PMC_PATIENCE_MS).trim() {
            "" => 30_000,
            other => (other.parse())
                .map_err(|_| format!("{} is {other:?}, not a number", env::PMC_PATIENCE_MS))?,
        };
        let max_size = match text(env::MAX_SIZE).trim() {
            "" => 0,
            size => SizeLimit::parse(size)
                .map_err(|cause| format!("{} is {size:?}: {cause}", env::MAX_SIZE))?,
        };
        Ok(Self {
            max_size,
            counters: variable(env::PMC).map(|_| (text(env::PMC), text(env::PMC_FILTER))),
            turn_patience_ms,
            destination,
            run_id: text(env::RUN_ID),
            intercept,
            tool_library: variable("ROCP_TOOL_LIB"),
        })
    }
}

fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

fn text(name: &str) -> String {
    variable(name).unwrap_or_default().to_string_lossy().into()
}
