//! Reads any mix of files and directories into a trace. Each format is one [`Reader`].

mod builder;
mod capture;
pub(crate) mod find;
pub(crate) mod guid;
mod overlap;
mod reader;
pub(crate) mod rocpd;
mod rocprofv2;
mod rocprofv3_json;
pub(crate) mod rows;
mod rpd;
mod runs;
mod tables;
mod v1;
mod words;

use std::path::Path;

pub(crate) use builder::Builder;
pub use capture::Capture;
use rayon::prelude::*;
pub(crate) use reader::{Claim, Probe, Reader};

use crate::source::Source;
use crate::{Context, Place, Process, Result, Trace};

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

/// Reads `inputs`, which are files or directories in any format.
pub fn read(inputs: &[impl AsRef<Path>], context: &Context) -> Result<Trace> {
    Inputs::open(inputs, Runs::Newest, context)?.into_trace(context)
}

impl Inputs {
    pub fn open(inputs: &[impl AsRef<Path>], runs: Runs, context: &Context) -> Result<Self> {
        context.begin("looking for traces", 0);
        let groups = find::groups(inputs, context)?;
        let files = groups.iter().flat_map(|group| &group.files);
        context.begin("reading", files.map(|file| file.bytes()).sum());
        let is_capture = |group: &find::Group| group.reader.name == capture::READER.name;
        let (captures, others): (_, Vec<_>) = groups.into_iter().partition(is_capture);
        let captures = runs::choose(captures, runs, context)?;

        let mut candidates = Vec::new();
        let results = others
            .par_iter()
            .map(|it| read_group(it.reader, &it.files, context));
        for (group, processes) in results.collect::<Vec<_>>().into_iter().enumerate() {
            let name = others[group].reader.name;
            let rank = READERS.iter().take_while(|it| it.name != name).count();
            let candidate = |process| overlap::Candidate {
                process,
                rank,
                group,
            };
            candidates.extend(processes?.into_iter().map(candidate));
        }
        overlap::without_captured(&mut candidates, &captures, context)?;
        let processes = overlap::without_repeats(candidates, context);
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

    pub fn into_trace(self, context: &Context) -> Result<Trace> {
        let read = |it: Capture| read_group(&capture::READER, &[it.source], context);
        let captured: Vec<_> = self.captures.into_par_iter().map(read).collect();
        let captured = captured.into_iter().collect::<Result<Vec<_>>>()?;
        let mut processes = Vec::from_iter(captured.into_iter().flatten().chain(self.processes));
        guid::assign(&mut processes, context);
        Ok(Trace { processes })
    }
}

fn read_group(reader: &Reader, files: &[Source], context: &Context) -> Result<Vec<Process>> {
    let mut processes = (reader.read)(files, context)?;
    for process in &mut processes {
        if process.source.as_os_str().is_empty() {
            process.source = files[0].path().to_owned();
        }
        process.counter_values.sort_by_key(|value| value.dispatch);
        let backwards = process.spans().filter(|it| it.end_ns < it.start_ns).count();
        if backwards > 0 {
            let cause = format!("{backwards} records end before they start, and count as no time");
            context.warn(&process.source, Place::Whole, cause);
        }
    }
    Ok(processes)
}
