//! Runs the embedded test programs. Whatever starts the runtime may hang or crash, so `doctor` and
//! `selftest` leave it to these children, each with a time limit.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use hsaprof_capture::env;
use tempfile::TempDir;
use wait_timeout::ChildExt;

use crate::args::Simulator;
use crate::embedded::Unpacked;
use crate::{launch, machine};

/// From each end of what a child says on stderr. ROCr follows a fault with a long dump.
const QUOTED_LINES: usize = 6;

#[derive(clap::Args)]
#[group(id = "prober")]
pub struct Options {
    /// Use the simulated GPU
    #[arg(long)]
    pub sim: bool,
    /// How long each program that starts the ROCm runtime may take
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    time_limit: u64,
}

pub struct Prober {
    pub files: Unpacked,
    pub sim: bool,
    time_limit: Duration,
    scratch: TempDir,
}

/// What a child printed, also if it failed.
pub struct Output {
    pub stdout: String,
    pub failure: Option<String>,
}

impl Prober {
    pub fn new(options: &Options) -> Result<Self> {
        Ok(Self {
            files: Unpacked::get()?,
            sim: options.sim,
            time_limit: Duration::from_secs(options.time_limit),
            scratch: TempDir::new().context("cannot make a temporary directory; set TMPDIR")?,
        })
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// `program`, without the tools and the profiler's settings of the user's environment.
    pub fn command(&self, program: PathBuf) -> Command {
        let mut command = Command::new(program);
        let kept = ["HSAPROF_SIM_", env::JOURNAL_DIR];
        for (name, _) in std::env::vars_os() {
            let starts = |start: &&str| name.to_string_lossy().starts_with(start);
            if ["HSAPROF_", "ROCP_", env::TOOLS_LIB].iter().any(starts) && !kept.iter().any(starts)
            {
                command.env_remove(name);
            }
        }
        if let Ok(list) = std::env::var("LD_PRELOAD") {
            let others = list
                .split([':', ' '])
                .filter(|library| !machine::is_profiler(library));
            command.env("LD_PRELOAD", others.collect::<Vec<_>>().join(":"));
        }
        if self.sim {
            launch::use_simulator(&mut command, &self.files, &Simulator::default());
        }
        command
    }

    /// A task of `probe`, which gives up waiting in time to say what for.
    pub fn probe(&self, task: &str) -> Command {
        let mut command = self.command(self.files.probe());
        let timeout = (self.time_limit / 4).as_millis().to_string();
        command.args([task, "--timeout-ms", &timeout]);
        command
    }

    pub fn run(&self, command: &mut Command) -> Output {
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| self.scratch().join(name));
        let ending = self.ending(command, &stdout, &stderr);
        let [stdout, stderr] = [stdout, stderr].map(|path| {
            let bytes = fs::read(&path).unwrap_or_default();
            // A child that could not be killed keeps the old file.
            let _ = fs::remove_file(path);
            String::from_utf8_lossy(&bytes).into_owned()
        });
        let failure = ending.err().map(|ending| {
            let mut said: Vec<_> = stderr
                .lines()
                .filter(|line| !line.trim().is_empty())
                .collect();
            if said.len() > 2 * QUOTED_LINES {
                said.splice(QUOTED_LINES..said.len() - QUOTED_LINES, ["..."]);
            }
            let said = said.join("\n");
            match ending {
                None if !said.is_empty() => said,
                None => "it failed and gave no cause".into(),
                Some(how) if said.is_empty() => how,
                Some(how) => format!("{how}\n{said}"),
            }
        });
        Output { stdout, failure }
    }

    /// The error is `None` where the program has reported a failure itself.
    fn ending(&self, command: &mut Command, out: &Path, err: &Path) -> Result<(), Option<String>> {
        let broken = |error| Some(format!("the test program cannot be run: {error}"));
        let mut child = command
            .stdin(Stdio::null())
            .stdout(File::create(out).map_err(broken)?)
            .stderr(File::create(err).map_err(broken)?)
            .spawn()
            .map_err(broken)?;
        match child.wait_timeout(self.time_limit).map_err(broken)? {
            Some(status) if status.success() => Ok(()),
            Some(status) if status.code() == Some(1) => Err(None),
            Some(status) => Err(Some(format!("it crashed ({status})"))),
            None => {
                child.kill().map_err(broken)?;
                // A process that is stuck in the driver may never end.
                child.wait_timeout(Duration::from_secs(5)).map_err(broken)?;
                let limit = self.time_limit.as_secs();
                Err(Some(format!("it hung, and was ended after {limit} s")))
            }
        }
    }
}

impl Output {
    pub fn succeeded(self) -> Result<Self> {
        match self.failure {
            Some(cause) => Err(anyhow!(cause)),
            None => Ok(self),
        }
    }

    /// The values of the lines `name value`.
    pub fn facts<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.stdout
            .lines()
            .filter_map(move |line| line.strip_prefix(name)?.strip_prefix(' '))
    }

    pub fn fact<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.facts(name).next()
    }

    pub fn measured(&self) -> BTreeMap<String, u64> {
        let pairs = self
            .facts("measured")
            .filter_map(|fact| fact.split_once(' '));
        pairs
            .filter_map(|(name, value)| Some((name.into(), value.parse().ok()?)))
            .collect()
    }
}
