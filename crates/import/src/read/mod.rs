//! Reads any mix of files and directories into a trace. Each format is one [`Reader`].

mod builder;
pub(crate) mod capture;
pub(crate) mod find;
pub(crate) mod guid;
mod overlap;
mod passes;
mod reader;
pub(crate) mod rocpd;
mod rocprofv2;
mod rocprofv3_json;
pub(crate) mod rows;
mod rpd;
mod runs;
mod tables;
mod timeless;
mod v1;
mod words;
mod wrecks;

use std::collections::BTreeSet;
use std::path::Path;

pub(crate) use builder::Builder;
pub use capture::Capture;
use rayon::prelude::*;
pub(crate) use reader::{Claim, Probe, Reader};

use crate::source::Source;
use crate::{Context, Error, Place, Process, Result};

/// Richest first: of two forms of one run, the earlier is kept.
const READERS: &[&Reader] = &[
    &capture::READER,
    &rocpd::READER,
    &rocprofv3_json::READER,
    &rpd::READER,
    &tables::READER,
    &v1::text::READER,
    &v1::database::READER,
    &v1::csv::READER,
    &rocprofv2::READER,
];

/// Which captures of a directory are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Runs {
    Newest,
    All,
}

/// The inputs of a command, without anything that repeats another.
#[non_exhaustive]
pub struct Inputs {
    /// Not read yet, since a caller that needs only totals can stream them.
    pub captures: Vec<Capture>,
    /// From every other format.
    pub processes: Vec<Process>,
}

impl Inputs {
    pub fn open(inputs: &[impl AsRef<Path>], runs: Runs, context: &Context) -> Result<Self> {
        context.begin("looking for traces", 0);
        let groups = find::groups(inputs, context)?;
        let files = groups.iter().flat_map(|group| &group.files);
        context.begin("reading", files.map(|file| file.bytes()).sum());
        let is_capture = |group: &find::Group| group.reader.name == capture::READER.name;
        let (captures, others): (_, Vec<_>) = groups.into_iter().partition(is_capture);
        let mut captures = runs::choose(captures, runs, context)?;

        let results = Vec::from_par_iter(others.par_iter().map(|it| read_found(it, context)));
        let (mut candidates, mut rounded) = (Vec::new(), Vec::new());
        for (group, result) in results.into_iter().enumerate() {
            let name = others[group].reader.name;
            let rank = match others[group].is_earlier_output {
                true => READERS.len(),
                false => READERS.iter().take_while(|it| it.name != name).count(),
            };
            let candidate = |process| overlap::Candidate {
                process,
                rank,
                group,
            };
            let (processes, skipped) = result?;
            candidates.extend(processes.into_iter().map(candidate));
            rounded.extend(skipped);
        }
        if captures.is_empty() && candidates.iter().all(|it| is_blank(&it.process)) {
            rounded.drain(..).next().map_or(Ok(()), Err)?;
        }
        rounded.iter().for_each(|error| context.skip(error));

        overlap::without_captured(&mut candidates, &mut captures, context)?;
        let candidates = overlap::without_repeats(candidates, context);
        let needed = BTreeSet::from_iter(candidates.iter().map(|it| it.group));
        for (index, group) in others.iter().enumerate() {
            if group.is_earlier_output && !needed.contains(&index) {
                (group.files.iter()).for_each(|file| context.release(file.path()));
            }
        }
        let processes = candidates.into_iter().map(|it| it.process).collect();
        Ok(Self {
            captures,
            processes,
        })
    }

    /// For a command that adds its inputs up: warns of each directory among `inputs` that seems to
    /// hold more than one run.
    pub fn warn_of_several_runs(&self, inputs: &[impl AsRef<Path>], context: &Context) {
        runs::warn_of_several(inputs, &self.processes, context);
    }

    /// One for each time that the program was started, oldest first, and at least one. Captured
    /// runs that follow each other with different ranks are one job, as under `mpirun hsaprof run`.
    /// What is not a capture goes with the newest.
    pub fn into_jobs(self) -> Vec<Self> {
        let jobs = runs::jobs(self.captures).into_iter();
        let mut processes = self.processes;
        let job = |captures| Self {
            captures,
            processes: std::mem::take(&mut processes),
        };
        let mut jobs = Vec::from_iter(jobs.rev().map(job));
        jobs.reverse();
        jobs
    }
}

fn is_blank(process: &Process) -> bool {
    process.dispatches.is_empty() && process.extent().is_none()
}

/// In a directory, a file whose numbers a spreadsheet has rounded does not hide the others. Also
/// returns why each such file was left out.
fn read_found(group: &find::Group, context: &Context) -> Result<(Vec<Process>, Vec<Error>)> {
    let (mut files, mut skipped) = (group.files.clone(), Vec::new());
    while !files.is_empty() {
        let error = match read_group(group.reader, &files, context) {
            Ok(processes) => return Ok((processes, skipped)),
            Err(error) => error,
        };
        let rounded = crate::csv::rounded_file(&error).filter(|_| group.found_in.is_some());
        match files.iter().position(|it| Some(it.path()) == rounded) {
            Some(position) => _ = files.remove(position),
            None => return Err(error),
        }
        skipped.push(error);
    }
    Ok((Vec::new(), skipped))
}

fn read_group(reader: &Reader, files: &[Source], context: &Context) -> Result<Vec<Process>> {
    let mut processes = (reader.read)(files, context)?;
    processes
        .iter_mut()
        .for_each(|process| process.spelling.format = reader.name);
    (processes.iter_mut()).for_each(|process| settle(process, files[0].path(), context));
    Ok(processes)
}

/// Does what a reader may leave undone.
fn settle(process: &mut Process, path: &Path, context: &Context) {
    if process.source.as_os_str().is_empty() {
        process.source = path.to_owned();
    }
    process.counter_values.sort_by_key(|value| value.dispatch);
    let backwards = process.spans().filter(|it| it.end_ns < it.start_ns).count();
    if backwards > 0 {
        let cause = format!("{backwards} records end before they start, and count as no time");
        context.warn(&process.source, Place::Whole, cause);
    }
}
