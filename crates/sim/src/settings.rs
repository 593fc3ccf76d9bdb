//! The environment variables, all of them. Read on the thread that first asks about the GPU.

use anyhow::{Context, Result, bail};

use crate::arch::Arch;
use crate::os;

const MAX_GPUS: u32 = 16;
const MAX_KERNEL_NS: u64 = 3_600_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// `HSAPROF_SIM_GPUS`: how many GPUs there are.
    pub gpus: u32,
    /// `HSAPROF_SIM_ARCH`: what they all are.
    pub arch: Arch,
    /// `HSAPROF_SIM_NO_EXEC`: time the program's kernels without executing them.
    pub no_exec: bool,
    /// `HSAPROF_SIM_KERNEL_NS`: the least duration of a program's kernel.
    pub kernel_ns: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            gpus: 1,
            arch: Arch::GFX90A,
            no_exec: false,
            kernel_ns: 0,
        }
    }
}

impl Settings {
    /// Reads the environment. A bad value ends the process, because the runtime would report a
    /// failed `open` only as a machine without a GPU.
    pub fn from_env() -> Self {
        Self::parse(|name| Some(std::env::var_os(name)?.to_string_lossy().into_owned()))
            .unwrap_or_else(|error| os::refuse(&error))
    }

    fn parse(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let variable = |name| variable(name).filter(|value| !value.is_empty());
        let mut settings = Self::default();
        if let Some(value) = variable("HSAPROF_SIM_GPUS") {
            let gpus = value
                .parse()
                .ok()
                .filter(|gpus| (1..=MAX_GPUS).contains(gpus));
            settings.gpus = gpus.with_context(|| {
                format!("HSAPROF_SIM_GPUS is {value:?}; use a number from 1 to {MAX_GPUS}")
            })?;
        }
        if let Some(value) = variable("HSAPROF_SIM_ARCH") {
            let arch = Arch::ALL.into_iter().find(|arch| arch.name == value);
            settings.arch = arch.with_context(|| {
                let names = Arch::ALL.map(|arch| arch.name).join(", ");
                format!("HSAPROF_SIM_ARCH is {value:?}; use one of {names}")
            })?;
        }
        settings.no_exec = match variable("HSAPROF_SIM_NO_EXEC").as_deref() {
            None | Some("0") => false,
            Some("1") => true,
            Some(value) => bail!("HSAPROF_SIM_NO_EXEC is {value:?}; use 0 or 1"),
        };
        if let Some(value) = variable("HSAPROF_SIM_KERNEL_NS") {
            let ns = value.parse().ok().filter(|&ns| ns <= MAX_KERNEL_NS);
            settings.kernel_ns = ns.with_context(|| {
                format!("HSAPROF_SIM_KERNEL_NS is {value:?}; use whole nanoseconds, up to an hour")
            })?;
        }
        Ok(settings)
    }
}
