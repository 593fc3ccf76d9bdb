//! Keeps runs from being added up unnoticed. Captures name their run, so a directory gives its
//! newest, and a copy does not count. Other formats do not, so they get a warning.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use hsaprof_capture::files::has_newer_empty_run;
use hsaprof_capture::names::on_one_line;
use indexmap::IndexMap;

use super::find::Group;
use super::{Capture, Runs};
use crate::{Context, Process, Result, Span};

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
            keep_newest_run(&mut captures, &directory, context)?;
        }
        all.extend(captures);
    }
    Ok(super::passes::nest(without_copies(all, context), context))
}

/// A file that does not say its run is kept.
fn keep_newest_run(captures: &mut Vec<Capture>, directory: &Path, context: &Context) -> Result<()> {
    let processes = || captures.iter().filter_map(|it| it.process.as_ref());
    let runs = BTreeSet::from_iter(processes().map(|process| &process.run_id)).len();
    let newest = processes().max_by_key(|process| process.start_unix_ns);
    let mut parents = captures
        .iter()
        .filter_map(|capture| capture.path().parent());
    if newest.is_some_and(|newest| parents.any(|parent| has_newer_empty_run(parent, newest))) {
        let cause =
            "the newest run recorded nothing; name the files of an earlier one, or use --all-runs";
        return Err(crate::Error::file(directory, cause));
    }
    let newest = newest.map(|process| process.run_id.clone());
    captures
        .retain(|it| (it.process.as_ref()).is_none_or(|it| Some(&it.run_id) == newest.as_ref()));
    if runs > 1 {
        context.note(on_one_line(&format!(
            "{} holds {runs} runs, and only the newest was read; --all-runs adds them up",
            directory.display()
        )));
    }
    Ok(())
}

/// Oldest first. The last is empty if there are no captures.
pub(super) fn jobs(mut captures: Vec<Capture>) -> Vec<Vec<Capture>> {
    // A file that does not say its run comes last, and joins the newest.
    captures.sort_by_key(|it| it.process.as_ref().map_or(u64::MAX, |it| it.start_unix_ns));
    let mut runs = IndexMap::<_, Vec<_>>::new();
    for capture in captures {
        let run = capture.process.as_ref().map(|it| it.run_id.clone());
        runs.entry(run).or_default().push(capture);
    }
    let (mut jobs, mut taken) = (Vec::<Vec<_>>::new(), BTreeSet::new());
    for (id, run) in runs {
        let ranks = BTreeSet::from_iter(run.iter().filter_map(|it| it.process.as_ref()?.rank));
        let is_another_rank = !ranks.is_empty() && !taken.is_empty() && taken.is_disjoint(&ranks);
        match jobs.last_mut() {
            Some(job) if is_another_rank || id.is_none() => job.extend(run),
            _ => {
                jobs.push(run);
                taken.clear();
            }
        }
        taken.extend(ranks);
    }
    jobs.resize_with(jobs.len().max(1), Vec::new);
    jobs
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

/// Processes that never ran at the same time are likely to be counter passes or repeated runs.
pub(super) fn warn_of_several(
    inputs: &[impl AsRef<Path>],
    processes: &[Process],
    context: &Context,
) {
    for directory in inputs.iter().map(AsRef::as_ref).filter(|it| it.is_dir()) {
        let inside = |it: &&Process| it.source.starts_with(directory) && !it.dispatches.is_empty();
        // Each host has its own clock.
        let mut by_host = BTreeMap::<_, Vec<_>>::new();
        for process in processes.iter().filter(inside) {
            by_host
                .entry(&process.hostname)
                .or_default()
                .push(process.extent());
        }
        if let Some(runs @ 2..) = by_host.into_values().map(stretches).max() {
            context.note(on_one_line(&format!(
                "{} seems to hold {runs} runs or counter passes, and all were read; name the files \
                 of one to read it alone",
                directory.display()
            )));
        }
    }
}

/// How many stretches of time the extents make. One that is unknown counts by itself.
fn stretches(mut extents: Vec<Option<Span>>) -> usize {
    extents.sort();
    let mut reached = None;
    let starts_one = |extent: &Option<Span>| {
        let is_apart = extent.is_none_or(|it| Some(it.start_ns) > reached);
        reached = reached.max(extent.map(|it| it.end_ns));
        is_apart
    };
    extents.into_iter().filter(starts_one).count()
}
