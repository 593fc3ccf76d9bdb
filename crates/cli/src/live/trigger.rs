//! `run --snapshot-on`: a thread of the launcher follows the ranges of its program, and saves the
//! records around one that is slow.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Result, ensure};
use hsaprof_analysis::words::{count, duration, size};
use hsaprof_capture::Process;
use hsaprof_capture::flight::{Followed, Follower, parse_duration};
use hsaprof_capture::names::pattern;
use hsaprof_capture::tracing::{Event, Marker, MarkerKind};
use hsaprof_render::printable;

use super::snapshot::{Saved, Snapshot};
use super::{Member, RunDirectory, now_ns};
use crate::terminal::say;

const POLL: Duration = Duration::from_millis(100);
/// Listing a directory costs more than reading on in a file, above all over a network.
const POLLS_FOR_A_LISTING: u32 = 5;
const BEFORE_NS: u64 = 5_000_000_000;
const AFTER_NS: u64 = 2_000_000_000;
/// A range that is still open so long after its limit may never end.
const STUCK_NS: u64 = 10_000_000_000;
const MOST_SNAPSHOTS: usize = 100;

/// Such as `request>50ms`.
#[derive(Clone, Debug)]
pub struct Condition {
    name: String,
    limit_ns: u64,
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.rsplit_once('>') {
            Some((name, limit)) if !name.trim().is_empty() => Ok(Self {
                name: name.trim().into(),
                limit_ns: parse_duration(limit)?,
            }),
            _ => Err("give a range and a time, in quotes for the shell: 'request>50ms'".into()),
        }
    }
}

impl Condition {
    fn is_about(&self, range: &Marker) -> bool {
        let text = range.title();
        range.kind() != MarkerKind::Mark && (text == self.name || pattern(&text) == self.name)
    }
}

pub struct Trigger {
    conditions: Vec<Condition>,
    interval_ns: u64,
    most_bytes: u64,
    directory: RunDirectory,
    watched: Vec<Watched>,
    /// By condition, whether any range has had its name.
    is_matched: Vec<bool>,
    pending: Option<(Snapshot, SlowRange)>,
    next_ns: u64,
    /// Oldest first, with their sizes.
    saved: VecDeque<(PathBuf, u64)>,
    passed_over: u64,
    has_failed: bool,
}

struct Watched {
    member: Member,
    follower: Follower,
    has_had_a_range: bool,
    /// The start of the last range that was taken for stuck.
    stuck_ns: u64,
}

struct SlowRange {
    start_ns: u64,
    end_ns: u64,
    reason: String,
    /// The first of a process, which loads its code, must not use up the interval.
    is_first: bool,
    destination: PathBuf,
}

impl Trigger {
    pub fn new(conditions: &[Condition], directory: &Path, interval_ns: u64, bytes: u64) -> Self {
        Self {
            conditions: conditions.into(),
            interval_ns,
            most_bytes: bytes,
            directory: RunDirectory::new(directory),
            watched: Vec::new(),
            is_matched: vec![false; conditions.len()],
            pending: None,
            next_ns: 0,
            saved: VecDeque::new(),
            passed_over: 0,
            has_failed: false,
        }
    }

    /// Watches the processes that are `wanted`, until the other end of `running` is dropped.
    pub fn run(mut self, is_wanted: impl Fn(&Process) -> bool, running: &Receiver<()>) {
        for round in (0..POLLS_FOR_A_LISTING).cycle() {
            let is_last = running.recv_timeout(POLL) != Err(RecvTimeoutError::Timeout);
            if round == 0 || is_last {
                let mut members = self.directory.new_members();
                members.retain(|member| is_wanted(&member.process));
                self.watched
                    .extend(members.into_iter().filter_map(Watched::new));
            }
            if let Err(error) = self.poll(is_last)
                && !std::mem::replace(&mut self.has_failed, true)
            {
                say(&format!("--snapshot-on: {error:#}"));
            }
            if is_last {
                break;
            }
        }
        if self.passed_over > 0 {
            let ranges = count(self.passed_over, "slow range");
            say(&format!(
                "{ranges} came too soon after a snapshot to have one"
            ));
        }
        for (condition, is_matched) in self.conditions.iter().zip(self.is_matched) {
            if !is_matched {
                say(&format!(
                    "--snapshot-on: no range was called {:?}",
                    condition.name
                ));
            }
        }
    }

