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

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(variables: &[(&str, &str)]) -> Result<Settings> {
        Settings::parse(|name| {
            let name = name.strip_prefix("HSAPROF_SIM_")?;
            variables
                .iter()
                .find(|(other, _)| *other == name)
                .map(|(_, value)| value.to_string())
        })
    }

    #[test]
    fn reads_every_variable() {
        let settings = parse(&[
            ("GPUS", "16"),
            ("ARCH", "gfx1201"),
            ("NO_EXEC", "1"),
            ("KERNEL_NS", "20000"),
        ])
        .unwrap();
        assert_eq!((settings.gpus, settings.arch.name), (16, "gfx1201"));
        assert_eq!((settings.no_exec, settings.kernel_ns), (true, 20_000));
    }

    #[test]
    fn an_empty_variable_is_unset() {
        assert_eq!(
            parse(&[("GPUS", ""), ("ARCH", "")]).unwrap(),
            Settings::default()
        );
    }

    #[test]
    fn an_error_names_the_variable_and_its_value() {
        let cases = [
            ("GPUS", "0"),
            ("GPUS", "17"),
            ("GPUS", "two"),
            ("ARCH", "gfx90"),
            ("NO_EXEC", "yes"),
            ("KERNEL_NS", "-1"),
            ("KERNEL_NS", "18446744073709551615"),
        ];
        for (name, value) in cases {
            let message = parse(&[(name, value)]).unwrap_err().to_string();
            assert!(
                message.starts_with(&format!("HSAPROF_SIM_{name} is {value:?}; use")),
                "{message}"
            );
        }
    }
}
