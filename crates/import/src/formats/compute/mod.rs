//! The workload directories of rocprof-compute, formerly Omniperf. One is a single run of a program,
//! repeated for each pass of counters.
//!
//! | Era | Its counters are in |
//! |---|---|
//! | To 3.3 | `pmc_perf.csv`, a row per dispatch; accumulators in `SQ_LEVEL_WAVES.csv` and its kin |
//! | With rocpd | `pmc_perf.csv`, a row per counter |
//! | From 3.6 | Such rows in a `results_*.csv` for each pass |

mod ceilings;
mod rows;
mod sysinfo;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hsaprof_model::{Context, Dispatch, Outcome, Place, Process, Result, Sorter, Span, Text};
use serde::{Deserialize, Serialize};

use crate::csv::Header;
use crate::reader::{Claim, Emitter, Format, Probe, ProcessReader, Readers};
use crate::source::Source;
use sysinfo::System;

pub(crate) const FORMAT: Format = Format {
    name: "rocprof-compute workload",
    recognise,
    open,
};

const SORT_BYTES: usize = 24 << 20;

/// In the order in which files are read. The first gives the dispatches.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    /// All passes, as rocprof-compute has joined them.
    Joined,
    Pass,
    /// A pass with an accumulator, which the joined file lacks or does not name.
    Level,
}

fn stem(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?;
    let (stem, ending) = name.strip_suffix(".gz").unwrap_or(name).rsplit_once('.')?;
    ending.eq_ignore_ascii_case("csv").then_some(stem)
}

fn role(path: &Path) -> Option<Role> {
    let stem = stem(path)?;
    let pass = stem.strip_prefix("results_").unwrap_or(stem);
    if stem == "pmc_perf" {
        Some(Role::Joined)
    } else if rows::level_in(pass).is_some() {
        Some(Role::Level)
    } else {
        pass.strip_prefix("pmc_perf_")?
            .parse::<u32>()
            .ok()
            .map(|_| Role::Pass)
    }
}

/// For a file that the user names.
fn recognise(probe: &Probe) -> Option<Claim> {
    let is_joined = role(probe.source.path()) == Some(Role::Joined);
    (is_joined && Header::sniff(probe.head, rows::is_header).is_some())
        .then(|| Claim::Group(String::new()))
}

/// A workload directory among the files of a search.
pub(crate) struct Workload {
    pub(crate) directory: PathBuf,
    pub(crate) counter_files: Vec<PathBuf>,
    /// Tables that were made from those, or that they were made from.
    pub(crate) side_files: Vec<PathBuf>,
}

/// Takes all that belongs to a workload out of `paths`.
pub(crate) fn take_workloads(paths: &mut Vec<PathBuf>) -> Vec<Workload> {
    let has_counters = |path: &&PathBuf| role(path).is_some_and(|role| role != Role::Level);
    let directories: BTreeSet<PathBuf> = paths
        .iter()
        .filter(has_counters)
        .filter_map(|path| Some(path.parent()?.into()))
        .collect();
    // An inner one comes first, so that it is not taken for side files of an outer one.
    let take = |directory: PathBuf| {
        let is_table = |path: &Path| {
            stem(path).is_some() || path.extension().is_some_and(|ending| ending == "db")
        };
        // A copy of the counters alone may lie above anything.
        let is_whole = directory.join("sysinfo.csv").exists();
        let is_inside = |path: &Path| {
            path.parent() == Some(&directory) || (is_whole && path.starts_with(&directory))
        };
        let files = paths.extract_if(.., |path| is_inside(path) && is_table(path));
        let files = files.filter(|path| !matches!(stem(path), Some("sysinfo" | "roofline")));
        let (counter_files, side_files) =
            files.partition(|path| path.parent() == Some(&directory) && role(path).is_some());
        Workload {
            directory,
            counter_files,
            side_files,
        }
    };
    let mut workloads: Vec<_> = directories.into_iter().rev().map(take).collect();
    workloads.reverse();
    workloads
}

