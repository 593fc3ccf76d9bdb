//! Instructions per submit, counted by callgrind. Whatever the submitter does for itself on the
//! way, such as harvesting or naming a new kernel, is in the average.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::harness::{Bed, Run, skip};
use crate::timing::Workload;
use crate::tool::Tool;

/// Prints a table, and returns what a capture adds to forwarding.
pub fn compare(bed: &Bed, workload: &Workload) -> Option<f64> {
    if !has_valgrind() {
        return None;
    }
    let clock = Command::new(bed.c_program("clock_cost", &["-mno-red-zone"]))
        .run()
        .success();
    let clock: f64 = clock.stdout.trim().parse().unwrap();

    println!("| Tool | Instructions |");
    println!("|---|---|");
    let [_, forward, capture] = [Tool::None, Tool::Forward, Tool::Capture].map(|tool| {
        let count = count(bed, workload, tool);
        println!("| {} | {count:.0} |", tool.name());
        count
    });
    println!("Callgrind hides the vDSO, where the one clock read takes {clock} instructions.");
    Some(capture - forward)
}

pub fn has_valgrind() -> bool {
    let found = Command::new("valgrind").arg("--version").output();
    found
        .inspect_err(|_| skip("counting instructions needs valgrind"))
        .is_ok()
}

fn count(bed: &Bed, workload: &Workload, tool: Tool) -> f64 {
    let total = callgrind(
        bed,
        "submit_one",
        &workload.program,
        workload.arguments(),
        tool,
    );
    assert!(
        tool.records(bed)
            .is_none_or(|count| count == workload.dispatches + 1)
    );
    total / workload.dispatches as f64
}

/// Callgrind, which starts or stops counting for each call of `function`.
pub fn valgrind(bed: &Bed, function: &str) -> Command {
    let mut command = bed.sim(
        &[],
        std::env::var_os("VALGRIND").unwrap_or("valgrind".into()),
    );
    command.args(["--tool=callgrind", "--fair-sched=yes"]);
    command.arg(format!("--toggle-collect={function}"));
    command
}

/// The instructions that a run spends within `function`.
pub fn callgrind(
    bed: &Bed,
    function: &str,
    program: &Path,
    arguments: impl IntoIterator<Item = String>,
    tool: Tool,
) -> f64 {
    let mut command = valgrind(bed, function);
    command.arg("--callgrind-out-file=callgrind.out");
    command.arg(program).args(arguments);
    tool.load(bed, &mut command);
    command.run().success();

    let text = fs::read_to_string(bed.path("callgrind.out")).unwrap();
    let total = text
        .lines()
        .find_map(|line| line.strip_prefix("summary: ")?.parse::<f64>().ok());
    total.expect("callgrind gives a total")
}
