//! Keeps a dataset to one run. A query engine reads every file of a table's directory, so those of
//! an earlier run are moved out of it, to `<prefix>_earlier`.
//!
//! The ranks of one job may convert at any time, each by itself. What they share is the identity of
//! their job, which each file has in its metadata.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use hsaprof_model::{Context, Error, Place, Process, Result};
use parquet::file::metadata::ParquetMetaDataReader;

use super::tables::NAMES;
use crate::Options;

const RUN_KEY: &str = "run";
const JOB_KEY: &str = "job";

/// The files of one process. What its input does not say is empty.
pub(super) struct Part {
    /// Their path below a table's directory.
    name: PathBuf,
    /// One `hsaprof run`, which may be that of a single rank.
    run: String,
    /// The parallel job. Outside of one, the run stands for it.
    job: String,
}

impl Part {
    pub(super) fn new(name: PathBuf, process: &Process, options: &Options) -> Self {
        let identity = match process.rank {
            Some(_) => process.job.map(|job| job.identity),
            None => options.job,
        };
        let job = match (identity, options.rank_of(process)) {
            (Some(identity), _) => format!("{identity:016x}"),
            (None, Some(_)) => String::new(),
            (None, None) => process.run_id.clone(),
        };
        let run = process.run_id.clone();
        Self { name, run, job }
    }

    pub(super) fn metadata(&self) -> [(&'static str, String); 2] {
        [(RUN_KEY, self.run.clone()), (JOB_KEY, self.job.clone())]
    }

    /// `None` if the file is gone, or is no Parquet file.
    fn read(table: &Path, name: PathBuf) -> Option<Self> {
        let file = File::open(table.join(&name)).ok()?;
        let metadata = ParquetMetaDataReader::new().parse_and_finish(&file).ok()?;
        let pairs = metadata.file_metadata().key_value_metadata()?;
        let value = |key| {
            let pair = pairs.iter().find(|pair| pair.key == key);
            pair.and_then(|pair| pair.value.clone()).unwrap_or_default()
        };
        let (run, job) = (value(RUN_KEY), value(JOB_KEY));
        Some(Self { name, run, job })
    }
}

/// Moves the parts that `new` does not replace, and that are of another job or run.
pub(super) fn move_aside(new: &[Part], options: &Options, context: &Context) -> Result<()> {
    let table = options.path("processes");
    let names: BTreeSet<_> = new.iter().map(|part| &*part.name).collect();
    let partitions: BTreeSet<_> = names.iter().filter_map(|name| name.parent()).collect();
    let jobs: BTreeSet<_> = new.iter().map(|part| &part.job).collect();
    let runs: BTreeSet<_> = new
        .iter()
        .map(|part| &part.run)
        .filter(|run| !run.is_empty())
        .collect();
    let old_parts = |partition: &Path| {
        let files = list(&table, partition, "part-").filter(|name| !names.contains(&**name));
        files
            .filter_map(|name| Part::read(&table, name))
            .collect::<Vec<_>>()
    };

    // Jobs can have the same identity, or none. But a rank on its host belongs to one run.
    let mut earlier: Vec<_> = partitions
        .iter()
        .flat_map(|partition| old_parts(partition))
        .collect();
    earlier.retain(|old| !runs.contains(&old.run));
    let hosts = list(&table, Path::new(""), "host=");
    let others = hosts.flat_map(|host| list(&table, &host, "rank="));
    let others = others.filter(|partition| !new.is_empty() && !partitions.contains(&**partition));
    for old in others.flat_map(|partition| old_parts(&partition)) {
        if runs.contains(&old.run) {
            continue;
        } else if !jobs.contains(&old.job) {
            earlier.push(old);
        } else if jobs.len() == 1 {
            // That rank has cleared the dataset already, so thousands need not each look at all.
            break;
        }
    }

    let aside = options.path("earlier");
    for part in &earlier {
        // `processes` comes last, so that a move that fails is taken up again.
        for table in NAMES {
            let from = options.path(table).join(&part.name);
            move_file(&from, &aside.join(table).join(&part.name))?;
        }
    }
    if !earlier.is_empty() {
        let count = earlier.len();
        let cause =
            format!("moved here from the dataset, which held another run; processes: {count}");
        context.warn(&aside, Place::Whole, cause);
    }
    Ok(())
}

/// The entries of `root/directory` whose names start so, as paths below `root`.
fn list(
    root: &Path,
    directory: &Path,
    start: &'static str,
) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(root.join(directory))
        .into_iter()
        .flatten()
        .flatten();
    let names = entries.map(|entry| entry.file_name());
    let directory = directory.to_owned();
    names
        .filter(move |name| name.as_encoded_bytes().starts_with(start.as_bytes()))
        .map(move |name| directory.join(name))
}

/// It is no error if the file is not there: another rank may have moved it.
fn move_file(from: &Path, to: &Path) -> Result<()> {
    if !from.exists() {
        return Ok(());
    }
    let made = to.parent().map_or(Ok(()), fs::create_dir_all);
    match made.and_then(|()| fs::rename(from, to)) {
        Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Error::file(
            from,
            format!("is of an earlier run, and cannot be moved out of the dataset: {cause}"),
        )),
        _ => Ok(()),
    }
}
