//! The entry point: the processes of a command's inputs, ready to be streamed.

use std::path::Path;

use hsaprof_model::{Context, Process, Result, Sink, Span};
use rayon::prelude::*;

use crate::read::{self, Runs};
use crate::reader::{self, ProcessReader};
use crate::window::{Cut, Window, Windowed};

/// Files and directories in any format, without anything that repeats another. They can be
/// streamed any number of times.
pub struct Inputs {
    found: read::Inputs,
    processes: Vec<Process>,
    cut: Option<Cut>,
    context: Context,
}

impl Inputs {
    /// The passes of a counter run are joined into one process.
    pub fn open(paths: &[impl AsRef<Path>], runs: Runs, context: &Context) -> Result<Self> {
        Ok(Self::new(
            read::Inputs::open(paths, runs, context)?,
            context,
        ))
    }

    fn new(mut found: read::Inputs, context: &Context) -> Self {
        read::guid::assign(&mut found.processes, context);
        let mut inputs = Self {
            found,
            processes: Vec::new(),
            cut: None,
            context: context.clone(),
        };
        inputs.processes = inputs
            .readers()
            .iter()
            .map(|reader| reader.process())
            .collect();
        inputs
    }

    fn readers(&self) -> Vec<&dyn ProcessReader> {
        let captures = self.found.captures.iter().map(|capture| capture as _);
        captures
            .chain(self.found.processes.iter().map(|process| process as _))
            .collect()
    }

    /// In the order in which they are streamed.
    pub fn processes(&self) -> impl ExactSizeIterator<Item = &Process> {
        self.processes.iter()
    }

    /// From now on only `window` is streamed. Returns its times, if it has a bound; a side without
    /// one may be 0 or `u64::MAX`. A percentage or a marker costs one more reading.
    pub fn select(&mut self, window: &Window) -> Result<Option<Span>> {
        self.cut = None;
        self.cut = window.resolve(|sink| self.stream(sink))?;
        for process in &mut self.processes {
            process.is_as_in_its_file &= self.cut.is_none();
        }
        Ok(self.cut.as_ref().map(|cut| cut.span))
    }

    /// Reads every process into `sink`, one after the other.
    pub fn stream(&self, sink: &mut dyn Sink) -> Result<()> {
        for (process, reader) in self.processes.iter().zip(self.readers()) {
            self.stream_one(process, reader, sink)?;
        }
        self.cut
            .iter()
            .try_for_each(|cut| cut.report(&self.context))
    }

    /// Reads the processes in parallel, each into its own sink, which `new_sink` makes from the
    /// process's position. The sinks are returned in that order.
    pub fn stream_each<S: Sink + Send>(
        &self,
        new_sink: impl Fn(usize, &Process) -> Result<S> + Sync,
    ) -> Result<Vec<S>> {
        let read = |(position, (process, reader))| {
            let mut sink = new_sink(position, process)?;
            self.stream_one(process, reader, &mut sink).map(|()| sink)
        };
        let results: Vec<_> = self
            .processes
            .par_iter()
            .zip(self.readers())
            .enumerate()
            .map(read)
            .collect();
        let sinks = results.into_iter().collect::<Result<_>>()?;
        self.cut
            .iter()
            .try_for_each(|cut| cut.report(&self.context))?;
        Ok(sinks)
    }

    fn stream_one(
        &self,
        process: &Process,
        reader: &dyn ProcessReader,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        match &self.cut {
            Some(cut) => reader::stream(process, reader, &mut Windowed { cut, sink }),
            None => reader::stream(process, reader, sink),
        }
    }

    /// For a command that adds its inputs up: warns of each directory among `paths` that seems to
    /// hold more than one run. Call it after streaming.
    pub fn warn_of_several_runs(&self, paths: &[impl AsRef<Path>]) {
        self.found.warn_of_several_runs(paths, &self.context);
    }

    /// One for each time that the program was started, oldest first, and at least one. They have
    /// no window.
    pub fn into_jobs(self) -> Vec<Self> {
        let jobs = self.found.into_jobs().into_iter();
        jobs.map(|found| Self::new(found, &self.context)).collect()
    }
}
