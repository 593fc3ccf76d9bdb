//! Prepares the user's program: its words as they are, and the environment that loads our libraries.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::SystemTime;

use anyhow::anyhow;
use hsaprof_capture::env;

use crate::args::{Program, Simulator};
use crate::embedded::Unpacked;

pub fn command(program: &Program) -> Command {
    let mut command = Command::new(&program.words[0]);
    command.args(&program.words[1..]);
    command
}

pub fn use_simulator(command: &mut Command, files: &Unpacked, simulator: &Simulator) {
    preload(command, &files.simulator());
    preload(command, &files.simulated_aqlprofile());
    command.env("HSAPROF_SIM_GPUS", simulator.gpus.to_string());
    command.env("HSAPROF_SIM_ARCH", &simulator.arch);
    command.env(
        "HSAPROF_SIM_NO_EXEC",
        if simulator.no_exec { "1" } else { "0" },
    );
}

pub fn new_run_id() -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    format!("{:x}-{}", now.as_nanos(), std::process::id())
}

/// Both ways of loading are set up, since a program or a job launcher may drop either variable.
pub fn use_profiler(command: &mut Command, files: &Unpacked, directory: &Path, run_id: &str) {
    let library = files.library();
    preload(command, &library);
    let tools = env::with_tool(
        variable(command, env::TOOLS_LIB).as_deref(),
        library.as_os_str(),
    );
    command.env(env::TOOLS_LIB, tools).env(env::V1_TOOLS, "1");
    command
        .env(env::OUTPUT_DIR, directory)
        .env(env::RUN_ID, run_id);
}

fn preload(command: &mut Command, library: &Path) {
    append(command, "LD_PRELOAD", library.as_os_str());
    // AddressSanitizer refuses to start behind any preloaded library. Ours replace no allocator.
    append(command, "ASAN_OPTIONS", "verify_asan_link_order=0".as_ref());
}

/// Adds `item` to a list with colons, unless it is there.
pub fn append(command: &mut Command, name: &str, item: &OsStr) {
    let mut list = variable(command, name).unwrap_or_default();
    if !(list.as_bytes().split(|&byte| byte == b':')).any(|other| other == item.as_bytes()) {
        list.push(if list.is_empty() { "" } else { ":" });
        list.push(item);
        command.env(name, list);
    }
}

fn variable(command: &Command, name: &str) -> Option<OsString> {
    match command.get_envs().find(|&(key, _)| key == name) {
        Some((_, value)) => value.map(OsStr::to_owned),
        None => std::env::var_os(name),
    }
}

/// Stands for the status of a program that could not be started.
pub fn not_started() -> ExitStatus {
    ExitStatus::from_raw(i32::from(crate::BAD_INPUT) << 8)
}

/// Why the program could not be started, and what to do.
pub fn explain_failure(command: &Command, error: io::Error) -> anyhow::Error {
    let path = Path::new(command.get_program());
    let (name, is_searched) = (path.display(), !path.as_os_str().as_bytes().contains(&b'/'));
    let advice = match error.kind() {
        ErrorKind::NotFound if is_searched && path.is_file() => {
            format!("it is not on PATH; write ./{name} for the one in this directory")
        }
        ErrorKind::NotFound if is_searched => {
            "no such program on PATH; check the name, or give its path".into()
        }
        ErrorKind::NotFound if path.is_file() => {
            "its interpreter does not exist; check its #! line, also for a Windows line ending"
                .into()
        }
        ErrorKind::NotFound => "no such program; check the path, or build it first".into(),
        _ if !is_searched && path.is_dir() => "it is a directory; name a program".into(),
        ErrorKind::PermissionDenied => format!("{error}; make it executable with chmod +x"),
        _ => error.to_string(),
    };
    anyhow!("cannot run {name}: {advice}")
}
