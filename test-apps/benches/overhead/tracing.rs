//! What a traced call or marker costs: instructions on its thread, and memory over a long run.

use std::path::PathBuf;

use crate::at_most;
use crate::harness::{Bed, Run};
use crate::instructions::{callgrind, has_valgrind};
use crate::tool::Tool;

const CALLS: u64 = 100_000;
const TRACED: Tool = Tool::Traced("--sys-trace", "hip-runtime,hsa,marker");

fn program(bed: &Bed) -> PathBuf {
    // The markers must reach the library itself, as they do when it is preloaded.
    bed.c_program(
        "call_loop",
        &["-lrocprofiler64", "-lamdhip64", "-lhsa-runtime64"],
    )
}

fn recorded(bed: &Bed) -> u64 {
    let mut events = 0;
    hsaprof_capture::read_traced(&bed.files("out")[0], |_, _| {}, |_, _| events += 1).unwrap();
    events
}

pub fn instructions(bed: &Bed) {
    if !has_valgrind() {
        return;
    }
    let count = |kind: &str, tool| {
        let arguments = [kind.into(), CALLS.to_string()];
        callgrind(bed, "call_many", &program(bed), arguments, tool) / CALLS as f64
    };
    let nothing = count("nothing", Tool::Capture);
    let clock = count("clock", Tool::Capture) - nothing;
    for (what, kind, untraced, reads) in [
        ("a HIP call", "hip", count("hip", Tool::Capture), 2.0),
        ("an HSA call", "hsa", count("hsa", Tool::Capture), 2.0),
        ("a mark", "mark", nothing, 1.0),
        ("a push", "push", nothing, 1.0),
        ("a pop", "pop", nothing, 1.0),
    ] {
        let added = count(kind, TRACED) - untraced - reads * clock;
        // Only a push and a pop together make a record.
        let is_half = matches!(kind, "push" | "pop");
        assert!(is_half || recorded(bed) >= CALLS, "{what} was not traced");
        let what = format!("{what}, beyond {reads} clock reads");
        at_most(&what, added, 100.0);
    }
}

pub fn memory(bed: &Bed) {
    let [few, many] = [1_000_000, 10_000_000].map(|calls| {
        let mut command = bed.sim(&[], program(bed));
        command.args(["hip", &calls.to_string()]);
        TRACED.load(bed, &mut command);
        command.env(
            "LD_PRELOAD",
            bed.c_program("peak_memory", &["-shared", "-fPIC"]),
        );
        let stderr = command.run().success().stderr;
        let (recorded, capture) = (recorded(bed), &bed.files("out")[0]);
        assert!(recorded > calls, "{recorded} of {calls} calls");

        let (_, peak) = stderr.rsplit_once("VmHWM:").expect("the program reports");
        let kib: f64 = peak.split_whitespace().next().unwrap().parse().unwrap();
        let bytes = capture.metadata().unwrap().len() as f64 / calls as f64;
        println!("{calls} calls: a peak of {kib} KiB, and {bytes:.1} bytes each in the capture");
        kib
    });
    at_most("growth in KiB", many - few, 1024.0);
}
