//! Chooses among captures: a directory gives its newest run, and a copy does not count.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use hsaprof_capture::names::on_one_line;

use super::find::Group;
use super::{Capture, Runs};
use crate::{Context, Result};

pub(super) fn choose(groups: Vec<Group>, runs: Runs, context: &Context) -> Result<Vec<Capture>> {
    let mut by_input = BTreeMap::<Option<PathBuf>, Vec<_>>::new();
    for Group {
        files, found_in, ..
    } in groups
    {
        by_input
            .entry(found_in)
            .or_default()
            .push(Capture::new(&files[0]));
    }
    let mut all = Vec::new();
    for (directory, mut results) in by_input {
        // One bad file does not hide the rest of a directory.
        if directory.is_some() && results.iter().any(Result::is_ok) {
            results.retain(|result| result.as_ref().inspect_err(|it| context.skip(it)).is_ok());
        }
        let mut captures = results.into_iter().collect::<Result<Vec<_>>>()?;
        if let (Some(directory), Runs::Newest) = (directory, runs) {
            keep_newest_run(&mut captures, &directory, context);
        }
        all.extend(captures);
    }
    Ok(without_copies(all, context))
}

/// A file that does not say its run is kept.
fn keep_newest_run(captures: &mut Vec<Capture>, directory: &Path, context: &Context) {
    let processes = || captures.iter().filter_map(|it| it.process.as_ref());
    let runs = BTreeSet::from_iter(processes().map(|process| &process.run_id)).len();
    let newest = processes().max_by_key(|process| process.start_unix_ns);
    let newest = newest.map(|process| process.run_id.clone());
    captures
        .retain(|it| (it.process.as_ref()).is_none_or(|it| Some(&it.run_id) == newest.as_ref()));
    if runs > 1 {
        context.note(on_one_line(&format!(
            "{} holds {runs} runs, and only the newest was read; --all-runs adds them up",
            directory.display()
        )));
    }
}

/// Of several copies the longest is read, since the others may be from before the end.
fn without_copies(mut all: Vec<Capture>, context: &Context) -> Vec<Capture> {
    all.sort_by_key(|capture| Reverse(capture.source.bytes()));
    let mut kept = BTreeMap::new();
    for capture in all {
        let identity = (capture.process.as_ref())
            .map(|it| (it.hostname.clone(), it.pid, it.capture_id))
            .ok_or_else(|| capture.path().to_owned());
        let path = capture.path().to_owned();
        let first = kept.entry(identity).or_insert(capture).path();
        if first != path {
            let (path, first) = (path.display(), first.display());
            context.note(on_one_line(&format!(
                "skipped: {path} is a copy of {first}"
            )));
        }
    }
    kept.into_values().collect()
}
