//! `hsaprof run`. Once the program has started, nothing that goes wrong here changes the exit status.

mod explain;
mod files;
mod flight;
mod options;
mod outputs;
mod passes;
mod results;
pub mod rocprofv3;
mod stdin;
mod tracing;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use hsaprof_capture::tracing::Domain;
use hsaprof_capture::{Process, env, recover_run};
pub use options::Args;
use outputs::Outputs;
use passes::Passes;
use results::FinishedRun;

use crate::embedded::Unpacked;
use crate::ranks::{RankSlot, Role};
use crate::sim_domain::SimDomain;
use crate::terminal::say;
use crate::{launch, live, machine, os, placeholders};

pub fn run(args: Args) -> Result<ExitCode> {
    let simulator = args.simulator();
    let passes = Passes::prepare(&args.counters, simulator.as_ref())?;
    args.flight
        .check(passes.count(), args.counters.explains())?;
    let mut settings = args.tracing.settings()?;
    settings.paused = args.flight.paused;
    if args.flight.needs_markers() {
        settings.domains.insert(Domain::Marker);
    }
    let files = Unpacked::get()?;
    let mut outputs = Outputs::new(&args);
    let directory = prepare_directory(outputs.own_directory())?;
    // Placeholders can give each rank a directory of its own.
    let common_directory = placeholders::fixed_part(&args.output_directory);
    let slot = RankSlot::take(&common_directory, &args.program.words[0], &outputs);
    let run_id = slot
        .as_ref()
        .map_or_else(launch::new_run_id, |slot| slot.run_id.clone());
    let sim_domain = simulator.as_ref().and_then(|_| SimDomain::of_run(&run_id));
    let command = || {
        let mut command = launch::command(&args.program);
        if let Some(simulator) = &simulator {
            launch::use_simulator(&mut command, &files, simulator);
        }
        if let Some(domain) = &sim_domain {
            domain.apply(&mut command);
        }
        launch::use_profiler(&mut command, &files, &directory, &run_id);
        tracing::use_settings(&mut command, &files, &settings);
        args.flight.apply(&mut command);
        if args.counters.explains() {
            explain::ask_for_code(&mut command, &directory, &run_id);
        }
        if let Some(bytes) = args.max_size {
            command.env(env::MAX_SIZE, bytes.to_string());
        }
        if let Some(slot) = &slot {
            command.env(env::LAUNCHER_RANK, slot.rank().to_string());
        }
        command
    };
    // It runs all the same: it may start its work on other hosts, or do without a GPU.
    let gpu_problem = simulator.is_none().then(machine::gpu_problem).flatten();
    if let Some(problem) = &gpu_problem {
        say(problem);
    }

    // Before the launch, since a job's time limit may kill this process too.
    if let Err(error) = hsaprof_capture::files::mark_empty_run(&directory, &run_id) {
        say(&format!(
            "cannot note this run in {}: {error}",
            directory.display()
        ));
    }
    let rank = slot.as_ref().map(RankSlot::rank);
    let is_own = |process: &Process| {
        process.run_id == run_id && (rank.is_none() || process.launcher_rank == rank)
    };
    let run_program = || {
        let _marks = [&directory, &common_directory].map(|own| live::mark_as_running(own));
        passes.run(command, &directory, &run_id)
    };
    let status = match args.flight.watch(&directory, is_own, run_program) {
        // The other ranks must still learn that this one has ended.
        Err(error) if slot.is_some() => {
            say(&format!("{error:#}"));
            launch::not_started()
        }
        result => result.inspect_err(|_| explain::remove_copies(&directory, &run_id))?,
    };
    for error in recover_run(&run_id) {
        say(&format!(
            "cannot complete a capture, so its journal is kept: {error}"
        ));
    }
    if settings.domains.has_stacks() {
        tracing::keep_symbols(&directory, &run_id, slot.as_ref().map(RankSlot::rank));
    }
    let role = match &slot {
        Some(slot) => slot.leave(status, &common_directory),
        None => Role::Summarise(Vec::new()),
    };
    if let Some(domain) = sim_domain.filter(|_| !matches!(role, Role::Leave)) {
        domain.remove_locks();
    }
    if let Some(slot) = slot.filter(|_| !matches!(role, Role::Leave)) {
        for (rank, theirs) in slot.options_of_ranks() {
            outputs.merge(rank, theirs);
        }
    }
    let run = FinishedRun {
        outputs: &outputs,
        common_directory: &common_directory,
        id: &run_id,
        status,
        lacks_gpu: gpu_problem.is_some(),
        has_counters: passes.count() > 0,
    };
    let (result, warnings) = match role {
        Role::Summarise(warnings) => (run.summarise(), warnings),
        Role::Late(rank) => (run.export_late_rank(rank), Vec::new()),
        Role::Leave => (Ok(()), Vec::new()),
    };
    if let Err(error) = result {
        say(&format!("{error:#}"));
    }
    warnings.iter().for_each(|warning| say(warning));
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
