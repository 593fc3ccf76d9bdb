//! One function per command. An error is bad usage or input.

pub mod convert;
mod counters;
pub mod diff;
mod doctor;
mod manual;
mod passes;
mod pivot;
pub mod query;
pub mod report;
mod run;
mod selftest;
mod stats;
mod summary;
mod tblextr;

use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::Result;
pub use counters::{Counters, counters};
pub use doctor::{Doctor, doctor};
pub use manual::{Completions, Man, completions, man};
pub use pivot::{Pivot, pivot};
pub use run::{new_run_id, run};
pub use selftest::{Selftest, selftest};
pub use stats::stats;
pub use tblextr::{Tblextr, tblextr};

use crate::embedded::Unpacked;
use crate::{args, launch, os, terminal};

pub fn lib_dir() -> Result<ExitCode> {
    terminal::print([Unpacked::get()?.directory.as_os_str().as_bytes(), b"\n"].concat())?;
    Ok(ExitCode::SUCCESS)
}

pub fn sim(args: args::Sim) -> Result<ExitCode> {
    let mut command = launch::command(&args.program);
    launch::use_simulator(&mut command, &Unpacked::get()?, &args.simulator);
    terminal::say(&format!("running on a simulated {}", args.simulator.arch));
    let error = os::exec(&mut command);
    Err(launch::explain_failure(&command, error))
}
