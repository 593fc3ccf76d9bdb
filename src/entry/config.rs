//! What the environment asks of the library. It is read each time the runtime loads it.

use std::ffi::OsString;
use std::path::PathBuf;

use hsaprof_capture::{SizeLimit, env};

use crate::record::{Destination, recorder};
use crate::v1::Intercept;

/// Few kernels take this long, and a program whose kernels wait for each other loses it only once
/// for each of them.
const DEFAULT_TURN_TIMEOUT_MS: u64 = 8000;

pub struct Config {
    pub output: recorder::Settings,
    pub intercept: Intercept,
    pub tool_library: Option<OsString>,
    /// The counters to collect, and the filter for them.
    pub counters: Option<(String, String)>,
    /// How long a kernel may have a GPU's counters to itself while another waits.
    pub turn_timeout_ms: u64,
    /// For copies of the code objects that lie only in memory.
    pub code_directory: Option<PathBuf>,
}

impl Config {
    pub fn from_environment() -> Result<Self, String> {
        // The program may change its working directory later.
        let directory = |name| std::path::absolute(variable(name)?).ok();
        let destination = directory(env::OUTPUT_DIR)
            .map(Destination::Capture)
            .or_else(|| directory("ROCP_OUTPUT_DIR").map(Destination::LinesFile))
            .unwrap_or(Destination::LinesOnStdout);
        let intercept = match text("ROCP_HSA_INTERCEPT").trim() {
            "" | "0" => Intercept::Off,
            "1" => Intercept::Untimed,
            "2" => Intercept::Timed,
            other => return Err(format!("ROCP_HSA_INTERCEPT is {other:?}, not 0, 1 or 2")),
        };
        let turn_timeout_ms = match text(env::PMC_PATIENCE_MS).trim() {
            "" => DEFAULT_TURN_TIMEOUT_MS,
            other => other
                .parse()
                .map_err(|_| format!("{} is {other:?}, not a number", env::PMC_PATIENCE_MS))?,
        };
        let max_size = match text(env::MAX_SIZE).trim() {
            "" => 0,
            size => SizeLimit::parse(size)
                .map_err(|cause| format!("{} is {size:?}: {cause}", env::MAX_SIZE))?,
        };
        let keep = match text(env::KEEP).trim() {
            "" => None,
            _ if max_size > 0 => {
                return Err(format!("set {} or {}, not both", env::KEEP, env::MAX_SIZE));
            }
            _ if !matches!(destination, Destination::Capture(_)) => {
                return Err(format!("{} needs {}", env::KEEP, env::OUTPUT_DIR));
            }
            keep => Some(
                (keep.parse()).map_err(|cause| format!("{} is {keep:?}: {cause}", env::KEEP))?,
            ),
        };
        Ok(Self {
            output: recorder::Settings {
                destination,
                run_id: text(env::RUN_ID),
                max_size,
                keep,
            },
            counters: variable(env::PMC).map(|_| (text(env::PMC), text(env::PMC_FILTER))),
            turn_timeout_ms,
            code_directory: directory(env::CODE_DIR),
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
