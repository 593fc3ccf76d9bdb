//! Runs the program of `hsaprof run` once, or once for each pass of its counters.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use hsaprof_capture::env;
use indicatif::HumanDuration;

use super::stdin::RepeatedInput;
use crate::args::Simulator;
use crate::counting::{Options, Pass, Plan};
use crate::ranks::{self, say_for_all};
use crate::terminal::say;
use crate::{launch, os};

/// A shorter wait is not announced.
const LONG: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Passes {
    plan: Plan,
    /// Leads the library to the definitions that the plan was made with.
    definitions: Vec<(&'static str, OsString)>,
}

impl Passes {
    /// Refuses whatever could not be collected, and shows the plan.
    pub fn prepare(options: &Options, simulator: Option<&Simulator>) -> Result<Self> {
        let request = options.request()?;
        if request.groups.is_empty() && !options.explains() {
            if options.has_request() || options.has_filter() {
                say_for_all(
                    "no counters are asked for, so every kernel is timed and no filter applies",
                );
            }
            // The program may ask for counters itself.
            let named = options.names_definitions().then(|| options.definitions());
            let definitions = named
                .transpose()?
                .map(|loaded| loaded.environment())
                .transpose()?;
            return Ok(Self {
                definitions: definitions.into_iter().flatten().collect(),
                ..Self::default()
            });
        }
        let setting = options.setting(simulator)?;
        let plan = options.plan(&request, &setting)?;
        if let (passes @ 2.., Some(job)) = (plan.passes.len(), ranks::job()) {
            let advice = "put `hsaprof run` in front of the job launcher, or ask for the counters \
                          of one pass at a time (see `hsaprof counters --plan`)";
            if job.is_mpi {
                bail!(
                    "these counters need {passes} passes, and MPI lets a rank start only once: {advice}"
                );
            }
            say_for_all(&format!(
                "each pass starts every rank again; if the program uses MPI, which forbids that, {advice}"
            ));
        }
        say_for_all(&format!("collecting {}", plan.announcement()));
        plan.warnings().for_each(|warning| say_for_all(&warning));
        let definitions = setting.definitions.environment()?.into();
        Ok(Self { plan, definitions })
    }

    /// 0 without counters.
    pub fn count(&self) -> usize {
        self.plan.passes.len()
    }

    /// Gives the status of the last pass that ran. It fails only if the first cannot be started.
    pub fn run(
        &self,
        command: impl Fn() -> Command,
        directory: &Path,
        run_id: &str,
    ) -> Result<ExitStatus> {
        let (count, start) = (self.count(), Instant::now());
        let no_input = "cannot give every pass the same standard input";
        let mut input = RepeatedInput::Untouched;
        if count > 1 {
            input = RepeatedInput::of_stdin(directory).context(no_input)?;
        }
        let mut run_pass = |number, pass, left| {
            let run = |command| self.run_one(command, number, pass, left);
            input.supply(command(), run).context(no_input)?
        };
        let mut status = run_pass(1, self.plan.passes.first(), Duration::ZERO)?;
        for (done, pass) in (0..).zip(&self.plan.passes).skip(1) {
            if !status.success() || os::was_told_to_stop() {
                let how = if status.success() {
                    "was interrupted"
                } else {
                    "failed"
                };
                say(&format!(
                    "pass {done} of {count} {how} ({status}), so no further pass is run"
                ));
                break;
            }
            if done == 1 && cannot_count(directory, run_id) {
                say(&format!(
                    "pass 1 of {count} could set up no counter, so no further pass is run"
                ));
                break;
            }
            let left = start.elapsed() / done * (count as u32 - done);
            match run_pass(done + 1, Some(pass), left) {
                Ok(next) => status = next,
                Err(error) => {
                    say(&format!("pass {} of {count}: {error:#}", done + 1));
                    return Ok(launch::not_started());
                }
            }
        }
        Ok(status)
    }

    fn run_one(
        &self,
        mut command: Command,
        number: u32,
        pass: Option<&Pass>,
        left: Duration,
    ) -> Result<ExitStatus> {
        command.envs(self.definitions.iter().cloned());
        if let Some(pass) = pass {
            command.env(env::PMC, pass.names.join(" "));
            command.env(env::PMC_FILTER, pass.selection.to_json());
            command.env_remove(env::PASS);
        }
        if number > 1 {
            command.env_remove(env::CODE_DIR);
        }
        if let count @ 2.. = self.count() {
            command.env(env::PASS, number.to_string());
            say_for_all(&if left < LONG {
                format!("pass {number} of {count}")
            } else {
                format!(
                    "pass {number} of {count}, about {} left",
                    HumanDuration(left)
                )
            });
        }
        os::run_to_end(&mut command).map_err(|error| launch::explain_failure(&command, error))
    }
}

/// Whether the run's captures have GPU queues, but no counters for any of them.
fn cannot_count(directory: &Path, run_id: &str) -> bool {
    let found = hsaprof_import::captures_in(directory, &mut Vec::new()).unwrap_or_default();
    let ours = found.iter().filter(|(_, process)| {
        process
            .as_ref()
            .is_some_and(|process| process.run_id == run_id)
    });
    let captures = ours.filter_map(|(path, _)| hsaprof_capture::read(path, |_, _| {}).ok());
    let mut with_queues = captures
        .filter(|capture| !capture.catalog.queues.is_empty())
        .peekable();
    with_queues.peek().is_some()
        && with_queues.all(|capture| capture.catalog.counter_sets.is_empty())
}
