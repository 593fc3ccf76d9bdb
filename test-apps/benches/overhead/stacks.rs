//! What a stack that has been seen before adds to a launch.

use std::process::Command;

use crate::at_most;
use crate::harness::{Bed, Run, dummy_code, repository};
use crate::timing::spread;
use crate::tool::Tool;

pub fn compare(bed: &Bed, runs: usize) {
    let program = bed.c_program("deep_launches", &["-O2", "-lhsa-runtime64"]);
    let library = ["-O2", "-shared", "-fPIC", "-lhsa-runtime64"];
    let library = bed.c_program("deep_launches", &library);
    // From 3.12, each call from C adds a frame of the interpreter's own.
    for calls in ["direct", "through-c"] {
        let python = || {
            let mut command = bed.sim(&["--no-exec"], "/usr/bin/python3");
            command.arg(repository().join("test-apps/python/deep_launches.py"));
            command.arg(&library).arg(dummy_code()).args(["40", calls]);
            command
        };
        let tool = Tool::Traced("--stacks=python", "python-stack");
        let what = format!("nanoseconds added by 40 Python frames, {calls}");
        at_most(&what, added_ns(bed, python, tool, runs), 150.0);
    }
    let native = || {
        let mut command = bed.sim(&["--no-exec"], &program);
        command.arg(dummy_code()).arg("30");
        command
    };
    let added = added_ns(
        bed,
        native,
        Tool::Traced("--stacks=native", "native-stack"),
        runs,
    );
    at_most("nanoseconds added by 30 native frames", added, 1500.0);
}

/// The median of the rounds' differences from a capture without stacks.
fn added_ns(bed: &Bed, command: impl Fn() -> Command, with_stacks: Tool, runs: usize) -> f64 {
    let launch_ns = |tool: Tool| -> f64 {
        let mut command = command();
        tool.load(bed, &mut command);
        command.run().success().stdout.trim().parse().unwrap()
    };
    let rounds = (0..runs).map(|_| {
        let (without, with) = (launch_ns(Tool::Capture), launch_ns(with_stacks));
        let check = |catalog: &hsaprof_capture::Catalog, dispatch: &hsaprof_capture::Dispatch| {
            assert!(catalog.stacks.stacks[&dispatch.stack_id].frame_ids.len() >= 30);
        };
        hsaprof_capture::read(&bed.files("out")[0], check).unwrap();
        with - without
    });
    spread(rounds).map_or(f64::NAN, |[_, median, _]| median)
}
