//! Finds the files that the user means, and the format of each.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use hsaprof_capture::EXTENSION;
use hsaprof_capture::flight::{SNAPSHOT_FILE, head_of};
use hsaprof_model::{Context, Error, Place, Result};
use indexmap::IndexMap;

use crate::damaged;
use crate::formats::{FORMATS, compute, statistics, timeline};
use crate::reader::{Claim, Format, Probe};
use crate::source::Source;
use crate::sqlite::{self, Database};

/// Files that are read together.
pub(crate) struct Group {
    pub(crate) format: &'static Format,
    pub(crate) files: Vec<Source>,
    /// The input that it was found under, unless the user named it.
    pub(crate) found_in: Option<PathBuf>,
    /// This command wrote all of the files before, and will write them again.
    pub(crate) is_earlier_output: bool,
}

/// In the order of the inputs, and within a directory by name. A file is listed once.
pub(crate) fn groups(inputs: &[impl AsRef<Path>], context: &Context) -> Result<Vec<Group>> {
    let mut search = Search {
        context,
        groups: IndexMap::new(),
        seen: BTreeSet::new(),
    };
    let inputs = inputs.iter().flat_map(|input| expand(input.as_ref()));
    for input in without_earlier_segments(inputs.collect(), context) {
        if input.is_dir() {
            search.directory(&input)?;
        } else {
            search.file(&input)?;
        }
    }
    let mut groups: Vec<_> = search.groups.into_values().collect();
    for group in &mut groups {
        group.files.sort_by_cached_key(Source::name);
    }
    Ok(groups)
}

/// The captures directly in `directory`, by name, each with its first record unless it is cut before
/// the end of that. It is for the launcher, which knows its run's id. Files that are named as
/// captures and cannot be read are described in `unreadable`.
pub fn captures_in(
    directory: &Path,
    unreadable: &mut Vec<String>,
) -> Result<Vec<(PathBuf, Option<hsaprof_capture::Process>)>> {
    let paths = entries(directory)?.into_iter().map(|entry| entry.path());
    let mut captures = Vec::new();
    for path in paths.filter(|path| path.is_file() && head_of(path).is_none()) {
        let is_named_so = path.extension().is_some_and(|ending| ending == EXTENSION);
        match hsaprof_capture::read_process(&path) {
            Ok(process) => captures.push((path, process)),
            Err(hsaprof_capture::Error::NotACapture { .. }) if !is_named_so => {}
            Err(error) => unreadable.push(error.to_string()),
        }
    }
    Ok(captures)
}

fn entries(directory: &Path) -> Result<Vec<fs::DirEntry>> {
    let entries = fs::read_dir(directory).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries =
        entries.map_err(|cause| Error::file(directory, format!("cannot list: {cause}")))?;
    entries.sort_by_cached_key(|entry| natural_order(&entry.file_name().to_string_lossy()));
    Ok(entries)
}

/// The newest segment of a capture is read with those before it.
fn without_earlier_segments(mut paths: Vec<PathBuf>, context: &Context) -> Vec<PathBuf> {
    let is_packed = |path: &Path| path.extension().is_some_and(|ending| ending == "gz");
    let unpacked = |path: &PathBuf| {
        if is_packed(path) {
            path.with_extension("")
        } else {
            path.clone()
        }
    };
    let all: BTreeSet<_> = paths.iter().map(unpacked).collect();
    paths.retain(|path| {
        let is_earlier = head_of(&unpacked(path)).is_some_and(|head| all.contains(&head));
        if is_earlier && is_packed(path) {
            let cause = "only the totals of this segment count; gunzip its capture to read it";
            context.warn(path, Place::Whole, cause);
        }
        !is_earlier
    });
    paths
}

/// A snapshot repeats records of its run, so it is read only where no run is.
fn without_snapshots(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    let is_capture = |path: &Path| path.extension().is_some_and(|ending| ending == EXTENSION);
    let is_in_snapshot = |path: &Path| path.with_file_name(SNAPSHOT_FILE).exists();
    if (paths.iter()).any(|path| is_capture(path) && !is_in_snapshot(path)) {
        paths.retain(|path| !is_in_snapshot(path));
    }
    paths
}

