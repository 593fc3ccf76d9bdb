//! The entry point: the processes of a command's inputs, ready to be streamed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use hsaprof_model::{Context, Error, Place, Process, Result, Sink, Span, guid};
use rayon::prelude::*;

use crate::entry::Entry;
use crate::filter::{Filter, Filtered};
use crate::find::{self, Group};
use crate::formats::{FORMATS, capture};
use crate::kernel_names::KernelNames;
use crate::reader::Format;
use crate::runs::{self, Runs};
use crate::survey::Sample;
use crate::window::{Cut, Window};
use crate::{csv, overlap, passes};

/// Files and directories in any format, without anything that repeats another. They can be
/// streamed any number of times.
pub struct Inputs {
    entries: Vec<Entry>,
    cut: Option<Cut>,
    filter: Filter,
    kernel_names: Option<KernelNames>,
    context: Context,
}

impl Inputs {
    /// The passes of a counter run are joined: the first stands for the run, and gets the counters
    /// of the others.
    pub fn open(paths: &[impl AsRef<Path>], runs: Runs, context: &Context) -> Result<Self> {
        let entries = passes::of_captures(open_entries(paths, runs, context)?, context);
        Ok(Self::new(
            passes::of_other_profilers(entries, context),
            context,
        ))
    }

    /// Like [`Self::open`], but only the passes of captures are joined. Those of other profilers
    /// stay separate processes.
    pub fn open_apart(paths: &[impl AsRef<Path>], runs: Runs, context: &Context) -> Result<Self> {
        let entries = passes::of_captures(open_entries(paths, runs, context)?, context);
        Ok(Self::new(entries, context))
    }

    fn new(mut entries: Vec<Entry>, context: &Context) -> Self {
        for entry in &mut entries {
            entry.process.is_as_in_its_file =
                entry.joined().next().is_none() && entry.covered.is_empty();
        }
        Self {
            entries,
            cut: None,
            filter: Filter::default(),
            kernel_names: None,
            context: context.clone(),
        }
    }

    /// In the order in which they are streamed: captures first.
    pub fn processes(&self) -> impl ExactSizeIterator<Item = &Process> {
        self.entries.iter().map(|entry| &entry.process)
    }

    /// From now on only `window` is streamed. Returns its times, if it has a bound; a side without
    /// one may be 0 or `u64::MAX`. A percentage or a marker costs one more reading.
    pub fn select(&mut self, window: &Window) -> Result<Option<Span>> {
        self.cut = None;
        self.cut = window.resolve(|sink| self.stream(sink))?;
        for entry in &mut self.entries {
            entry.process.is_as_in_its_file &= self.cut.is_none();
        }
        Ok(self.cut.as_ref().map(|cut| cut.span))
    }

    /// From now on only what `filter` keeps of the window is streamed.
    pub fn filter(&mut self, filter: Filter) {
        for entry in &mut self.entries {
            entry.process.is_as_in_its_file &= !filter.is_set();
        }
        self.filter = filter;
    }

    /// From now on kernels are named so, if it is not `None`.
    pub fn name_kernels(&mut self, names: Option<KernelNames>) {
        self.kernel_names = names;
    }

    /// Reads every process into `sink`, one after the other.
    pub fn stream(&self, sink: &mut dyn Sink) -> Result<()> {
        let (cut, context) = (self.cut.as_ref(), &self.context);
        context.begin("reading", self.entries.iter().map(Entry::bytes).sum());
        for entry in &self.entries {
            let mut filtered = Filtered::new(&self.filter, sink);
            entry.stream(cut, self.kernel_names, &mut filtered, context)?;
        }
        cut.map_or(Ok(()), |cut| cut.report(context))
    }

    /// For a command that adds its inputs up: warns of each directory among `paths` that seems to
    /// hold more than one run. Call it after streaming.
    pub fn warn_of_several_runs(&self, paths: &[impl AsRef<Path>]) {
        runs::warn_of_several(paths, &self.entries, &self.context);
    }

    /// One for each time that the program was started, oldest first, and at least one. Captured
    /// runs that follow each other with different ranks are one job, as under `mpirun hsaprof run`.
    /// What is not a capture goes with the newest. They have no window.
    pub fn into_jobs(self) -> Vec<Self> {
        let jobs = runs::jobs(self.entries).into_iter();
        jobs.map(|entries| Self::new(entries, &self.context))
            .collect()
    }
}

