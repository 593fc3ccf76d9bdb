//! A run that is left on: `--keep`, `ctl`, snapshots, `top` and `metrics`.

mod ctl;
mod keep;
mod metrics;
mod top;

use std::path::PathBuf;

use serde_json::Value;

use crate::harness::*;

fn server_program(bed: &Bed) -> PathBuf {
    bed.c_program("server", &["-lroctx64", "-lhsa-runtime64"])
}

/// `c/server.c` under `hsaprof run -d out OPTIONS`, once it is ready.
fn start_server(bed: &Bed, options: &[&str]) -> Job {
    let mut command = bed.hsaprof(&["run", "--sim", "--marker-trace", "-d", "out"]);
    command.args(options).arg("--").arg(server_program(bed));
    let mut job = command.arg(dummy_code()).start();
    ask(&mut job, "");
    job
}

/// Returns once the server has done it.
#[track_caller]
fn ask(server: &mut Job, line: &str) {
    let answers = server.stdout().lines().count();
    server.type_line(line);
    server.wait_until(line, |job| job.stdout().lines().count() > answers);
}

#[track_caller]
fn json(bed: &Bed, arguments: &[&str]) -> Value {
    serde_json::from_str(&bed.hsaprof(arguments).run().success().stdout).unwrap()
}

fn has_program(name: &str, version_option: &str) -> bool {
    let found = std::process::Command::new(name)
        .arg(version_option)
        .output();
    found.inspect_err(|_| skip(&format!("no {name}"))).is_ok()
}
