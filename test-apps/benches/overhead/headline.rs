//! What a launch, a graph's node and a round trip cost on ROCm 7, in host CPU and in instructions.

use std::fs;

use crate::at_most;
use crate::harness::{Bed, Run};
use crate::instructions::{has_valgrind, valgrind};
use crate::timing::{self, Workload};
use crate::tool::Tool;

const NODES: u64 = 1000;

pub fn measure(bed: &Bed, peers: &[Tool], runs: usize) {
    let ours = [
        Tool::None,
        Tool::Forward,
        Tool::Paused,
        Tool::Capture,
        Tool::Keep,
        Tool::Followed,
    ];
    let tools = [&ours, peers].concat();
    for (name, dispatches, options, target) in [
        ("a launch loop", 200_000, vec![], 1.15),
        ("a graph of 1000 nodes", 500_000, vec![NODES], 1.35),
        ("launch and wait", 20_000, vec![0, 1], 1.15),
    ] {
        println!("\nHIP, {dispatches} empty kernels: {name}");
        let workload = Workload {
            program: bed.hip_program("launch_loop", &[]),
            dispatches,
            is_gpu_awake: options.len() == 2,
            options,
        };
        let costs = timing::compare(bed, &workload, &tools, runs);
        for (tool, cost) in tools.iter().zip(&costs).skip(1) {
            let what = format!("host CPU of {}, over none", tool.name());
            let ratio = timing::ratio(cost, &costs[0], |cost| cost.cpu_ns);
            match tool {
                _ if ratio.is_nan() => println!("{what}: no run ended well"),
                Tool::Capture | Tool::Keep | Tool::Followed => at_most(&what, ratio, target),
                _ => println!("{what}: {ratio:.2}"),
            }
        }
    }
}

pub fn count_instructions(bed: &Bed) {
    if !has_valgrind() {
        return;
    }
    for (name, nodes, target) in [("a launch", 0, 1000.0), ("a graph's node", NODES, 500.0)] {
        println!("\nInstructions added to {name}, in the program's thread and ours");
        let none = per_dispatch(bed, nodes, Tool::None);
        let added = |tool| per_dispatch(bed, nodes, tool) - none;
        for tool in [Tool::Capture, Tool::Keep] {
            at_most(tool.name(), added(tool), target);
        }
        let paused = added(Tool::Paused);
        println!("{}: {paused:.0}", Tool::Paused.name());
        // Without a gate, ROCr 7.2 does not survive the batches of a graph.
        if nodes == 0 {
            at_most(
                "the same, beyond forwarding",
                paused - added(Tool::Forward),
                80.0,
            );
        }
    }
}

/// The difference between a long run and a short one, in which starting and ending cancel out.
fn per_dispatch(bed: &Bed, nodes: u64, tool: Tool) -> f64 {
    const WAIT_EVERY: u64 = 3000;
    const COUNTS: [u64; 2] = [2 * WAIT_EVERY, 14 * WAIT_EVERY];
    let [short, long] = COUNTS.map(|count| {
        let _ = fs::remove_dir_all(bed.path("counts"));
        fs::create_dir(bed.path("counts")).unwrap();
        // Waiting is spinning, and these rounds are too short to fill HIP's ring.
        let mut command = valgrind(bed, "hipDeviceSynchronize");
        command.args([
            "--collect-atstart=yes",
            "--instr-atstart=no",
            "--separate-threads=yes",
        ]);
        command.arg("--callgrind-out-file=counts/thread");
        command.arg(bed.hip_program("launch_loop", &[]));
        command.args([count, nodes, WAIT_EVERY].map(|number| number.to_string()));
        command.env(
            "LD_PRELOAD",
            bed.c_program("count_from_start", &["-shared", "-fPIC"]),
        );
        tool.load(bed, &mut command);
        command.run().success();
        assert!(tool.records(bed).is_none_or(|records| records == count + 1));

        let threads = bed
            .files("counts")
            .into_iter()
            .map(|path| fs::read_to_string(path).unwrap());
        let total = |text: String| text.rsplit_once("totals: ")?.1.trim().parse::<f64>().ok();
        // That leaves out the simulator's, and ROCr's for events, which spins in some waits unless
        // our library is loaded.
        let others = [
            "hsaprof_sim::device::Device::pass",
            "hsaprof_sim::kfd::wait_events",
        ];
        let is_counted = |text: &String| {
            text.contains("\nthread: 1\n") || !others.iter().any(|sign| text.contains(sign))
        };
        let hosts = threads.filter(is_counted);
        hosts.filter_map(total).sum::<f64>()
    });
    (long - short) / (COUNTS[1] - COUNTS[0]) as f64
}
