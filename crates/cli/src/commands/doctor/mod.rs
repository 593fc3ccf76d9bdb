//! `hsaprof doctor`: what this machine can profile, and the fix for what it cannot.

mod devices;
mod runtime;
mod tools;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use hsaprof_metrics::{Definitions, Error};
use serde::Serialize;

use crate::checks::{Check, Outcome, Status};
use crate::prober::{self, Prober};
use crate::{counting, terminal};

#[derive(clap::Args)]
pub struct Doctor {
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    prober: prober::Options,
}

/// Its fields are the keys of `hsaprof doctor --json`.
#[derive(Default, Serialize)]
pub struct Examination {
    pub ok: bool,
    pub simulated: bool,
    pub versions: Versions,
    /// Those that the runtime shows, in its order.
    pub gpus: Vec<Gpu>,
    pub checks: Vec<Check>,
}

#[derive(Default, Serialize)]
pub struct Versions {
    hsaprof: &'static str,
    linux: String,
    /// Only a driver that is built apart from Linux has one.
    amdgpu: Option<String>,
    /// That of each kind of packet processor.
    firmware: Vec<u64>,
    rocm: Option<String>,
    runtime_library: Option<String>,
    tables: Option<String>,
    aqlprofile_library: Option<String>,
}

#[derive(Serialize)]
pub struct Gpu {
    pub architecture: String,
    pub product: String,
    pub compute_units: u32,
    /// Why aqlprofile cannot count on it, unless that has failed outright.
    #[serde(skip)]
    pub lacks_counters: Option<String>,
}

pub fn doctor(args: Doctor) -> Result<ExitCode> {
    let found = examine(&Prober::new(&args.prober)?, |check| {
        if args.json {
            Ok(())
        } else {
            terminal::print(check.text())
        }
    })?;
    terminal::print(if args.json {
        serde_json::to_string_pretty(&found)? + "\n"
    } else {
        format!("\n{}\n", found.verdict())
    })?;
    Ok(u8::from(!found.ok).into())
}

/// Gives `show` each check as it ends, since the next may take until the time limit.
pub fn examine(prober: &Prober, show: impl Fn(&Check) -> Result<()>) -> Result<Examination> {
    let (root, variable) = (Path::new("/"), &|name: &str| std::env::var(name).ok());
    let mut found = Examination::default();
    found.versions.hsaprof = env!("CARGO_PKG_VERSION");
    found.versions.linux = rustix::system::uname().release().to_string_lossy().into();
    let mut add = |name, check: &dyn Fn(&mut Examination) -> Outcome| {
        let check = check(&mut found).named(name);
        show(&check).map(|()| found.checks.push(check))
    };
    let if_real = |check: &dyn Fn() -> Outcome| {
        if prober.sim {
            Status::Skip.saying("the simulated GPU has no need of it")
        } else {
            check()
        }
    };

    add("driver", &|found| {
        if !prober.sim {
            (found.versions.amdgpu, found.versions.firmware) = devices::versions(root);
        }
        if_real(&|| devices::driver(root))
    })?;
    add("permissions", &|_| if_real(&|| devices::permissions(root)))?;
    add("runtime", &|found| runtime::start(prober, found))?;
    add("tables", &|found| runtime::tables(prober, found))?;
    add("tools", &|_| tools::others(root, variable))?;
    add("aqlprofile", &|found| runtime::aqlprofile(prober, found))?;
    add("definitions", &|found| {
        definitions(counting::Options::default().definitions(), &found.gpus)
    })?;
    add("firmware", &|_| {
        if_real(&|| devices::firmware(root, variable))
    })?;
    add("power", &|_| if_real(&|| devices::power(root, variable)))?;

    found.ok = !found.checks.iter().any(Check::has_failed);
    found.simulated = prober.sim
        || found
            .gpus
            .iter()
            .any(|gpu| gpu.product.starts_with("Simulated"));
    Ok(found)
}

impl Examination {
    /// The first failure among the checks with these names.
    pub fn failure_of(&self, names: &[&str]) -> Option<&Check> {
        self.checks
            .iter()
            .find(|check| names.contains(&check.name) && check.has_failed())
    }

    fn verdict(&self) -> String {
        let counting = ["aqlprofile", "definitions", "firmware", "power"];
        let is_fine = |check: &Check| matches!(check.outcome.status, Status::Pass | Status::Skip);
        let mut faulty = self.checks.iter().filter(|check| !is_fine(check));
        let subject = if self.simulated {
            "On the simulated GPU, hsaprof"
        } else {
            "On this machine, hsaprof"
        };
        let timing = ["driver", "permissions", "runtime", "tables", "tools"];
        let ability = if self.failure_of(&timing).is_some() {
            "cannot profile yet. It can still read traces"
        } else if faulty.any(|check| counting.contains(&check.name)) {
            "can time kernels. Counters need the fixes above"
        } else {
            "can time kernels and collect counters. `hsaprof selftest` tries that"
        };
        format!("{subject} {ability}.")
    }
}

fn definitions(loaded: Result<Definitions>, gpus: &[Gpu]) -> Outcome {
    let broken = |cause: String| {
        Status::Fail
            .saying(cause)
            .fixed_by("unset HSAPROF_EXTRA_DEFS; export HSAPROF_DEFS=built-in")
    };
    let definitions = match loaded {
        Ok(definitions) => definitions,
        Err(error) => return broken(format!("{error:#}")),
    };
    let mut counts = Vec::new();
    for Gpu { architecture, .. } in gpus {
        match definitions.for_gpu(&hsaprof_metrics::Gpu::for_planning(architecture)) {
            Ok(names) => counts.push(format!("{} for {architecture}", names.entries().count())),
            Err(error @ Error::UnknownGpu { .. }) => {
                return Status::Warn
                    .saying(format!("{error}; a ROCm that knows it has some"))
                    .fixed_by("export HSAPROF_DEFS=/opt/rocm-VERSION");
            }
            Err(error) => return broken(error.to_string()),
        }
    }
    counts.sort();
    counts.dedup();
    let source = definitions.describe();
    Status::Pass.saying(if counts.is_empty() {
        format!("{source}, for {}", definitions.architectures().join(", "))
    } else {
        format!("{source}, with counters and metrics: {}", counts.join(", "))
    })
}

#[cfg(test)]
mod tests {
    use hsaprof_metrics::Sources;

    use super::*;

    #[test]
    fn a_gpu_without_definitions_is_a_warning() {
        let check = |architecture: &str| {
            let gpu = Gpu {
                architecture: architecture.into(),
                product: String::new(),
                compute_units: 2,
                lacks_counters: None,
            };
            definitions(Ok(Definitions::load(&Sources::default()).unwrap()), &[gpu])
        };
        assert_eq!(check("gfx942").status, Status::Pass);
        let unknown = check("gfx1036");
        assert_eq!(unknown.status, Status::Warn);
        assert!(unknown.detail.contains("gfx1036") && unknown.fix.is_some());
    }
}
