//! What `hsaprof run` does once the program has ended: convert and summarise.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;

use anyhow::{Context, Result};
use hsaprof_analysis::{Collector, Layout, Stats, caveats, table};
use hsaprof_capture::line::{Formatter, create_results_file};
use hsaprof_capture::{Catalog, Dispatch, Process};
use hsaprof_compat::pivot;
use hsaprof_trace::read::{Capture, Inputs, Runs};

use crate::args::{Format, Outputs};
use crate::terminal::{self, say};
use crate::{inputs, machine, progress};

const SUMMARY_ROWS: usize = 10;
const WIDTH_OF_A_LOG: usize = 160;

pub struct Run<'a> {
    pub outputs: &'a Outputs,
    pub id: &'a str,
    pub status: ExitStatus,
    pub lacks_gpu: bool,
    pub has_counters: bool,
}

/// The captures of a run, added up.
struct Gathered {
    stats: Stats,
    captures: Vec<PathBuf>,
    unreadable: Vec<String>,
}

pub fn finish(run: &Run) -> Result<()> {
    let Gathered {
        stats,
        captures,
        unreadable,
    } = gather(run, |_| true)?;
    let layout = Layout {
        max_rows: Some(SUMMARY_ROWS),
        width: terminal::width(std::io::stderr()).or(Some(WIDTH_OF_A_LOG)),
    };
    let has_records = has_records(&stats);
    if has_records {
        say(table(&stats, layout).trim_end());
    } else {
        say(&format!(
            "no kernel was recorded: {}",
            why_nothing(run, &stats, &unreadable)
        ));
    }
    (caveats(&stats, layout).iter()).for_each(|line| say(line));
    (unreadable.iter()).for_each(|cause| say(&format!("skipped: {cause}")));
    if has_records {
        export(run, &stats, &captures);
        let directory = run.outputs.directory.display();
        say(&format!("to see this again: hsaprof stats {directory}"));
    }
    Ok(())
}

/// For a rank that the others' summary and files lack. It converts only its own captures.
pub fn finish_late(run: &Run, rank: u32) -> Result<()> {
    let directory = run.outputs.directory.display();
    say(&format!(
        "rank {rank} started too late for the summary. For all ranks, see: hsaprof stats {directory}"
    ));
    let own = gather(run, |process| process.launcher_rank == Some(rank))?;
    if has_records(&own.stats) {
        export(run, &own.stats, &own.captures);
    }
    Ok(())
}

fn has_records(stats: &Stats) -> bool {
    stats.seen > 0 || stats.domains.has_events()
}

/// Also writes the lines, if they are asked for.
fn gather(run: &Run, is_wanted: impl Fn(&Process) -> bool) -> Result<Gathered> {
    let (mut unreadable, mut ours) = (Vec::new(), Vec::new());
    for found in inputs::search(&run.outputs.directory, &mut unreadable)? {
        match found.process {
            Some(it) if it.run_id == run.id && is_wanted(&it) => ours.push((found.path, it)),
            Some(_) => {}
            None => unreadable.push(format!("{}: it has no records", found.path.display())),
        }
    }
    let mut collector = Collector::default();
    collector.rename_kernels(run.outputs.kernel_rename);
    // Another rank may have had passes where this one had none.
    let has_passes = ours.iter().any(|(_, process)| process.pass > 0);
    if !has_passes {
        ours.retain(|(path, process)| {
            let read = |visit: Visit| Ok(collector.add_capture(path, visit)?);
            let result = add(read, process.pid, run.outputs);
            result
                .inspect_err(|error| say(&format!("{error:#}")))
                .is_ok()
        });
    }
    let captures = Vec::from_iter(ours.into_iter().map(|(path, _)| path));
    if has_passes {
        add_passes(&mut collector, &captures, run.outputs)?;
    }
    Ok(Gathered {
        stats: collector.finish(),
        captures,
        unreadable,
    })
}

