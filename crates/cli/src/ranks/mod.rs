//! One launcher per rank, as under `mpirun hsaprof run`. They share a run id, and the last to end
//! gives the summary. None waits for a rank that is running: that could hold up the job's own
//! handling of a failure.

mod job;
mod roll;

use std::io;
use std::path::Path;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use hsaprof_analysis::name_ranks;
use hsaprof_capture::recover_run;
pub use job::Job;
use roll::Roll;

use crate::commands::new_run_id;
use crate::os;
use crate::terminal::say;

/// How long after the first rank's start the last to end waits for ranks that have not started.
const PATIENCE: Duration = Duration::from_secs(10);
const PATIENCE_MS: &str = "HSAPROF_RANK_PATIENCE_MS";

/// Says what every rank would, once.
pub fn say_for_all(message: &str) {
    if Job::current().is_none_or(|job| job.rank == 0) {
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
    Leave,
}

impl Seat {
    /// `None` if this launcher is on its own.
    pub fn take(directory: &Path) -> Option<Self> {
        let job = Job::current()?;
        let join = || {
            let roll = Roll::join(directory, job, &new_run_id())?;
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

    /// Once the program has ended, and its captures are whole.
    pub fn leave(self, status: ExitStatus, directory: &Path) -> Turn {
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
        self.roll.sign_off()?;
        let patience = (std::env::var(PATIENCE_MS).ok())
            .and_then(|text| text.parse().ok())
            .map_or(PATIENCE, Duration::from_millis);
        let patience = match status.success() && !os::was_told_to_stop() {
            true => patience.saturating_sub(self.roll.age()?),
            false => Duration::ZERO,
        };
        let start = Instant::now();
        let all = loop {
            let all = self.roll.call()?;
            let is_running = |rank| !all.ended.contains(rank) && !all.killed.contains(rank);
            if all.is_closed || all.joined.iter().any(is_running) {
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
            let absent = name_ranks((0..self.job.size).filter(|rank| !all.joined.contains(rank)));
            lines.push(format!(
                "incomplete: this summary lacks {absent} of {}: not started in time, not under \
                 `hsaprof run`, or given a directory that this host does not share",
                self.job.size
            ));
        }
        Ok(Turn::Summarise(lines))
    }
}
