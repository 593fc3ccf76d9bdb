//! Runs programs on the GPU under test, with and without the profiler.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use hsaprof_capture::{Catalog, Dispatch, State, recover_run};

use super::Selftest;
use crate::checks::{Outcome, Status};
use crate::commands::doctor::{Examination, Gpu};
use crate::launch;
use crate::prober::{Output, Prober};

pub struct Bench<'a> {
    pub args: &'a Selftest,
    pub prober: &'a Prober,
    pub doctor: &'a Examination,
}

/// What a task of the probe made of itself.
pub fn outcome(output: &Output) -> Outcome {
    let mut outcome = match (
        &output.failure,
        output.fact("skipped"),
        output.fact("detail"),
    ) {
        (Some(cause), ..) => Status::Fail.saying(cause),
        (_, Some(why), _) => Status::Skip.saying(why),
        (_, _, Some(detail)) => Status::Pass.saying(detail),
        _ => Status::Fail.saying("the test program ended early"),
    };
    outcome.measured = output.measured();
    outcome
}

impl Bench<'_> {
    /// Whether anything else can be tried.
    pub fn machine(&self) -> Result<Outcome> {
        if let Some(check) = self
            .doctor
            .failure_of(&["driver", "permissions", "runtime"])
        {
            bail!("the check `{}` of hsaprof doctor fails", check.name);
        }
        let output = self.run(self.probe("kernels")).succeeded()?;
        let (gpu, loaded) = (self.gpu()?, outcome(&output).detail);
        Ok(Status::Pass.saying(format!("{}, on which {loaded}", gpu.product)))
    }

    pub fn gpu(&self) -> Result<&Gpu> {
        self.doctor
            .gpus
            .get(self.args.gpu)
            .context("the runtime has no such GPU")
    }

    /// Races show only on hardware, so it gets ten times the rounds.
    pub fn probe(&self, task: &str) -> Command {
        let mut command = self.on_gpu(self.prober.probe(task));
        command.args(["--effort", if self.doctor.simulated { "1" } else { "10" }]);
        command
    }

    pub fn program(&self, path: PathBuf) -> Command {
        self.on_gpu(self.prober.command(path))
    }

    fn on_gpu(&self, mut command: Command) -> Command {
        command.args(["--gpu", &self.args.gpu.to_string()]);
        if let Some(kernels) = &self.args.kernels {
            command.arg("--kernels").arg(kernels);
        }
        command
    }

    pub fn run(&self, mut command: Command) -> Output {
        self.prober.run(&mut command)
    }

    /// Runs it as `hsaprof run` would, and passes each dispatch to `visit`. The capture must be whole,
    /// and have as many kernels as the program says that it launched.
    pub fn profile(
        &self,
        mut command: Command,
        visit: impl FnMut(&Catalog, &Dispatch),
    ) -> Result<(Output, Catalog)> {
        let directory = tempfile::tempdir_in(self.prober.scratch())?;
        let run_id = launch::new_run_id();
        launch::use_profiler(&mut command, &self.prober.files, directory.path(), &run_id);
        let output = self.run(command);
        // A program that was killed leaves a journal.
        recover_run(&run_id);
        let output = output.succeeded()?;

        let file = fs::read_dir(directory.path())?.next();
        let file = file.context("the profiler wrote no capture")??.path();
        let capture = hsaprof_capture::read(&file, visit)?;
        let launched = output.measured().get("kernels").copied();
        let (recorded, launched) = (capture.finished, launched.unwrap_or(capture.seen));
        let said = [&capture.catalog.notices[..], &capture.warnings].concat();
        let said: String = said.iter().map(|text| format!("\n{text}")).collect();
        ensure!(
            recorded == launched && capture.seen == launched,
            "{recorded} of {launched} dispatches were recorded{said}"
        );
        ensure!(
            capture.state == State::Closed && !capture.damaged,
            "the capture is not whole{said}"
        );
        Ok((output, capture.catalog))
    }
}