    fn poll(&mut self, is_last: bool) -> Result<()> {
        // One that ends after this question is read once more.
        let ended: Vec<_> = (self.watched.iter())
            .map(|own| !own.member.is_running())
            .collect();
        let mut slow = Vec::new();
        for watched in &mut self.watched {
            watched.find_slow(&self.conditions, &mut self.is_matched, &mut slow)?;
        }
        slow.sort_by_key(|range| range.end_ns);
        for range in slow {
            self.notice(range)?;
        }
        let mut ended = ended.into_iter();
        self.watched.retain(|_| ended.next() == Some(false));
        let Some((mut snapshot, range)) = self.pending.take() else {
            return Ok(());
        };
        if !is_last && now_ns() < range.end_ns + AFTER_NS {
            snapshot.advance()?;
            self.pending = Some((snapshot, range));
            return Ok(());
        }
        let saved = self.fit(snapshot.finish()?, &range)?;
        let place = range.destination.display();
        say(&printable(&format!("{place} was {}", range.reason)));
        self.saved.push_back((range.destination, saved.bytes));
        self.remove_oldest();
        Ok(())
    }

    fn notice(&mut self, mut range: SlowRange) -> Result<()> {
        let is_too_soon = range.end_ns < self.next_ns;
        if self.pending.is_some() || is_too_soon {
            // One that comes during a snapshot is in it.
            self.passed_over += u64::from(self.pending.is_none());
            return Ok(());
        }
        if !range.is_first {
            self.next_ns = range.end_ns.saturating_add(self.interval_ns);
        }
        let time = chrono::Utc::now().format("%Y%m%d-%H%M%S%.3f");
        let name = format!("snapshots/{time}-{}", std::process::id());
        range.destination = self.directory.path.join(name);
        let members: Vec<_> = self.watched.iter().map(|own| own.member.clone()).collect();
        let window = range.start_ns.saturating_sub(BEFORE_NS)..=u64::MAX;
        let snapshot = Snapshot::begin(&members, window, &range.destination, Some(&range.reason))?;
        self.pending = Some((snapshot, range));
        Ok(())
    }

    /// Cuts the margins of a snapshot that alone is more than all may be.
    fn fit(&self, mut saved: Saved, range: &SlowRange) -> Result<Saved> {
        let mut margin_ns = AFTER_NS;
        while saved.bytes > self.most_bytes {
            let window = range.start_ns.saturating_sub(margin_ns)..=range.end_ns + margin_ns;
            let smaller = Snapshot::begin(&saved.members, window, &range.destination, None);
            fs::remove_dir_all(&range.destination)?;
            ensure!(
                margin_ns > 1_000_000,
                "a slow range has no snapshot, since that takes {}; raise --snapshot-size",
                size(saved.bytes)
            );
            saved = smaller?.finish()?;
            margin_ns /= 3;
        }
        Ok(saved)
    }

    fn remove_oldest(&mut self) {
        let mut bytes: u64 = self.saved.iter().map(|(_, bytes)| bytes).sum();
        while (bytes > self.most_bytes || self.saved.len() > MOST_SNAPSHOTS)
            && let Some((path, its_bytes)) = self.saved.pop_front()
        {
            let _ = fs::remove_dir_all(path);
            bytes -= its_bytes;
        }
    }
}

impl Watched {
    fn new(member: Member) -> Option<Self> {
        let mut follower = Follower::open(&member.path, 0).ok()?;
        follower.skip_dispatches_before(u64::MAX);
        Some(Self {
            member,
            follower,
            has_had_a_range: false,
            stuck_ns: 0,
        })
    }

    fn find_slow(
        &mut self,
        conditions: &[Condition],
        is_matched: &mut [bool],
        slow: &mut Vec<SlowRange>,
    ) -> Result<()> {
        let pid = self.member.process.pid;
        let describe = |range: &Marker, end_ns: u64, verb: &str, is_first| SlowRange {
            start_ns: range.start_ns,
            end_ns,
            reason: format!(
                "saved because the range {:?} of pid {pid} {verb} {}",
                range.title(),
                duration(end_ns - range.start_ns)
            ),
            is_first,
            destination: PathBuf::new(),
        };
        self.follower.poll(|_, followed| {
            let Followed::Event(Event::Marker(range)) = followed else {
                return;
            };
            for (condition, is_matched) in conditions.iter().zip(&mut *is_matched) {
                if condition.is_about(range) {
                    *is_matched = true;
                    let is_first = !std::mem::replace(&mut self.has_had_a_range, true);
                    if range.duration_ns > condition.limit_ns {
                        slow.push(describe(range, range.end_ns(), "took", is_first));
                    }
                }
            }
        })?;
        let now_ns = now_ns();
        for range in &self.follower.catalog.tracing.open_ranges {
            let overdue_ns = now_ns
                .saturating_sub(range.start_ns)
                .saturating_sub(STUCK_NS);
            let is_stuck = |own: &Condition| overdue_ns > own.limit_ns && own.is_about(range);
            if range.start_ns > self.stuck_ns && conditions.iter().any(is_stuck) {
                self.stuck_ns = range.start_ns;
                slow.push(describe(range, now_ns, "was still open after", false));
            }
        }
        Ok(())
    }
}
