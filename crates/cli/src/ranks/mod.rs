//! One launcher per rank, as under `mpirun hsaprof run`. They share a run id, and the last to end
//! gives the summary. None waits for a rank that is running: that could hold up the job's own
//! handling of a failure.

mod registry;

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use hsaprof_analysis::words::{name_other_ranks, name_ranks};
use hsaprof_capture::{Job, recover_run};
use registry::Registry;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::launch::new_run_id;
use crate::os;
use crate::terminal::say;

/// How long after the first rank's start the last to end waits for ranks that have not started.
const START_TIMEOUT: Duration = Duration::from_secs(10);
const START_TIMEOUT_VARIABLE: &str = "HSAPROF_RANK_PATIENCE_MS";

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
pub struct RankSlot {
    pub run_id: String,
    job: Job,
    registry: Registry,
}

/// What is left for a launcher to do once its program has ended.
pub enum Role {
    /// With warnings about the ranks that the summary lacks.
    Summarise(Vec<String>),
    /// The summary was given without this rank.
    Late(u32),
    Leave,
}

impl RankSlot {
    /// `None` if this launcher is on its own. Whoever gives the summary can read `options`.
    pub fn take(directory: &Path, program: &OsStr, options: &impl Serialize) -> Option<Self> {
        let job = job()?;
        let join = || {
            let registry = Registry::join(directory, job, program, &new_run_id())?;
            registry.write_options(&serde_json::to_vec(options)?)?;
            let run_id = registry.run_id()?;
            io::Result::Ok(Self {
                run_id,
                job,
                registry,
            })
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

    /// Those of each rank that has joined. A launcher that was killed at once may have left none.
    pub fn options_of_ranks<T: DeserializeOwned>(&self) -> Vec<(u32, T)> {
        let joined = self.registry.states().map(|states| states.joined);
        let read = |rank| {
            let bytes = self.registry.read_options(rank).ok()?;
            Some((rank, serde_json::from_slice(&bytes).ok()?))
        };
        joined.into_iter().flatten().filter_map(read).collect()
    }

    /// Once the program has ended, and its captures are whole.
    pub fn leave(&self, status: ExitStatus, directory: &Path) -> Role {
        let (rank, directory) = (self.job.rank, directory.display());
        let role = self.decide(status).unwrap_or_else(|error| {
            let text = format!("rank {rank} cannot tell whether the others have ended: {error}");
            Role::Summarise(vec![text])
        });
        if matches!(role, Role::Leave) && !status.success() && !os::was_told_to_stop() {
            say(&format!(
                "rank {rank} failed ({status}). If the job is ended before its summary, see: hsaprof stats {directory}"
            ));
        }
        role
    }

    fn decide(&self, status: ExitStatus) -> io::Result<Role> {
        // Nobody summarises while a rank that it knows of is running.
        let is_late = self.registry.is_closed();
        self.registry.mark_ended()?;
        if is_late {
            return Ok(Role::Late(self.job.rank));
        }
        let timeout = std::env::var(START_TIMEOUT_VARIABLE)
            .ok()
            .and_then(|text| text.parse().ok())
            .map_or(START_TIMEOUT, Duration::from_millis);
        let timeout = if status.success() && !os::was_told_to_stop() {
            timeout.saturating_sub(self.registry.age())
        } else {
            Duration::ZERO
        };
        let start = Instant::now();
        let all = loop {
            let all = self.registry.states()?;
            let is_running = |rank| !all.ended.contains(rank) && !all.killed.contains(rank);
            if self.registry.is_closed() || all.joined.iter().any(is_running) {
                return Ok(Role::Leave);
            }
            if all.joined.len() >= self.job.size as usize || start.elapsed() >= timeout {
                break all;
            }
            std::thread::sleep(Duration::from_millis(50));
        };
        if !self.registry.claim_summary()? {
            return Ok(Role::Leave);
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
        Ok(Role::Summarise(lines))
    }
}
