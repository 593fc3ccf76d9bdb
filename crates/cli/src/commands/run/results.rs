//! What `hsaprof run` does once the program has ended: summarise, and write the other formats.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use anyhow::{Context, Result};
use hsaprof_analysis::Stats;
use hsaprof_capture::Process;
use hsaprof_capture::files::unmark_empty_run;
use hsaprof_render::{Layout, caveats};

use super::explain;
use super::files::{self, CaptureFile};
use super::outputs::Outputs;
use crate::checks::quoted;
use crate::commands::summary;
use crate::machine;
use crate::terminal::{self, say};

const SUMMARY_ROWS: usize = 10;
const WIDTH_OF_A_LOG: usize = 160;

pub struct FinishedRun<'a> {
    pub outputs: &'a Outputs,
    /// It holds the directories of all ranks.
    pub common_directory: &'a Path,
    pub id: &'a str,
    pub status: ExitStatus,
    pub lacks_gpu: bool,
    pub has_counters: bool,
}

/// The captures of a run, added up.
struct Gathered {
    stats: Stats,
    captures: Vec<CaptureFile>,
    unreadable: Vec<String>,
}

impl FinishedRun<'_> {
    pub fn summarise(&self) -> Result<()> {
        let Gathered {
            stats,
            captures,
            unreadable,
        } = self.gather(|_| true)?;
        let layout = Layout {
            max_rows: (!self.outputs.whole_summary).then_some(SUMMARY_ROWS),
            width: terminal::width(std::io::stderr()).or(Some(WIDTH_OF_A_LOG)),
            is_brief: !self.outputs.whole_summary,
            full_names: false,
        };
        let has_records = summary::has_records(&stats);
        if has_records && self.outputs.explains {
            explain::print_verdicts(&stats, layout);
        } else if has_records {
            say(hsaprof_render::summary(&stats, layout).trim_end());
        } else {
            let cause = self.why_nothing(&stats, &unreadable);
            say(&format!("no kernel was recorded: {cause}"));
        }
        caveats(&stats, layout).iter().for_each(|line| say(line));
        for cause in &unreadable {
            say(&format!("skipped: {cause}"));
        }
        if has_records {
            self.export(&stats, &captures);
            if let Some(name) = &self.outputs.summary_file {
                self.write_summary(name, &stats, &captures[0].process)?;
            }
            say(&format!("to see this again: {}", self.stats_command()));
        }
        Ok(())
    }

    /// For a rank that the others' summary and files lack. It converts only its own captures.
    pub fn export_late_rank(&self, rank: u32) -> Result<()> {
        let command = self.stats_command();
        say(&format!(
            "rank {rank} started too late for the summary. For all ranks, see: {command}"
        ));
        let own = self.gather(|process| process.launcher_rank == Some(rank))?;
        if summary::has_records(&own.stats) {
            self.export(&own.stats, &own.captures);
        }
        Ok(())
    }

    fn stats_command(&self) -> String {
        let directory = match &self.outputs.directories()[..] {
            [only] => only.clone(),
            _ => self.common_directory.into(),
        };
        let command = if self.outputs.explains {
            "explain"
        } else {
            "stats"
        };
        format!("hsaprof {command} {}", quoted(&directory.to_string_lossy()))
    }

    fn gather(&self, is_wanted: impl Fn(&Process) -> bool) -> Result<Gathered> {
        let (mut unreadable, mut captures) = (Vec::new(), Vec::new());
        let directories = self.outputs.directories();
        for directory in &directories {
            for (path, process) in hsaprof_import::captures_in(directory, &mut unreadable)? {
                match process {
                    Some(process) if process.run_id == self.id && is_wanted(&process) => {
                        captures.push(CaptureFile { path, process });
                    }
                    Some(_) => {}
                    None => unreadable.push(format!("{}: it has no records", path.display())),
                }
            }
        }
        if !captures.is_empty() {
            for directory in &directories {
                unmark_empty_run(directory, self.id);
            }
        }
        if self.outputs.explains {
            explain::keep_code(&captures);
            for directory in &directories {
                explain::remove_copies(directory, self.id);
            }
        }
        let mut paths: Vec<PathBuf> = captures.iter().map(|file| file.path.clone()).collect();
        let stats = summary::statistics(
            &mut paths,
            self.outputs.kernel_rename,
            self.outputs.kernel_names,
        )?;
        captures.retain(|file| paths.contains(&file.path));
        Ok(Gathered {
            stats,
            captures,
            unreadable,
        })
    }

    fn export(&self, stats: &Stats, captures: &[CaptureFile]) {
        files::write_formats(captures, self.outputs);
        if stats
            .kernels
            .iter()
            .any(|kernel| !kernel.counters.is_empty())
        {
            match files::write_counters(captures) {
                Ok(path) => say(&format!(
                    "the counters of each dispatch are in {}",
                    path.display()
                )),
                Err(error) => say(&format!("{error:#}")),
            }
        } else if self.has_counters && stats.died > 0 {
            say(
                "no dispatch has counters: a process that dies loses those that it has not yet written",
            );
        } else if self.has_counters && stats.warnings.is_empty() {
            say("no dispatch has counters: the filters took none of these kernels");
        }
    }

    fn write_summary(&self, name: &str, stats: &Stats, first: &Process) -> Result<()> {
        let text = hsaprof_render::summary(stats, Layout::default());
        if name == "stdout" {
            return terminal::print(text);
        }
        let prefix = self.outputs.prefix_for(first).map(|prefix| prefix + "_");
        let name = name.strip_suffix(".txt").unwrap_or(name);
        let name = format!("{}{name}.txt", prefix.unwrap_or_default());
        let path = self.outputs.own_directory().join(name);
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))
    }

    fn why_nothing(&self, stats: &Stats, unreadable: &[String]) -> String {
        let ending = match (self.status.code(), self.status.signal()) {
            (Some(0), _) => String::new(),
            (Some(code), _) => format!("the program failed with status {code}, and "),
            (_, signal) => format!("the program died of signal {}, and ", signal.unwrap_or(0)),
        };
        let cause = if stats.queues > 0 {
            "it made a GPU queue but dispatched no kernel. Copies alone are not kernels".into()
        } else if !stats.gpus.is_empty() {
            "it started the HSA runtime, but made no GPU queue that could be profiled".into()
        } else if stats.processes > 0 {
            "the HSA runtime found no GPU. Check ROCR_VISIBLE_DEVICES, and access to /dev/dri"
                .into()
        } else if self.lacks_gpu {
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
}
