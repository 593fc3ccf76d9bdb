//! Looks at a run from outside while it goes on. Nothing here can hold its processes up: those
//! that run are only read, through their captures and journals.

pub mod ended;
pub mod exporter;
mod exposition;
pub mod recent;
pub mod snapshot;
mod steps;
pub mod trigger;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use hsaprof_capture::files::has_newer_empty_run;
use hsaprof_capture::flight::control::OpenJournal;
use hsaprof_capture::flight::{SNAPSHOT_FILE, head_of};
use hsaprof_capture::{EXTENSION, Process, read_process};
use hsaprof_render::printable;
use rustix::fs::{FlockOperation, flock};

pub use self::exposition::CONTENT_TYPE;
use crate::checks::quoted;

/// Placeholders in `run -d` give each rank a directory so far down.
const DEPTH: u32 = 4;
/// A script may start the run in the background just before the command that looks at it.
const START_TIMEOUT: Duration = Duration::from_secs(2);

/// On the clock of captures.
pub fn now_ns() -> u64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The launcher holds this while its program runs, which shows a run that has no capture yet.
pub fn mark_as_running(directory: &Path) -> Option<File> {
    let directory = File::open(directory).ok()?;
    // Whoever asks holds the lock for a moment.
    for _ in 0..5 {
        if flock(&directory, FlockOperation::NonBlockingLockShared) != Err(rustix::io::Errno::AGAIN)
        {
            break;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    Some(directory)
}

/// One process of a run.
#[derive(Clone)]
pub struct Member {
    /// Of its capture.
    pub path: PathBuf,
    pub process: Process,
    owner: u32,
}

impl Member {
    fn read(path: PathBuf) -> Option<Self> {
        Some(Self {
            process: read_process(&path).ok()??,
            owner: path.metadata().ok()?.uid(),
            path,
        })
    }

    pub fn journal(&self) -> Option<OpenJournal> {
        OpenJournal::of(&self.process)
    }

    pub fn is_running(&self) -> bool {
        if !self.process.journal_path.is_empty() {
            return self.journal().is_some_and(|own| own.is_owner_alive());
        }
        let program = fs::read_link(format!("/proc/{}/exe", self.process.pid));
        program.is_ok_and(|program| program == Path::new(&self.process.program))
    }

    /// When its capture last grew, on the clock of its records.
    pub fn last_written_ns(&self) -> u64 {
        let modified = self.path.metadata().and_then(|file| file.modified()).ok();
        let since_1970 = modified.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let unix_ns = since_1970.unwrap_or_default().as_nanos() as u64;
        let age_ns = unix_ns.saturating_sub(self.process.start_unix_ns);
        self.process.start_ns.saturating_add(age_ns)
    }

    fn is_ours(&self) -> bool {
        self.owner == rustix::process::geteuid().as_raw()
    }

    fn is_on_this_host(&self) -> bool {
        rustix::system::uname().nodename().to_string_lossy() == self.process.hostname
    }
}

/// The output directory of a run, and the captures that have been noticed in it.
pub struct RunDirectory {
    pub path: PathBuf,
    known: BTreeSet<PathBuf>,
}

impl RunDirectory {
    pub fn new(path: &Path) -> Self {
        Self {
            path: path.into(),
            known: BTreeSet::new(),
        }
    }

    /// Also gives this user's processes on this host: those of every run that is going on, or else
    /// of the last. There are none if the run has yet to start the GPU's runtime.
    pub fn open(path: &Path) -> Result<(Self, Vec<Member>)> {
        let name = path.display();
        let hint = || format!("{name} is not the output directory of a run");
        let owner = path.metadata().with_context(hint)?.uid();
        let mut directory = Self::new(path);
        let all = directory.new_captures();
        let is_here = |member: &&Member| member.is_ours() && member.is_on_this_host();
        let running = all.iter().filter(is_here).filter(|own| own.is_running());
        let mut runs: BTreeSet<_> = running.map(|member| &member.process.run_id).collect();
        if runs.is_empty() {
            let newest = all.iter().max_by_key(|member| member.process.start_unix_ns);
            let owner = newest.map_or(owner, |newest| newest.owner);
            let is_starting = directory.has_launcher();
            let is_foreign = owner != rustix::process::geteuid().as_raw();
            if is_foreign && (newest.is_some() || is_starting || fs::read_dir(path).is_err()) {
                bail!("the run in {name} belongs to user {owner}, and only its owner can reach it");
            }
            fs::read_dir(path).with_context(hint)?;
            match newest {
                Some(newest) if !has_newer_empty_run(path, &newest.process) => {
                    let process = &newest.process;
                    let is_of_its_run = |member: &Member| member.process.run_id == process.run_id;
                    if !is_starting && !all.iter().filter(is_here).any(is_of_its_run) {
                        let host = printable(&process.hostname);
                        bail!("the run in {name} has no process on this host; try on {host}");
                    }
                    runs.insert(&process.run_id);
                }
                None if !is_starting => bail!("{}: it holds no capture", hint()),
                _ => {}
            }
        }
        let members = all.iter().filter(is_here);
        let members = members.filter(|member| runs.contains(&member.process.run_id));
        Ok((directory, members.cloned().collect()))
    }

    /// Like [`Self::open`], for a run that must be going on.
    pub fn open_running(path: &Path) -> Result<(Self, Vec<Member>)> {
        Self::open_running_within(path, START_TIMEOUT)
    }

    fn open_running_within(path: &Path, timeout: Duration) -> Result<(Self, Vec<Member>)> {
        let start = Instant::now();
        loop {
            let opened = Self::open(path).and_then(|(directory, members)| {
                directory.refuse_if_finished(&members)?;
                Ok((directory, members))
            });
            if opened.is_ok() || start.elapsed() >= timeout {
                return opened;
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// This user's processes on this host that have appeared since the last look.
    pub fn new_members(&mut self) -> Vec<Member> {
        let mut members = self.new_captures();
        members.retain(|member| member.is_ours() && member.is_on_this_host());
        members
    }

    pub fn has_finished<'a>(&self, members: impl IntoIterator<Item = &'a Member>) -> bool {
        !self.has_launcher() && !members.into_iter().any(Member::is_running)
    }

    pub fn refuse_if_finished(&self, members: &[Member]) -> Result<()> {
        if self.has_finished(members) {
            let name = quoted(&self.path.to_string_lossy());
            bail!("the run in {name} has finished; `hsaprof stats {name}` reads what it left");
        }
        Ok(())
    }

    fn has_launcher(&self) -> bool {
        let lock = |directory| flock(directory, FlockOperation::NonBlockingLockExclusive);
        // Somebody else who asks just now looks like a launcher, but not for long.
        let is_locked = |pause_ms| {
            std::thread::sleep(Duration::from_millis(pause_ms));
            File::open(&self.path).is_ok_and(|own| lock(own) == Err(rustix::io::Errno::AGAIN))
        };
        is_locked(0) && is_locked(1)
    }

    fn new_captures(&mut self) -> Vec<Member> {
        let mut paths = BTreeSet::new();
        list_captures(&self.path, DEPTH, &mut paths);
        // A head is missing for a moment where there are no hard links, but its parts are not.
        self.known.retain(|path| paths.contains(path));
        let unknown = paths.into_iter().filter(|path| !self.known.contains(path));
        let members: Vec<_> = unknown.filter_map(Member::read).collect();
        self.known
            .extend(members.iter().map(|member| member.path.clone()));
        members
    }
}

/// Each by the name of its newest segment. Snapshots are left out.
fn list_captures(directory: &Path, depth: u32, paths: &mut BTreeSet<PathBuf>) {
    if directory.join(SNAPSHOT_FILE).exists() {
        return;
    }
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let (path, kind) = (entry.path(), entry.file_type().ok());
        if kind.is_some_and(|kind| kind.is_dir()) {
            if depth > 0 && !entry.file_name().as_encoded_bytes().starts_with(b".") {
                list_captures(&path, depth - 1, paths);
            }
        } else if kind.is_some_and(|kind| kind.is_file())
            && path.extension().is_some_and(|ending| ending == EXTENSION)
        {
            paths.insert(head_of(&path).unwrap_or(path));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_that_is_about_to_start_is_waited_for() {
        let parent = tempfile::tempdir().unwrap();
        let path = parent.path().join("out");
        assert!(RunDirectory::open_running_within(&path, Duration::ZERO).is_err());
        std::thread::scope(|scope| {
            let launcher = scope.spawn(|| {
                std::thread::sleep(Duration::from_millis(200));
                fs::create_dir(&path).unwrap();
                mark_as_running(&path)
            });
            assert!(RunDirectory::open_running_within(&path, Duration::from_secs(60)).is_ok());
            launcher.join().unwrap();
        });
    }
}
