//! The environment variables, all of them. Read on the thread that first asks about the GPU.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};

use crate::arch::{Arch, GpuIndex};
use crate::os;

const MAX_GPUS: u32 = 16;
const MAX_KERNEL_NS: u64 = 3_600_000_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// `HSAPROF_SIM_GPUS`: how many GPUs there are.
    pub gpus: u32,
    /// `HSAPROF_SIM_ARCH`: what they are, in turn. Never empty.
    pub archs: Vec<Arch>,
    /// `HSAPROF_SIM_NO_EXEC`: time the program's kernels without executing them.
    pub no_exec: bool,
    /// `HSAPROF_SIM_KERNEL_NS`: the least duration of a program's kernel.
    pub kernel_ns: u64,
    /// `HSAPROF_SIM_AWAKE`: never nap, as a measure of round trips needs.
    pub awake: bool,
    /// `HSAPROF_SIM_PCI_DOMAIN`: where the GPUs are. Processes that differ in it have different GPUs.
    pub pci_domain: u16,
    pub faults: Faults,
}

/// Misbehaviour on request.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Faults {
    /// `HSAPROF_SIM_STALL`: part of the name of kernels that never complete.
    pub stall: Option<String>,
    /// `HSAPROF_SIM_MEMORY_FAULT`: likewise, of kernels that cause one.
    pub memory_fault: Option<String>,
    /// `HSAPROF_SIM_QUEUE_ERROR`: likewise, of kernels whose packet is refused.
    pub queue_error: Option<String>,
    /// `HSAPROF_SIM_REORDER`: kernels that run together complete newest first.
    pub reorder: bool,
    /// `HSAPROF_SIM_READ_LAG`: the packets by which a busy queue's read index is behind.
    pub read_lag: u64,
    /// `HSAPROF_SIM_DRIFT_PPM`: how much too fast the GPUs' clocks run, half of the time.
    pub drift_ppm: i64,
    /// `HSAPROF_SIM_OVERLAP`: how the stamps of a queue's kernels overlap.
    pub overlap: Option<Overlap>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    Slight,
    Nested,
    ThreeWay,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            gpus: 1,
            archs: vec![Arch::GFX90A],
            no_exec: false,
            kernel_ns: 0,
            awake: false,
            pci_domain: 0,
            faults: Faults::default(),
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

    pub fn arch(&self, gpu: GpuIndex) -> Arch {
        self.archs[gpu.0 as usize % self.archs.len()]
    }

    fn parse(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let variables = Variables(&variable);
        let archs = variables
            .get("ARCH", archs)?
            .unwrap_or(Self::default().archs);
        let gpus = variables.number("GPUS", 1..=MAX_GPUS)?;
        Ok(Self {
            gpus: gpus.max(archs.len() as u32),
            archs,
            no_exec: variables.flag("NO_EXEC")?,
            kernel_ns: variables.number("KERNEL_NS", 0..=MAX_KERNEL_NS)?,
            awake: variables.flag("AWAKE")?,
            pci_domain: variables.number("PCI_DOMAIN", 0..=u16::MAX)?,
            faults: Faults {
                stall: variables.text("STALL"),
                memory_fault: variables.text("MEMORY_FAULT"),
                queue_error: variables.text("QUEUE_ERROR"),
                reorder: variables.flag("REORDER")?,
                read_lag: variables.number("READ_LAG", 0..=1 << 20)?,
                drift_ppm: variables.number("DRIFT_PPM", -100_000..=100_000)?,
                overlap: variables.get("OVERLAP", |value| match value {
                    "slight" => Ok(Overlap::Slight),
                    "nested" => Ok(Overlap::Nested),
                    "three-way" => Ok(Overlap::ThreeWay),
                    _ => bail!("slight, nested or three-way"),
                })?,
            },
        })
    }
}

fn archs(list: &str) -> Result<Vec<Arch>> {
    let find = |name| Arch::ALL.into_iter().find(|arch| arch.name == name);
    let archs: Option<Vec<_>> = list.split(',').map(find).collect();
    archs
        .filter(|archs| archs.len() <= MAX_GPUS as usize)
        .with_context(|| {
            let names = Arch::ALL.map(|arch| arch.name).join(", ");
            format!("one of {names}, or up to {MAX_GPUS} of them with commas")
        })
}

/// Looks up variables by what follows `HSAPROF_SIM_`. An empty one counts as unset.
struct Variables<'a>(&'a dyn Fn(&str) -> Option<String>);

impl Variables<'_> {
    fn text(&self, name: &str) -> Option<String> {
        self.0(&format!("HSAPROF_SIM_{name}")).filter(|value| !value.is_empty())
    }

    /// The error of `parse` says what to use instead.
    fn get<T>(&self, name: &str, parse: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
        match self.text(name) {
            None => Ok(None),
            Some(value) => match parse(&value) {
                Ok(parsed) => Ok(Some(parsed)),
                Err(advice) => bail!("HSAPROF_SIM_{name} is {value:?}; use {advice}"),
            },
        }
    }

    fn flag(&self, name: &str) -> Result<bool> {
        let parse = |value: &str| {
            ensure!(matches!(value, "0" | "1"), "0 or 1");
            Ok(value == "1")
        };
        Ok(self.get(name, parse)?.unwrap_or_default())
    }

    /// 0 if it is unset.
    fn number<T>(&self, name: &str, range: RangeInclusive<T>) -> Result<T>
    where
        T: Default + Display + FromStr + PartialOrd,
    {
        let parse = |value: &str| {
            let number = value.parse().ok().filter(|number| range.contains(number));
            number.with_context(|| {
                format!("a whole number from {} to {}", range.start(), range.end())
            })
        };
        Ok(self.get(name, parse)?.unwrap_or_default())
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
        assert_eq!((settings.gpus, settings.archs[0].name), (16, "gfx1201"));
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
            ("ARCH", "gfx90a,"),
            ("NO_EXEC", "yes"),
            ("REORDER", "2"),
            ("READ_LAG", "-1"),
            ("DRIFT_PPM", "100001"),
            ("OVERLAP", "1"),
            ("PCI_DOMAIN", "65536"),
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