fn open(files: &[Source], context: &Context) -> Result<Readers> {
    let mut files = files.to_vec();
    // `pmc_perf_2` comes before `pmc_perf_10`.
    files.sort_by_key(|file| (role(file.path()), file.name().len()));
    if role(files[0].path()) == Some(Role::Joined) {
        files.retain(|file| role(file.path()) != Some(Role::Pass));
    }
    let system = System::beside(&files[0], context);
    Ok(vec![Box::new(Reader { files, system })])
}

struct Reader {
    files: Vec<Source>,
    system: System,
}

/// What makes a dispatch the same in every pass: its number, its kernel's name and its grid.
type Identity = (u64, Text, u64);

/// What one pass has of a dispatch.
#[derive(Serialize, Deserialize)]
struct Part {
    file: usize,
    dispatch: Dispatch,
    /// How many rows had its times. 0 for a table with a row per dispatch.
    rows: u64,
}

impl ProcessReader for Reader {
    fn process(&self) -> Process {
        Process {
            source: self.files[0].path().into(),
            ..self.system.process()
        }
    }

    fn bytes(&self) -> u64 {
        self.files.iter().map(Source::bytes).sum()
    }

    fn read(&self, out: &mut Emitter) -> Result<Outcome> {
        let mut parts = Sorter::<Identity, Part>::new(SORT_BYTES);
        let mut has_only_integer_counters = true;
        for (index, file) in self.files.iter().enumerate() {
            has_only_integer_counters &= rows::read(file, index, out, &mut parts)?;
        }
        out.catalog
            .agents
            .iter_mut()
            .for_each(|gpu| self.system.describe(gpu));

        let parts = parts.finish()?;
        let (mut parts, mut unmatched) = (parts.iter()?.peekable(), 0u64);
        while let Some((identity, first)) = parts.next().transpose()? {
            let mut joined = Joined::new(&first);
            while let Some(next) =
                parts.next_if(|next| next.as_ref().is_ok_and(|(other, _)| *other == identity))
            {
                joined.add(&next?.1);
            }
            if first.file == 0 {
                out.push(joined.finish())?;
            } else {
                unmatched += 1;
            }
        }
        if unmatched > 0 {
            let cause = format!("dispatches that only other passes have are left out: {unmatched}");
            out.context.warn(self.files[0].path(), Place::Whole, cause);
        }
        Ok(Outcome {
            has_only_integer_counters,
            ..Outcome::default()
        })
    }
}

/// A dispatch with the counters of its passes so far.
struct Joined {
    dispatch: Dispatch,
    /// Each duration with the number of rows that have it.
    durations: Vec<(u64, u64)>,
}

impl Joined {
    fn new(first: &Part) -> Self {
        let dispatch = Dispatch {
            counters: Vec::new(),
            ..first.dispatch.clone()
        };
        let mut joined = Self {
            dispatch,
            durations: Vec::new(),
        };
        joined.add(first);
        joined
    }

    fn add(&mut self, part: &Part) {
        self.dispatch.counters.extend(&part.dispatch.counters);
        let span = part.dispatch.span.filter(|_| part.rows > 0);
        self.durations
            .extend(span.map(|span| (span.duration_ns(), part.rows)));
    }

    /// A counter keeps its first value. As in rocprof-compute, a dispatch lasts the median of its
    /// rows' durations.
    fn finish(mut self) -> Dispatch {
        self.dispatch
            .counters
            .sort_by_key(|counted| counted.counter);
        self.dispatch
            .counters
            .dedup_by_key(|counted| counted.counter);
        self.durations.sort_unstable();
        let rows: u64 = self.durations.iter().map(|(_, rows)| rows).sum();
        let of_row = |row: u64| {
            let mut passed = 0;
            let found = self.durations.iter().find(|(_, rows)| {
                passed += rows;
                passed > row
            });
            found.map(|&(duration, _)| duration)
        };
        if let (Some(span), Some(lower), Some(upper)) = (
            self.dispatch.span,
            of_row(rows.saturating_sub(1) / 2),
            of_row(rows / 2),
        ) {
            self.dispatch.span = Some(Span::new(
                span.start_ns,
                span.start_ns.saturating_add(lower.midpoint(upper)),
            ));
        }
        self.dispatch
    }
}
