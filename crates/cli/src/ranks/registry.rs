//! The ranks of one run, as files in `.hsaprof-ranks/<job's identity>-<n>/` among its captures.
//!
//! | File | Means |
//! |---|---|
//! | `run` | Holds the run's id |
//! | `<rank>` | That rank has joined |
//! | `<rank>@<host>` | Its launcher holds a lock on this for as long as it lives |
//! | `<rank>.ended` | Its program has ended, and its captures are whole |
//! | `program.<hash>` | A rank runs the program with this name |
//! | `<rank>.options` | Holds what that rank asks of the summary and of the files |
//! | `summary` | A launcher has taken on the summary, so the run is closed |
//!
//! Jobs' ids repeat, so `n` counts the runs that had the same one.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hsaprof_capture::Job;
use hsaprof_capture::files::RANKS_DIRECTORY;
use rustix::fs::{FlockOperation, fcntl_lock};

/// A launcher that starts this long after the first belongs to another run.
const JOINING_TIME: Duration = Duration::from_secs(10 * 60);

pub struct Registry {
    directory: PathBuf,
    rank: u32,
    /// How long after the first launcher this one came, and when.
    joined_at: (Duration, Instant),
    /// Tells the others that this launcher lives. Closing it drops the lock.
    _lock: Option<File>,
}

#[derive(Default)]
pub struct RankStates {
    pub joined: BTreeSet<u32>,
    pub ended: BTreeSet<u32>,
    /// Only those of this host.
    pub killed: BTreeSet<u32>,
}

impl Registry {
    /// Joins the oldest run of this job that still lacks our rank, or else starts one with `new_id`.
    pub fn join(output: &Path, job: Job, program: &OsStr, new_id: &str) -> io::Result<Self> {
        let program = BuildHasherDefault::<DefaultHasher>::new().hash_one(program);
        let program = format!("program.{program:016x}");
        let parent = output.join(RANKS_DIRECTORY);
        fs::create_dir_all(&parent)?;
        // By the file server's clock, which may be far from ours.
        let now = tempfile::tempfile_in(&parent)?.metadata()?.modified()?;
        for n in 0u32.. {
            let mut registry = Self {
                directory: parent.join(format!("{:016x}-{n}", job.identity)),
                rank: job.rank,
                joined_at: (Duration::ZERO, Instant::now()),
                _lock: None,
            };
            if !registry.directory.exists() {
                registry.create(&parent, new_id)?;
            }
            let created = fs::metadata(registry.path("run"))?.modified()?;
            registry.joined_at.0 = now.duration_since(created).unwrap_or_default();
            let claim = job.rank.to_string();
            // A run that is closed takes only a rank that is surely its own.
            let is_ours = job.is_unique && registry.path(&program).exists();
            if !registry.path(&claim).exists()
                && registry.admits(is_ours)?
                && registry.claim(&claim)?
            {
                registry.claim(&program)?;
                registry._lock = registry.take_lock().ok();
                return Ok(registry);
            }
        }
        Err(io::Error::other("too many runs"))
    }

    /// In one step, so that ranks which do it at once all get the id of the first.
    fn create(&self, parent: &Path, id: &str) -> io::Result<()> {
        let fresh = parent.join(format!("{}-{id}", host()));
        fs::create_dir_all(&fresh)?;
        fs::write(fresh.join("run"), id)?;
        match fs::rename(&fresh, &self.directory) {
            Err(error) if !self.directory.exists() => Err(error),
            Err(_) => fs::remove_dir_all(fresh),
            Ok(()) => Ok(()),
        }
    }

    fn admits(&self, even_if_closed: bool) -> io::Result<bool> {
        if self.age() > JOINING_TIME {
            return Ok(false);
        }
        if self.is_closed() {
            return Ok(even_if_closed);
        }
        let all = self.states()?;
        // The last to end stays for those that are late, unless it is interrupted.
        let is_abandoned = !all.joined.is_empty()
            && all.joined.iter().all(|&rank| self.is_gone(rank))
            && self.states()?.joined == all.joined;
        Ok(all.killed.is_empty() && !is_abandoned)
    }

    /// False for a launcher on another host, since locks may not reach that far.
    fn is_gone(&self, rank: u32) -> bool {
        // Opening our own file would drop our lock.
        rank != self.rank
            && File::open(self.path(&format!("{rank}@{}", host())))
                .is_ok_and(|file| fcntl_lock(&file, FlockOperation::NonBlockingLockShared).is_ok())
    }

    /// The file gets its name only once it is locked.
    fn take_lock(&self) -> io::Result<File> {
        let fresh = self.path(&format!("{}.new", self.rank));
        let file = File::create(&fresh)?;
        fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive)?;
        fs::rename(fresh, self.path(&format!("{}@{}", self.rank, host())))?;
        Ok(file)
    }

    pub fn run_id(&self) -> io::Result<String> {
        fs::read_to_string(self.path("run"))
    }

    /// Since the first rank joined.
    pub fn age(&self) -> Duration {
        self.joined_at.0 + self.joined_at.1.elapsed()
    }

    pub fn mark_ended(&self) -> io::Result<()> {
        self.claim(&format!("{}.ended", self.rank)).map(drop)
    }

    /// True for one caller only.
    pub fn claim_summary(&self) -> io::Result<bool> {
        self.claim("summary")
    }

    pub fn is_closed(&self) -> bool {
        self.path("summary").exists()
    }

    pub fn write_options(&self, options: &[u8]) -> io::Result<()> {
        fs::write(self.path(&format!("{}.options", self.rank)), options)
    }

    pub fn read_options(&self, rank: u32) -> io::Result<Vec<u8>> {
        fs::read(self.path(&format!("{rank}.options")))
    }

    pub fn states(&self) -> io::Result<RankStates> {
        let (mut states, mut local) = (RankStates::default(), Vec::new());
        let on_this_host = format!("@{}", host());
        for entry in fs::read_dir(&self.directory)? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            let rank = |ending| name.strip_suffix(ending)?.parse::<u32>().ok();
            states.joined.extend(rank(""));
            states.ended.extend(rank(".ended"));
            local.extend(rank(&on_this_host));
        }
        local.retain(|&rank| !states.ended.contains(&rank) && self.is_gone(rank));
        for rank in local {
            // It may have ended in order since the listing.
            if self.path(&format!("{rank}.ended")).exists() {
                states.ended.insert(rank)
            } else {
                states.killed.insert(rank)
            };
        }
        Ok(states)
    }

    fn claim(&self, name: &str) -> io::Result<bool> {
        match File::create_new(self.path(name)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            result => result.map(|_| true),
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.join(name)
    }
}

fn host() -> String {
    let system = rustix::system::uname();
    system.nodename().to_string_lossy().replace('/', "_")
}
