//! Saves a stretch of a run as a directory of ordinary captures, which appears only when it is whole.

use std::fs::{self, File};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hsaprof_capture::flight::{Excerpt, Followed, Follower, SNAPSHOT_FILE, SNAPSHOT_PREFIX};
use hsaprof_capture::{End, Notice, Record};
use tempfile::TempDir;

use super::{Member, now_ns};

const LONG_NS: u64 = 500_000_000;

pub struct Snapshot {
    directory: TempDir,
    destination: PathBuf,
    parts: Vec<Part>,
    has_advanced: bool,
}

struct Part {
    member: Member,
    file_name: String,
    follower: Follower,
    excerpt: Excerpt<File>,
}

pub struct Saved {
    pub dispatches: u64,
    pub bytes: u64,
    /// Its own captures.
    pub members: Vec<Member>,
}

impl Snapshot {
    /// From here on, what the run has now cannot age out from under it. `reason` is for its readers.
    pub fn begin(
        members: &[Member],
        window: RangeInclusive<u64>,
        destination: &Path,
        reason: Option<&str>,
    ) -> Result<Self> {
        let place = std::path::absolute(destination)?;
        let parent = place.parent().unwrap_or(&place);
        let cannot = || format!("cannot write {}", destination.display());
        fs::create_dir_all(parent).with_context(cannot)?;
        let directory = tempfile::Builder::new()
            .prefix(".hsaprof-snapshot-")
            .tempdir_in(parent)
            .with_context(cannot)?;
        File::create(directory.path().join(SNAPSHOT_FILE)).with_context(cannot)?;
        let name = format!("{SNAPSHOT_PREFIX}{}", crate::launch::new_run_id());
        let mut parts = Vec::<Part>::new();
        for member in members {
            let mut follower = Follower::open(&member.path, *window.start())?;
            follower.skip_dispatches_before(*window.start());
            // Ranks with directories of their own can have captures of one name.
            let own_name = member.path.file_name().unwrap_or_default();
            let mut file_name = own_name.to_string_lossy().into_owned();
            if parts.iter().any(|part| part.file_name == file_name) {
                file_name = format!("{}-{file_name}", parts.len());
            }
            let file = File::create_new(directory.path().join(&file_name)).with_context(cannot)?;
            let mut excerpt = Excerpt::new(file, &member.process, &name, window.clone());
            if let Some(text) = reason.map(String::from) {
                let is_gap = false;
                let notice = Record::Notice(Notice { text, is_gap });
                excerpt.add(&follower.catalog, Followed::Definition(&notice));
            }
            parts.push(Part {
                member: member.clone(),
                file_name,
                follower,
                excerpt,
            });
        }
        Ok(Self {
            directory,
            destination: destination.into(),
            parts,
            has_advanced: false,
        })
    }

    /// Takes what has been written so far, while waiting for more.
    pub fn advance(&mut self) -> Result<()> {
        self.has_advanced = true;
        for part in &mut self.parts {
            let add = |catalog: &_, followed: Followed| part.excerpt.add(catalog, followed);
            part.follower.poll(add)?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Saved> {
        let cannot = || format!("cannot write {}", self.destination.display());
        let (mut dispatches, mut bytes, mut names) = (0, 0, Vec::new());
        for part in self.parts {
            let path = self.directory.path().join(&part.file_name);
            names.push(self.destination.join(&part.file_name));
            let has_stacks = part.member.process.has_stacks;
            dispatches += part.finish(self.has_advanced).with_context(cannot)?;
            if has_stacks {
                hsaprof_import::keep_symbols(&path)?;
            }
            bytes += path.metadata()?.len();
        }
        fs::rename(self.directory.path(), &self.destination).with_context(cannot)?;
        Ok(Saved {
            dispatches,
            bytes,
            members: names.into_iter().filter_map(Member::read).collect(),
        })
    }
}

impl Part {
    fn finish(mut self, has_advanced: bool) -> Result<u64> {
        let (journal, is_running) = (self.member.journal(), self.member.is_running());
        let mut unwritten = journal
            .as_ref()
            .map(|own| own.unwritten())
            .unwrap_or_default();
        let (follower, excerpt) = (&mut self.follower, &mut self.excerpt);
        follower.poll(|catalog, followed| {
            if let Followed::Dispatch(dispatch) = followed {
                unwritten.dispatches.remove(&dispatch.id);
            }
            excerpt.add(catalog, followed);
        })?;
        follower.define(unwritten.definitions, |catalog, definition| {
            excerpt.add(catalog, definition);
        });
        for dispatch in unwritten.dispatches.values() {
            // After a wait, a finished one may have been read already, and a new one is of no interest.
            let is_stuck =
                dispatch.duration_ns().is_none() && dispatch.submit_ns + LONG_NS < now_ns();
            if follower.end.is_none() && (!has_advanced || is_stuck) {
                excerpt.add(&follower.catalog, Followed::Dispatch(dispatch));
            }
        }
        let death = (journal.is_some() && !is_running).then(|| End {
            recovered: true,
            ..End::default()
        });
        Ok((self.excerpt).finish(&follower.catalog, follower.end.or(death))?)
    }
}