/// A pattern that the shell left alone stands for its matches.
fn expand(input: &Path) -> Vec<PathBuf> {
    let pattern = input.to_str().filter(|_| !input.exists());
    let matches = pattern.and_then(|pattern| glob::glob(pattern).ok());
    let matches: Vec<_> = matches.into_iter().flatten().flatten().collect();
    if matches.is_empty() {
        vec![input.to_owned()]
    } else {
        matches
    }
}

struct Search<'a> {
    context: &'a Context,
    /// By format, place and key.
    groups: IndexMap<(&'static str, PathBuf, String), Group>,
    seen: BTreeSet<PathBuf>,
}

enum Verdict {
    /// With the key of its group, if it has one.
    Trace(&'static Format, Option<String>),
    /// It was meant to be a trace, by its name or its start.
    Damaged(&'static str),
    /// It is a profiler's, but hsaprof does not read it.
    LeftOut(&'static str),
    Other(String),
}

impl Search<'_> {
    fn file(&mut self, path: &Path) -> Result<()> {
        let source = Source::new(path, self.context)?;
        match judge(&source)? {
            Verdict::Trace(format, key) => self.add(source, format, key, None, false),
            Verdict::Damaged(cause) | Verdict::LeftOut(cause) => {
                return Err(Error::file(path, cause));
            }
            Verdict::Other(cause) => return Err(Error::file(path, cause)),
        }
        Ok(())
    }

    /// Files in other formats are passed over. One that cannot be looked at gives a warning, or an
    /// error if nothing else is there.
    fn directory(&mut self, directory: &Path) -> Result<()> {
        let (mut paths, mut failures) = (Vec::new(), Vec::new());
        list(directory, &mut paths, &mut failures);
        let mut paths = without_earlier_segments(without_snapshots(paths), self.context);
        let planned = self.context.planned();
        let is_destination = planned.is_some_and(|planned| {
            fs::canonicalize(directory).is_ok_and(|at| at == planned.directory)
        });
        let (mut found, mut left_out) = (Vec::new(), Vec::new());
        for workload in compute::take_workloads(&mut paths) {
            if let Some(first) = workload.side_files.first() {
                let (count, first) = (workload.side_files.len(), first.display());
                let cause = format!(
                    "other tables of this rocprof-compute workload are passed over: {count}, such as {first}"
                );
                self.context.warn(&workload.directory, Place::Whole, cause);
            }
            let file = |path| Found {
                path,
                format: &compute::FORMAT,
                key: Some(String::new()),
                is_output: false,
            };
            found.extend(workload.counter_files.into_iter().map(file));
        }
        for path in paths {
            // Only what is read is protected: a conversion may replace its own earlier output.
            let verdict = Source::new(&path, &Context::default()).and_then(|source| judge(&source));
            match verdict {
                Ok(Verdict::Trace(format, key)) => {
                    let head = || Source::new(&path, &Context::default())?.head();
                    let is_output = planned.is_some_and(|planned| {
                        head().is_ok_and(|head| (planned.is_earlier_output)(&path, &head))
                    });
                    // In a directory of its own it is plainly no input. Elsewhere it may be one.
                    if !is_output || is_destination {
                        found.push(Found {
                            path,
                            format,
                            key,
                            is_output,
                        });
                    }
                }
                Ok(Verdict::Damaged(cause)) => failures.push(Error::file(&path, cause)),
                Ok(Verdict::LeftOut(cause)) => left_out.push(Error::file(&path, cause)),
                Ok(Verdict::Other(_)) => {}
                Err(error) => failures.push(error),
            }
        }
        if found.is_empty() {
            let cause = "no capture or other trace here; `hsaprof run -d DIR` writes captures";
            let mut errors = failures.into_iter().chain(left_out);
            return Err(errors.next().unwrap_or(Error::file(directory, cause)));
        }
        for Found {
            path,
            format,
            key,
            is_output,
        } in fullest(found, self.context)
        {
            let source = Source::new(&path, self.context)?;
            self.add(source, format, key, Some(directory), is_output);
        }
        failures.iter().for_each(|error| self.context.skip(error));
        for error in left_out {
            self.context.note(format!("left out: {error}"));
        }
        Ok(())
    }

    fn add(
        &mut self,
        source: Source,
        format: &'static Format,
        key: Option<String>,
        found_in: Option<&Path>,
        is_earlier_output: bool,
    ) {
        let resolve = |path: &Path| fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let path = resolve(source.path());
        let is_new = self.seen.insert(path.clone());
        let place = match key {
            Some(_) => resolve(&source.path().with_file_name(".")),
            None => path,
        };
        let key = (format.name, place, key.unwrap_or_default());
        // A file that the user names is an input, even if a directory has it too.
        if let Some(group) = self.groups.get_mut(&key) {
            group.is_earlier_output &= is_earlier_output;
        }
        if !is_new {
            return;
        }
        let group = self.groups.entry(key).or_insert_with(|| Group {
            format,
            files: Vec::new(),
            found_in: found_in.map(Path::to_owned),
            is_earlier_output,
        });
        // `gzip -k` leaves a file in both forms.
        match group.files.iter().find(|file| file.name() == source.name()) {
            Some(twin) => {
                let cause = format!("skipped in favour of {}", twin.path().display());
                self.context.warn(source.path(), Place::Whole, cause);
            }
            None => group.files.push(source),
        }
    }
}

/// A trace under a directory.
struct Found {
    path: PathBuf,
    format: &'static Format,
    key: Option<String>,
    is_output: bool,
}

/// Profilers leave timelines and statistics beside their traces. So timelines are read only where
/// there is no trace, and statistics only where there is neither.
fn fullest(found: Vec<Found>, context: &Context) -> Vec<Found> {
    let name = |file: &Found| {
        file.path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    let tier = |file: &Found| {
        let is = |format: &Format| format.name == file.format.name;
        if [
            &timeline::TORCH,
            &timeline::ROCPROF_V1,
            &timeline::PERFETTO,
            &timeline::OWN_JSON,
        ]
        .into_iter()
        .any(is)
        {
            1
        } else if is(&statistics::FORMAT) {
            2
        } else if name(file).contains("agent_info.csv") {
            3
        } else {
            0
        }
    };
    let best = found.iter().map(tier).min();
    let (read, others): (Vec<_>, Vec<_>) = found
        .into_iter()
        .partition(|file| Some(tier(file)) == best || (best == Some(0) && tier(file) == 3));
    // The files of one run start alike, and those need no word.
    let run = |file: &Found| {
        (
            file.path.parent().map(Path::to_owned),
            name(file).split(['_', '.']).next().map(String::from),
        )
    };
    let runs: BTreeSet<_> = read.iter().map(run).collect();
    let mut strays = others
        .iter()
        .filter(|file| tier(file) < 3 && !runs.contains(&run(file)));
    if let Some(first) = strays.next() {
        let cause = match strays.count() {
            0 => "passed over in favour of fuller traces; name it to read it".into(),
            more => format!(
                "this and {more} more timelines or statistics are passed over in favour of fuller traces; name them to read them"
            ),
        };
        context.warn(&first.path, Place::Whole, cause);
    }
    read
}

fn judge(source: &Source) -> Result<Verdict> {
    let head = source.head()?;
    let database = head.starts_with(sqlite::MAGIC);
    let database = database.then(|| Database::open(source)).transpose()?;
    let probe = Probe {
        source,
        head: &head,
        database: database.as_ref(),
    };
    let claim = FORMATS
        .iter()
        .find_map(|&format| Some((format, (format.recognise)(&probe)?)));
    Ok(match claim {
        _ if damaged::ends_in_its_header(&probe) => {
            Verdict::Damaged("line 1: the file ends within its header")
        }
        Some((format, Claim::Alone)) => Verdict::Trace(format, None),
        Some((format, Claim::Group(key))) => Verdict::Trace(format, Some(key)),
        Some((_, Claim::NoEvents(cause))) => Verdict::Other(cause.into()),
        Some((_, Claim::LeftOut(cause))) => Verdict::LeftOut(cause),
        None if database
            .as_ref()
            .is_some_and(|database| database.has_table("compute_workload")) =>
        {
            let cause = "rocprof-compute's analysis database, which holds no trace; give the \
                         workload directory that it was made from";
            Verdict::Other(cause.into())
        }
        None => damaged::fault(&probe)
            .map_or_else(|| Verdict::Other(what_else(&probe)), Verdict::Damaged),
    })
}

fn what_else(probe: &Probe) -> String {
    let has = |text: &[u8]| memchr::memmem::find(probe.head, text).is_some();
    let what = match probe.head {
        [] => return "the file is empty".into(),
        _ if probe.database.is_some() => "an SQLite database without a profiler's tables",
        [0x7f, b'E', b'L', b'F', ..] => {
            "an ELF file; to profile a program, use hsaprof run -- PROGRAM"
        }
        [b'P', b'K', 3, 4, ..] => "a zip archive or a workbook; unpack it, or save it as CSV",
        [b'P', b'A', b'R', b'1', ..] => "Parquet, which hsaprof writes but does not read",
        _ if probe.head.get(257..262) == Some(b"ustar") => "a tar archive; unpack it",
        [b'{', ..] if has(b"\"traceEvents\"") => {
            "a Chrome trace with no slice of torch.profiler, rocprof or hsaprof"
        }
        head => {
            let line = head.split(|&byte| byte == b'\n').next().unwrap_or(head);
            &format!("\"{}\"", line[..line.len().min(60)].escape_ascii())
        }
    };
    format!("not a capture or a trace in a format that hsaprof reads: byte 0 starts {what}")
}

/// Every file under `directory`, except those that `hsaprof run -f` made from a capture beside them
/// and outputs that are still being written. Links to directories are not followed.
fn list(directory: &Path, files: &mut Vec<PathBuf>, failures: &mut Vec<Error>) {
    let entries = entries(directory).unwrap_or_else(|error| {
        failures.push(error);
        Vec::new()
    });
    let name = |entry: &fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
    let names: Vec<_> = entries.iter().map(name).collect();
    let made_from_a_capture = from_captures(&names);
    for (entry, name) in entries.iter().zip(&names) {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            if !name.starts_with(".hsaprof-") {
                list(&path, files, failures);
            }
        } else if path.is_file() && !name.starts_with(".hsaprof-") && !made_from_a_capture(name) {
            files.push(path);
        } else if !path.exists() && path.is_symlink() && damaged::is_named_as_a_trace(name) {
            failures.push(Error::file(&path, "the link leads nowhere"));
        }
    }
}

/// A capture is `<host>-<pid>[.<n>].hsaprof`. What is made from it starts with its stem or its pid.
fn from_captures(names: &[String]) -> impl Fn(&str) -> bool {
    let stems = names
        .iter()
        .filter_map(|name| name.strip_suffix(EXTENSION)?.strip_suffix('.'));
    let stems: BTreeSet<_> = stems.collect();
    let pids = stems
        .iter()
        .filter_map(|stem| stem.rsplit('-').next()?.split('.').next());
    let pids: BTreeSet<_> = pids.collect();
    move |name| {
        let lines_of = name
            .split_once("_results.")
            .filter(|_| name.ends_with(".txt"));
        let mut starts = name.match_indices('_').map(|(end, _)| &name[..end]);
        !name.contains(&format!(".{EXTENSION}"))
            && (starts.any(|start| stems.contains(start))
                || lines_of.is_some_and(|(pid, _)| pids.contains(pid)))
    }
}

/// Puts `pmc_2` before `pmc_10`.
fn natural_order(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let key = |run: &[u8]| {
        (
            if run[0].is_ascii_digit() {
                run.len()
            } else {
                usize::MAX
            },
            run.to_vec(),
        )
    };
    runs.map(key).collect()
}