fn open_entries(paths: &[impl AsRef<Path>], runs: Runs, context: &Context) -> Result<Vec<Entry>> {
    context.begin("looking for traces", 0);
    let groups = find::groups(paths, context)?;
    let files = groups.iter().flat_map(|group| &group.files);
    context.begin("reading", files.map(|file| file.bytes()).sum());
    let open = |(index, group)| open_group(index, group, context);
    let opened: Vec<_> = groups.par_iter().enumerate().map(open).collect();

    let (mut captures, mut others) = (BTreeMap::<Option<&Path>, Vec<_>>::new(), Vec::new());
    let mut skipped = Vec::new();
    for (group, result) in groups.iter().zip(opened) {
        let (entries, errors) = result?;
        skipped.extend(errors);
        if group.format.name == capture::FORMAT.name {
            captures
                .entry(group.found_in.as_deref())
                .or_default()
                .extend(entries);
        } else {
            others.extend(entries);
        }
    }
    let guid = |entry: &Entry| entry.process.guid.clone();
    let mut passed_over: BTreeSet<_> = captures.values().flatten().map(guid).collect();
    let mut entries = runs::choose(captures, runs, context)?;
    for guid in entries.iter().map(guid).chain([String::new()]) {
        passed_over.remove(&guid);
    }
    // What `run -o` made from the capture of an earlier run goes with that capture.
    others.retain(|entry| {
        groups[entry.group].found_in.is_none() || !passed_over.contains(&entry.process.guid)
    });
    entries.extend(others);
    let is_blank = |entry: &Entry| !entry.is_capture() && Sample::of(entry).is_blank();
    if !skipped.is_empty() && entries.iter().all(is_blank) {
        return Err(skipped.remove(0));
    }
    skipped.iter().for_each(|error| context.skip(error));

    let mut entries = overlap::without_repeats(entries, context)?;
    let read = entries
        .iter()
        .flat_map(|entry| entry.joined().chain([entry]));
    let needed: BTreeSet<usize> = read.map(|entry| entry.group).collect();
    for (index, group) in groups.iter().enumerate() {
        if group.is_earlier_output && !needed.contains(&index) {
            group
                .files
                .iter()
                .for_each(|file| context.release(file.path()));
        }
    }
    assign_guids(&mut entries, &groups, context)?;
    Ok(entries)
}

/// In a directory, neither a bad capture nor a table that is of no use hides the other files. Also
/// returns why each such file was left out.
fn open_group(index: usize, group: &Group, context: &Context) -> Result<(Vec<Entry>, Vec<Error>)> {
    let (mut files, mut skipped) = (group.files.clone(), Vec::new());
    let readers = loop {
        let error = match (group.format.open)(&files, context) {
            Ok(readers) => break readers,
            Err(error) => error,
        };
        let is_capture = group.format.name == capture::FORMAT.name;
        let culprit = if is_capture {
            Some(files[0].path())
        } else {
            csv::unusable_file(&error)
        };
        match files.iter().position(|file| Some(file.path()) == culprit) {
            Some(position) if group.found_in.is_some() => files.remove(position),
            _ => return Err(error),
        };
        skipped.push(error);
        if files.is_empty() {
            break Vec::new();
        }
    };
    let is_richer = |format: &&&Format| group.is_earlier_output || format.name != group.format.name;
    let format_order = FORMATS.iter().take_while(is_richer).count();
    let entries = readers.into_iter().map(|reader| {
        let mut process = Process {
            format: group.format.name,
            ..reader.process()
        };
        if process.source.as_os_str().is_empty() {
            process.source = files[0].path().into();
        }
        Entry::new(process, reader.into(), format_order, index)
    });
    Ok((entries.collect(), skipped))
}

/// Where the input has no guid, one is made from its first bytes, so it is the same each time.
fn assign_guids(entries: &mut [Entry], groups: &[Group], context: &Context) -> Result<()> {
    let mut taken = BTreeMap::<String, PathBuf>::new();
    let mut contents = BTreeMap::new();
    for Entry { process, group, .. } in entries {
        if let Some(first) = taken
            .get(&process.guid)
            .filter(|&first| *first != process.source)
        {
            let cause =
                format!("it has the guid of {first:?} but other records, so it gets a new one");
            context.warn(&process.source, Place::Whole, cause);
        }
        while process.guid.is_empty() || taken.contains_key(&process.guid) {
            if !contents.contains_key(group) {
                let heads = groups[*group].files.iter().map(|file| file.head());
                contents.insert(*group, guid::derive(&heads.collect::<Result<Vec<_>>>()?));
            }
            process.guid = guid::derive(&(&process.guid, process.pid, &contents[group]));
        }
        taken.insert(process.guid.clone(), process.source.clone());
    }
    Ok(())
}
