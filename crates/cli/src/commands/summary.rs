//! What `hsaprof run` does once the program has ended: convert and summarise.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;

use anyhow::{Context, Result};
use hsaprof_analysis::{Collector, Layout, Stats, caveats, table};
use hsaprof_capture::line::{Formatter, create_results_file};
use hsaprof_capture::{Catalog, Dispatch};
use hsaprof_trace::pivot;
use hsaprof_trace::read::{Capture, Inputs, Runs};

use crate::args::{self, Format};
use crate::terminal::{self, say};
use crate::{inputs, machine, progress};

const SUMMARY_ROWS: usize = 10;
const WIDTH_OF_A_LOG: usize = 160;

pub struct Run<'a> {
    pub args: &'a args::Run,
    pub id: &'a str,
    pub status: ExitStatus,
    pub lacks_gpu: bool,
    /// 0 without counters.
    pub counter_passes: usize,
}

pub fn finish(run: &Run) -> Result<()> {
    let directory = &run.args.output_directory;
    let mut unreadable = Vec::new();
    let mut collector = Collector::default();
    collector.rename_kernels(run.args.tracing.renames_kernels());
    let mut captures = Vec::new();
    for found in inputs::search(directory, &mut unreadable)? {
        match found.process {
            Some(process) if process.run_id != run.id => {}
            Some(_) if run.counter_passes > 1 => captures.push(found.path),
            Some(process) => {
                let read = |visit: Visit| Ok(collector.add_capture(&found.path, visit)?);
                match add(read, process.pid, run.args) {
                    Ok(()) => captures.push(found.path),
                    Err(error) => say(&format!("{error:#}")),
                }
            }
            None => unreadable.push(format!("{}: it has no records", found.path.display())),
        }
    }
    if run.counter_passes > 1 && !captures.is_empty() {
        add_passes(&mut collector, &captures, run.args)?;
    }
    let stats = collector.finish();

    let layout = Layout {
        max_rows: Some(SUMMARY_ROWS),
        width: terminal::width(std::io::stderr()).or(Some(WIDTH_OF_A_LOG)),
    };
    let has_records = stats.seen > 0 || stats.domains.has_events();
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
        if let Err(error) = super::convert::captures(&captures, run.args) {
            say(&format!("{error:#}"));
        }
        if stats.kernels.iter().any(|it| !it.counters.is_empty()) {
            say(&write_counters(&captures).unwrap_or_else(|error| format!("{error:#}")));
        } else if run.counter_passes > 0 && stats.warnings.is_empty() {
            say("no dispatch has counters: the filters took none of these kernels");
        }
        let directory = directory.display();
        say(&format!("to see this again: hsaprof stats {directory}"));
    }
    Ok(())
}

/// Each process counts once, with the times of its first pass and the counters of all.
fn add_passes(collector: &mut Collector, captures: &[PathBuf], args: &args::Run) -> Result<()> {
    let failures = progress::watch(|context| {
        let inputs = Inputs::open(captures, Runs::All, context)?;
        let add = |capture: &Capture| {
            let read = |visit: Visit| Ok(collector.add_joined(capture, visit)?);
            add(read, capture.pid().unwrap_or(0), args).err()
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
fn add(read: impl FnOnce(Visit) -> Result<()>, pid: u32, args: &args::Run) -> Result<()> {
    if !args.output_format.contains(&Format::Lines) {
        return read(&mut |_, _| {});
    }
    let directory = &args.output_directory;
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