fn export(run: &Run, stats: &Stats, captures: &[PathBuf]) {
    if let Err(error) = super::convert::captures(captures, run.outputs) {
        say(&format!("{error:#}"));
    }
    if stats.kernels.iter().any(|it| !it.counters.is_empty()) {
        say(&write_counters(captures).unwrap_or_else(|error| format!("{error:#}")));
    } else if run.has_counters && stats.died > 0 {
        say(
            "no dispatch has counters: a process that dies loses those that it has not yet written",
        );
    } else if run.has_counters && stats.warnings.is_empty() {
        say("no dispatch has counters: the filters took none of these kernels");
    }
}

/// Each process counts once, with the times of its first pass and the counters of all.
fn add_passes(collector: &mut Collector, captures: &[PathBuf], outputs: &Outputs) -> Result<()> {
    let failures = progress::watch(|context| {
        let inputs = Inputs::open(captures, Runs::All, context)?;
        let add = |capture: &Capture| {
            let read = |visit: Visit| Ok(collector.add_joined(capture, visit)?);
            add(read, capture.pid().unwrap_or(0), outputs).err()
        };
        anyhow::Ok(Vec::from_iter(inputs.captures.iter().filter_map(add)))
    })?;
    (failures.iter()).for_each(|error| say(&format!("{error:#}")));
    Ok(())
}

/// Writes a row for each dispatch with counters, and says where.
fn write_counters(captures: &[PathBuf]) -> Result<String> {
    // Readers pass over files that are named after a capture.
    let mut name = captures[0].file_stem().unwrap_or_default().to_owned();
    name.push("_counters.csv");
    let path = captures[0].with_file_name(name);
    let mut options = pivot::Options::default();
    options.process_column = true;
    progress::watch(|context| {
        let result = pivot::pivot(captures, &path, options, context);
        // The summary has given these.
        context.take_warnings();
        result
    })?;
    Ok(format!(
        "the counters of each dispatch are in {}",
        path.display()
    ))
}

type Visit<'a> = &'a mut dyn FnMut(&Catalog, &Dispatch);

/// Has `read` count a capture, even if its lines cannot be written.
fn add(read: impl FnOnce(Visit) -> Result<()>, pid: u32, outputs: &Outputs) -> Result<()> {
    if !outputs.formats.contains(&Format::Lines) {
        return read(&mut |_, _| {});
    }
    let directory = &outputs.directory;
    let (mut formatter, mut text) = (Formatter::default(), Vec::new());
    let mut file = create_results_file(directory, pid).map(|(file, _)| file);
    let mut write = |text: &mut Vec<u8>| {
        if let Ok(Err(error)) = file.as_mut().map(|file| file.write_all(text)) {
            file = Err(error);
        }
        text.clear();
    };
    read(&mut |catalog, dispatch| {
        if dispatch.duration_ns().is_some() {
            formatter.write(catalog, dispatch, &mut text);
        }
        if text.len() >= 1 << 16 {
            write(&mut text);
        }
    })?;
    write(&mut text);
    let directory = directory.display();
    (file.map(drop)).with_context(|| format!("cannot write the lines of pid {pid} in {directory}"))
}

fn why_nothing(run: &Run, stats: &Stats, unreadable: &[String]) -> String {
    let ending = match (run.status.code(), run.status.signal()) {
        (Some(0), _) => String::new(),
        (Some(code), _) => format!("the program failed with status {code}, and "),
        (_, signal) => format!("the program died of signal {}, and ", signal.unwrap_or(0)),
    };
    let cause = if stats.queues > 0 {
        "it made a GPU queue but dispatched no kernel. Copies alone are not kernels".into()
    } else if !stats.gpus.is_empty() {
        "it started the HSA runtime, but made no GPU queue that could be profiled".into()
    } else if stats.processes > 0 {
        "the HSA runtime found no GPU. Check ROCR_VISIBLE_DEVICES, and access to /dev/dri".into()
    } else if run.lacks_gpu {
        "there is no GPU that it can use, as said above".into()
    } else if !unreadable.is_empty() {
        "no capture of it can be read. The disk may be full".into()
    } else if let Some(problem) = machine::runtime_problem() {
        problem
    } else {
        "no process started the HSA runtime with the profiler in it. If the program does use the \
         GPU, something cleared its environment (sudo, ssh, a container): put `hsaprof run` inside \
         that"
            .into()
    };
    ending + &cause
}
