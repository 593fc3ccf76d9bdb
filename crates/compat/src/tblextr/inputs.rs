//! Finds and reads the files of a run: the results of each pass, and the traces beside the first.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::Options;
use hsaprof_import::source::Source;
use hsaprof_import::v1::{Kind, Log, Scanner, Selected, select};
use hsaprof_model::{Context, Error, InFile, Place, Result};

pub(super) fn read(
    inputs: &[impl AsRef<Path>],
    wants_traces: bool,
    options: &Options,
    context: &Context,
) -> Result<Log> {
    let (mut passes, mut seen) = (Vec::new(), BTreeSet::new());
    let named: BTreeSet<_> = inputs
        .iter()
        .map(|input| identity(input.as_ref()))
        .collect();
    for (position, input) in inputs.iter().map(AsRef::as_ref).enumerate() {
        let (mut files, mut traces) = find(input, &named)?;
        if position > 0 {
            traces.clear();
        }
        // The launcher names a results file even if it only traced calls.
        let is_expected = input.is_dir() || Kind::of(&name(input)) == Some((Kind::Results, true));
        if files.is_empty() && (traces.is_empty() && inputs.len() == 1 || !is_expected) {
            return Err(missing(input));
        } else if files.is_empty() && (traces.is_empty() || !wants_traces) {
            context.warn(
                input,
                Place::Whole,
                "no results here, so this pass adds no kernel",
            );
        }
        if wants_traces {
            files.append(&mut traces);
        }
        // A pattern such as `*.txt` names files that others have brought along.
        files.retain(|path| seen.insert(identity(path)));
        let sources = files.iter().map(|path| Source::new(path, context));
        passes.push(select(sources.collect::<Result<_>>()?)?);
    }
    if inputs.len() != 1 && passes.iter().all(Vec::is_empty) {
        let nothing = Error::Request("there is no input".into());
        return Err(inputs
            .first()
            .map_or(nothing, |input| missing(input.as_ref())));
    }

    let bytes = |file: &Selected| file.source.bytes();
    context.begin("reading", passes.iter().flatten().map(bytes).sum());
    let mut scanner = Scanner::default();
    scanner.log.dispatches.joins_by_order = options.merge_pids;
    for pass in &passes {
        scanner.log.dispatches.begin_pass();
        for selected in pass {
            if !scanner.scan(selected, context)? {
                let cause = "not raw text of rocprof v1, for no line is a dispatch or a traced \
                             call; `hsaprof convert` reads the other formats";
                return Err(Error::file(selected.source.path(), cause));
            }
        }
    }
    let log = scanner.finish()?;
    let unmatched = log.dispatches.unmatched;
    if unmatched > 0 {
        let advice = if options.merge_pids {
            ""
        } else {
            "; --merge-pids joins passes that ran under different pids"
        };
        context.note(format!(
            "dispatches of later passes that match no earlier one in process, number and kernel \
             have rows of their own: {unmatched}{advice}"
        ));
    }
    Ok(log)
}

/// The files that `input` stands for, and the trace files beside them.
fn find(input: &Path, named: &BTreeSet<PathBuf>) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let directory = match input.parent() {
        _ if input.is_dir() => input,
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    };
    let mut files = Vec::new();
    // A file can be readable in a directory that is not.
    for entry in fs::read_dir(directory).into_iter().flatten() {
        let path = entry.in_file(directory)?.path();
        files.extend(Kind::of(&name(&path)).map(|_| path));
    }
    let is_results = |path: &PathBuf| matches!(Kind::of(&name(path)), Some((Kind::Results, _)));
    let (results, mut traces): (Vec<_>, Vec<_>) = files.into_iter().partition(is_results);
    let kind = Kind::of(&name(input));
    if input.is_dir() || !input.exists() && kind == Some((Kind::Results, true)) {
        return Ok((results, traces));
    }
    // Named together, `results.txt` and the files that it was joined from are one pass.
    let is_named = |path: &PathBuf| named.contains(&identity(path));
    let is_joined = |path: &PathBuf| Kind::of(&name(path)) == Some((Kind::Results, true));
    if kind.is_some_and(|(kind, _)| kind == Kind::Results)
        && input.exists()
        && results.iter().any(|path| is_joined(path) && is_named(path))
    {
        return Ok((results.into_iter().filter(is_named).collect(), traces));
    }
    // A trace file stands for its directory's traces, and is read with them.
    if input.exists() && kind.is_some_and(|(kind, _)| kind != Kind::Results) {
        return Ok((std::mem::take(&mut traces), traces));
    }
    Ok((
        input.exists().then(|| input.into()).into_iter().collect(),
        traces,
    ))
}

fn identity(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

fn name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into()
}

fn missing(input: &Path) -> Error {
    match fs::metadata(input) {
        Ok(_) => Error::file(
            input,
            "holds no results.txt and no trace file of rocprof v1",
        ),
        Err(cause) => Error::file(input, format!("cannot read: {cause}")),
    }
}
