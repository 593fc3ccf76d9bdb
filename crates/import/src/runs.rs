//! Keeps runs from being added up unnoticed. Captures name their run, so a directory gives its
//! newest, and a copy does not count. Other formats do not, so they get a warning.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hsaprof_capture::files::has_newer_empty_run;
use hsaprof_capture::flight::run_of_snapshot;
use hsaprof_capture::names::on_one_line;
use hsaprof_model::{Context, Error, Process, Result, Span};
use indexmap::IndexMap;

use crate::entry::Entry;

/// Which captures of a directory are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runs {
    Newest,
    All,
}

/// False for a capture that was cut before the end of its first record.
fn names_its_run(capture: &Entry) -> bool {
    capture.process.pid != 0 || !capture.process.run_id.is_empty()
}

/// Takes the captures by the directory that they were found under, which is `None` for those that
/// the user named.
pub(crate) fn choose(
    by_input: BTreeMap<Option<&Path>, Vec<Entry>>,
    runs: Runs,
    context: &Context,
) -> Result<Vec<Entry>> {
    let mut all = Vec::new();
    for (directory, mut captures) in by_input {
        if let (Some(directory), Runs::Newest) = (directory, runs) {
            keep_newest_run(&mut captures, directory, context)?;
        }
        all.extend(captures);
    }
    Ok(without_own_snapshots(without_copies(all, context), context))
}

/// A file that does not say its run is kept.
fn keep_newest_run(captures: &mut Vec<Entry>, directory: &Path, context: &Context) -> Result<()> {
    let known = captures.iter().filter(|capture| names_its_run(capture));
    let processes = known.map(|capture| &capture.process);
    let Some(newest) = processes
        .clone()
        .max_by_key(|process| process.start_unix_ns)
    else {
        return Ok(());
    };
    let header = hsaprof_capture::Process {
        run_id: newest.run_id.clone(),
        start_unix_ns: newest.start_unix_ns,
        ..Default::default()
    };
    let mut parents = processes
        .clone()
        .filter_map(|process| process.source.parent());
    if parents.any(|parent| has_newer_empty_run(parent, &header)) {
        let cause =
            "the newest run recorded nothing; name the files of an earlier one, or use --all-runs";
        return Err(Error::file(directory, cause));
    }
    let runs: BTreeSet<_> = processes.map(|process| &process.run_id).collect();
    if runs.len() > 1 {
        context.note(on_one_line(&format!(
            "{} holds {} runs, and only the newest was read; --all-runs adds them up",
            directory.display(),
            runs.len()
        )));
    }
    captures.retain(|capture| !names_its_run(capture) || capture.process.run_id == header.run_id);
    Ok(())
}

/// Of several copies the longest is read, since the others may be from before the end.
fn without_copies(mut captures: Vec<Entry>, context: &Context) -> Vec<Entry> {
    captures.sort_by_key(|capture| Reverse(capture.reader.bytes()));
    let mut kept = BTreeMap::new();
    for capture in captures {
        let (process, path) = (&capture.process, capture.process.source.clone());
        let identity = (process.hostname.clone(), process.pid, process.guid.clone());
        let identity = names_its_run(&capture)
            .then_some(identity)
            .ok_or_else(|| path.clone());
        let first = &kept.entry(identity).or_insert(capture).process.source;
        if *first != path {
            let (path, first) = (path.display(), first.display());
            context.note(on_one_line(&format!(
                "skipped: {path} is a copy of {first}"
            )));
        }
    }
    kept.into_values().collect()
}

/// The totals of a capture cover its snapshots, even once their records have aged out of it.
fn without_own_snapshots(mut captures: Vec<Entry>, context: &Context) -> Vec<Entry> {
    let key = |process: &Process, run_id: &str| {
        (run_id.to_owned(), process.hostname.clone(), process.pid)
    };
    let processes = captures.iter().map(|capture| &capture.process);
    let sources: BTreeMap<_, _> = processes
        .map(|process| (key(process, &process.run_id), process.source.clone()))
        .collect();
    captures.retain(|Entry { process, .. }| {
        let original =
            run_of_snapshot(&process.run_id).and_then(|run_id| sources.get(&key(process, run_id)));
        if let Some(original) = original {
            let (path, original) = (process.source.display(), original.display());
            context.note(on_one_line(&format!(
                "skipped: {path} is a snapshot of {original}"
            )));
        }
        original.is_none()
    });
    captures
}

/// Oldest first, and at least one.
pub(crate) fn jobs(entries: Vec<Entry>) -> Vec<Vec<Entry>> {
    let is_placed = |entry: &Entry| entry.is_capture() && names_its_run(entry);
    let (mut captures, others): (Vec<_>, Vec<_>) = entries.into_iter().partition(is_placed);
    captures.sort_by_key(|capture| capture.process.start_unix_ns);
    let mut runs = IndexMap::<_, Vec<_>>::new();
    for capture in captures {
        runs.entry(capture.process.run_id.clone())
            .or_default()
            .push(capture);
    }
    let (mut jobs, mut taken) = (Vec::<Vec<_>>::new(), BTreeSet::new());
    for run in runs.into_values() {
        let ranks: BTreeSet<u32> = run
            .iter()
            .filter_map(|capture| capture.process.rank)
            .collect();
        let is_another_rank = !ranks.is_empty() && !taken.is_empty() && taken.is_disjoint(&ranks);
        match jobs.last_mut() {
            Some(job) if is_another_rank => job.extend(run),
            _ => {
                jobs.push(run);
                taken.clear();
            }
        }
        taken.extend(ranks);
    }
    match jobs.last_mut() {
        Some(newest) => newest.extend(others),
        None => jobs.push(others),
    }
    jobs
}

/// Processes that never ran at the same time are likely to be repeated runs.
pub(crate) fn warn_of_several(paths: &[impl AsRef<Path>], entries: &[Entry], context: &Context) {
    for directory in paths.iter().map(AsRef::as_ref).filter(|path| path.is_dir()) {
        // Each host has its own clock.
        let mut by_host = BTreeMap::<_, Vec<_>>::new();
        for Entry {
            process, extent, ..
        } in entries
        {
            if process.source.starts_with(directory) {
                by_host
                    .entry(&process.hostname)
                    .or_default()
                    .extend(*extent.lock());
            }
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
        let is_apart = extent.is_none_or(|span| Some(span.start_ns) > reached);
        reached = reached.max(extent.map(|span| span.end_ns));
        is_apart
    };
    extents.into_iter().filter(starts_one).count()
}
