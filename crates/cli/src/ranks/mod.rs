//! One launcher per rank, as under `mpirun hsaprof run`. They share a run id, and the last to end
//! gives the summary. None waits for a rank that is running: that could hold up the job's own
//! handling of a failure.

mod roll;

use std::io;
use std::path::Path;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use hsaprof_analysis::{name_other_ranks, name_ranks};
use hsaprof_capture::{Job, recover_run};
use roll::Roll;

use crate::args::{self, Format, Outputs};
use crate::commands::new_run_id;
use crate::os;
use crate::terminal::say;

/// How long after the first rank's start the last to end waits for ranks that have not started.
const PATIENCE: Duration = Duration::from_secs(10);
const PATIENCE_MS: &str = "HSAPROF_RANK_PATIENCE_MS";
const KERNEL_RENAME: &str = "kernel-rename";

/// The job that started this launcher, if it has other ranks.
pub fn job() -> Option<Job> {
    Job::current().filter(Job::has_peers)
}

/// Says what every rank would, once.
pub fn say_for_all(message: &str) {
    if job().is_none_or(|job| job.rank == 0) {
        say(message);
    }
}

/// This launcher's place among those of its job.
pub struct Seat {
    pub run_id: String,
    job: Job,
    roll: Roll,
}

pub enum Turn {
    /// With what to say of the ranks that it lacks.
    Summarise(Vec<String>),
    /// The summary was given without this rank.
    Late(u32),
    Leave,
}

impl Seat {
    /// `None` if this launcher is on its own.
    pub fn take(directory: &Path, args: &args::Run) -> Option<Self> {
        let job = job()?;
        let join = || {
            let roll = Roll::join(directory, job, &args.program.words[0], &new_run_id())?;
            let outputs = args.outputs();
            for format in &outputs.formats {
                roll.wish_for(&name(format))?;
            }
            if outputs.kernel_rename {
                roll.wish_for(KERNEL_RENAME)?;
            }
            let run_id = roll.run_id()?;
            io::Result::Ok(Self { run_id, job, roll })
        };
        let explain = |error: &io::Error| {
            let (rank, directory) = (job.rank, directory.display());
            say(&format!(
                "rank {rank} is a run of its own, since it cannot join the others in {directory}: {error}"
            ));
        };
        join().inspect_err(explain).ok()
    }

    pub fn rank(&self) -> u32 {
        self.job.rank
    }

    /// Adds whatever any rank asked for.
    pub fn add_wishes(&self, outputs: &mut Outputs) {
        for format in Format::value_variants() {
            if self.roll.is_wished_for(&name(format)) && !outputs.formats.contains(format) {
                outputs.formats.push(*format);
            }
        }
        outputs.kernel_rename |= self.roll.is_wished_for(KERNEL_RENAME);
    }

    /// Once the program has ended, and its captures are whole.
    pub fn leave(&self, status: ExitStatus, directory: &Path) -> Turn {
        let (rank, directory) = (self.job.rank, directory.display());
        let turn = self.decide(status).unwrap_or_else(|error| {
            let text = format!("rank {rank} cannot tell whether the others have ended: {error}");
            Turn::Summarise(vec![text])
        });
        if matches!(turn, Turn::Leave) && !status.success() && !os::was_told_to_stop() {
            say(&format!(
                "rank {rank} failed ({status}). If the job is ended before its summary, see: hsaprof stats {directory}"
            ));
        }
        turn
    }

    fn decide(&self, status: ExitStatus) -> io::Result<Turn> {
        // Nobody summarises while a rank that it knows of is running.
        let is_late = self.roll.is_closed();
        self.roll.sign_off()?;
        if is_late {
            return Ok(Turn::Late(self.job.rank));
        }
        let patience = (std::env::var(PATIENCE_MS).ok())
            .and_then(|text| text.parse().ok())
            .map_or(PATIENCE, Duration::from_millis);
        let patience = match status.success() && !os::was_told_to_stop() {
            true => patience.saturating_sub(self.roll.age()),
            false => Duration::ZERO,
        };
        let start = Instant::now();
        let all = loop {
            let all = self.roll.call()?;
            let is_running = |rank| !all.ended.contains(rank) && !all.killed.contains(rank);
            if self.roll.is_closed() || all.joined.iter().any(is_running) {
                return Ok(Turn::Leave);
            }
            if all.joined.len() >= self.job.size as usize || start.elapsed() >= patience {
                break all;
            }
            std::thread::sleep(Duration::from_millis(50));
        };
        if !self.roll.claim_summary()? {
            return Ok(Turn::Leave);
        }

        let mut lines = Vec::new();
        if !all.killed.is_empty() {
            lines.extend(recover_run(&self.run_id).iter().map(ToString::to_string));
            let ranks = name_ranks(all.killed);
            lines.push(format!("incomplete: the launcher of {ranks} was killed"));
        }
        if all.joined.len() < self.job.size as usize {
            let absent = name_other_ranks(all.joined, self.job.size);
            lines.push(format!(
                "no launcher of {absent} has joined this run: not started yet, not under \
                 `hsaprof run`, or given a directory that this host does not share"
            ));
        }
        Ok(Turn::Summarise(lines))
    }
}

fn name(format: &Format) -> String {
    (format.to_possible_value()).map_or_else(String::new, |value| value.get_name().into())
}
