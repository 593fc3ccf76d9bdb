//! What to make of a run's captures, and where. The launchers of a job's ranks exchange this, since
//! one of them writes the files of all.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use hsaprof_capture::Process;
use hsaprof_import::KernelNames;
use serde::{Deserialize, Serialize};

use super::Args;
use crate::args::{Format, Numbering};
use crate::placeholders::{self, Surroundings};

#[derive(Serialize, Deserialize)]
pub struct Outputs {
    pub formats: Vec<Format>,
    pub kernel_rename: bool,
    pub kernel_names: Option<KernelNames>,
    pub statistics: bool,
    pub agent_index: Numbering,
    pub whole_summary: bool,
    pub summary_file: Option<String>,
    pub explains: bool,
    own: Destination,
    /// By the rank of another launcher.
    #[serde(skip)]
    others: BTreeMap<u32, Destination>,
}

#[derive(Serialize, Deserialize)]
struct Destination {
    /// Not a `PathBuf`, which serde refuses unless it is UTF-8.
    directory: OsString,
    /// It still has the placeholders that differ between processes.
    prefix: Option<String>,
}

impl Outputs {
    pub fn new(args: &Args) -> Self {
        let launcher = Surroundings::of_program(&args.program.words);
        let directory = placeholders::expand_path(&args.output_directory, &launcher);
        let any_process = launcher.with_process(None);
        let prefix = args.output_file.as_ref();
        let mut formats = args.output_format.clone();
        // A name is for files, and this is rocprofv3's default.
        if formats.is_empty() && prefix.is_some() {
            formats.push(Format::Rocpd);
        }
        let results = &args.results;
        let mangled = (results.mangled_kernels == Some(true)).then_some(KernelNames::Mangled);
        let truncated = (results.truncate_kernels == Some(true)).then_some(KernelNames::Truncated);
        Self {
            formats,
            kernel_rename: args.tracing.renames_kernels(),
            kernel_names: mangled.or(truncated),
            statistics: results.stats == Some(true),
            agent_index: results.agent_index,
            whole_summary: results.summary == Some(true),
            summary_file: results
                .summary_output_file
                .clone()
                .filter(|name| name != "stderr"),
            explains: args.counters.explains(),
            own: Destination {
                directory: directory.into(),
                prefix: prefix.map(|prefix| placeholders::expand(prefix, &any_process)),
            },
            others: BTreeMap::new(),
        }
    }

    /// Adds whatever the launcher of `rank` asked for.
    pub fn merge(&mut self, rank: u32, theirs: Self) {
        for format in theirs.formats {
            if !self.formats.contains(&format) {
                self.formats.push(format);
            }
        }
        self.kernel_rename |= theirs.kernel_rename;
        self.kernel_names = self.kernel_names.or(theirs.kernel_names);
        self.statistics |= theirs.statistics;
        self.explains |= theirs.explains;
        self.whole_summary |= theirs.whole_summary;
        self.summary_file = self.summary_file.take().or(theirs.summary_file);
        self.others.insert(rank, theirs.own);
    }

    pub fn own_directory(&self) -> &Path {
        self.own.directory.as_ref()
    }

    /// Those of all launchers that this host can see, each once, and this launcher's first.
    pub fn directories(&self) -> Vec<PathBuf> {
        let others = self
            .others
            .values()
            .map(|other| PathBuf::from(&other.directory));
        let mut seen: HashSet<_> = self.own_directory().canonicalize().into_iter().collect();
        let others = others.filter(|path| path.canonicalize().is_ok_and(|real| seen.insert(real)));
        [self.own_directory().into()]
            .into_iter()
            .chain(others)
            .collect()
    }

    /// What `-o` comes to for a process.
    pub fn prefix_for(&self, process: &Process) -> Option<String> {
        let other = process
            .launcher_rank
            .and_then(|rank| self.others.get(&rank));
        let prefix = other.unwrap_or(&self.own).prefix.as_ref()?;
        let surroundings = Surroundings::here().with_process(Some(process));
        Some(placeholders::expand(prefix, &surroundings))
    }
}
