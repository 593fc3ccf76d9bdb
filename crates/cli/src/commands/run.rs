//! `hsaprof run`. Once the program has started, nothing that goes wrong here changes the exit status.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::SystemTime;

use anyhow::{Result, anyhow};
use hsaprof_capture::{env, recover_run};

use super::passes::Passes;
use super::summary;
use crate::embedded::Unpacked;
use crate::ranks::{Seat, Turn};
use crate::terminal::say;
use crate::{args, launch, machine, os, tracing};

pub fn run(args: args::Run) -> Result<ExitCode> {
    let simulator = args.simulator();
    let passes = Passes::prepare(&args.counters, simulator.as_ref())?;
    let settings = args.tracing.settings()?;
    let files = Unpacked::get()?;
    let directory = prepare_directory(&args.output_directory)?;
    let seat = Seat::take(&directory, &args);
    let run_id = (seat.as_ref()).map_or_else(new_run_id, |seat| seat.run_id.clone());
    let command = || {
        let mut command = launch::command(&args.program);
        if let Some(simulator) = &simulator {
            launch::use_simulator(&mut command, &files, simulator);
        }
        launch::use_profiler(&mut command, &files, &directory, &run_id);
        tracing::use_settings(&mut command, &files, &settings);
        command.envs((args.max_size).map(|bytes| (env::MAX_SIZE, bytes.to_string())));
        command.envs((seat.as_ref()).map(|seat| (env::LAUNCHER_RANK, seat.rank().to_string())));
        command
    };
    // It runs all the same: it may start its work on other hosts, or do without a GPU.
    let gpu_problem = simulator.is_none().then(machine::gpu_problem).flatten();
    if let Some(problem) = &gpu_problem {
        say(problem);
    }

    let status = match passes.run(command, &directory, &run_id) {
        // The other ranks must still learn that this one has ended.
        Err(error) if seat.is_some() => {
            say(&format!("{error:#}"));
            launch::not_started()
        }
        result => result?,
    };
    for error in recover_run(&run_id) {
        say(&format!(
            "cannot complete a capture, so its journal is kept: {error}"
        ));
    }
    let mut outputs = args.outputs();
    let turn = seat.map_or(Turn::Summarise(Vec::new()), |seat| {
        let turn = seat.leave(status, &outputs.directory);
        if !matches!(turn, Turn::Leave) {
            seat.add_wishes(&mut outputs);
        }
        turn
    });
    let run = summary::Run {
        outputs: &outputs,
        id: &run_id,
        status,
        lacks_gpu: gpu_problem.is_some(),
        has_counters: passes.count() > 0,
    };
    let (result, absences) = match turn {
        Turn::Summarise(absences) => (summary::finish(&run), absences),
        Turn::Late(rank) => (summary::finish_late(&run, rank), Vec::new()),
        Turn::Leave => (Ok(()), Vec::new()),
    };
    if let Err(error) = result {
        say(&format!("{error:#}"));
    }
    absences.iter().for_each(|line| say(line));
    Ok(os::end_like(status))
}

/// Returns its absolute path, which the program keeps whatever directory it moves to.
fn prepare_directory(directory: &Path) -> Result<PathBuf> {
    let check = || {
        fs::create_dir_all(directory)?;
        // An empty file fits on a full disk.
        tempfile::tempfile_in(directory)?.write_all(&[0])?;
        std::path::absolute(directory)
    };
    check().map_err(|error| {
        let directory = directory.display();
        anyhow!("cannot write to the directory {directory}: {error}; choose another with -d DIR")
    })
}

pub fn new_run_id() -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    format!("{:x}-{}", now.as_nanos(), std::process::id())
}
