//! Wall and CPU time per dispatch, from the first dispatch to the end of the exit handlers.

use std::path::PathBuf;

use crate::harness::{Bed, Run};
use crate::tool::{OUTPUT, Tool};

pub struct Workload {
    pub program: PathBuf,
    pub dispatches: u64,
    /// The program's arguments after that number.
    pub options: Vec<u64>,
    /// The simulator's naps would swamp a round trip.
    pub is_gpu_awake: bool,
}

impl Workload {
    pub fn arguments(&self) -> impl Iterator<Item = String> {
        ([self.dispatches].into_iter().chain(self.options.clone())).map(|number| number.to_string())
    }
}

#[derive(Clone, Copy)]
pub struct Cost {
    pub wall_ns: f64,
    pub cpu_ns: f64,
}

/// One tool's cost in each round. `None` where the run did not end well.
pub type Samples = Vec<Option<Cost>>;

/// The median, over the rounds, of `above` divided by `below`. The speed of a shared machine drifts,
/// and runs of one round share most of that.
pub fn ratio(above: &Samples, below: &Samples, of: fn(Cost) -> f64) -> f64 {
    let ratios = above
        .iter()
        .zip(below)
        .filter_map(|(&a, &b)| Some(of(a?) / of(b?)));
    spread(ratios).map_or(f64::NAN, |[_, median, _]| median)
}

/// Prints a table, and returns each tool's samples.
pub fn compare(bed: &Bed, workload: &Workload, tools: &[Tool], runs: usize) -> Vec<Samples> {
    let mut samples = vec![Vec::new(); tools.len()];
    for run in 0..runs {
        // Each tool takes every place in the order, so none always follows the heaviest writer.
        for turn in (0..tools.len()).map(|turn| (turn + run) % tools.len()) {
            samples[turn].push(run_once(bed, workload, tools[turn]));
        }
    }
    println!("| Tool | Wall ns | Range | Host CPU ns | Range | Runs |");
    println!("|---|---|---|---|---|---|");
    for (tool, samples) in tools.iter().zip(&samples) {
        let good = || samples.iter().flatten();
        let wall = spread(good().map(|cost| cost.wall_ns));
        let cpu = spread(good().map(|cost| cost.cpu_ns));
        let cells = [wall, cpu].map(|spread| match spread {
            Some([least, median, most]) => format!("{median:.0} | {least:.0}-{most:.0}"),
            None => "- | -".into(),
        });
        println!(
            "| {} | {} | {} |",
            tool.name(),
            cells.join(" | "),
            good().count()
        );
    }
    samples
}

/// `None` if another tool hung, crashed or lost a record. For ours that ends the benchmark.
fn run_once(bed: &Bed, workload: &Workload, tool: Tool) -> Option<Cost> {
    let is_ours = tool.writes_a_capture() || matches!(tool, Tool::Lines);
    // Hanging is common enough for the peers to be worth a short limit.
    let seconds = if matches!(tool, Tool::V1(_) | Tool::TraceLite(_)) {
        2 + workload.dispatches / 20_000
    } else {
        80
    };
    let mut command = bed.sim(&[], "timeout");
    command
        .args(["--signal=KILL", &seconds.to_string()])
        .arg(&workload.program)
        .args(workload.arguments());
    command.env(
        "LD_PRELOAD",
        bed.c_program("stopwatch", &["-shared", "-fPIC"]),
    );
    tool.load(bed, &mut command);
    command.env(
        "HSAPROF_SIM_AWAKE",
        u8::from(workload.is_gpu_awake).to_string(),
    );
    let exporter = matches!(tool, Tool::Followed).then(|| {
        // It refuses the directory until the program has a capture there.
        let script = r#"until "$@"; do sleep 0.05; done"#;
        let exporter = bed.hsaprof(&["metrics", OUTPUT, "--textfile", "metrics.prom"]);
        bed.through("sh", &["-c", script, "sh"], &exporter).start()
    });
    let output = command.run();
    drop(exporter);

    // Set-up has one dispatch too.
    let records = match tool {
        Tool::Sdk(_) => Some(printed_records(&output.stderr).unwrap_or(0)),
        _ => tool.records(bed),
    };
    if !output.status.success() || records.is_some_and(|count| count != workload.dispatches + 1) {
        assert!(
            !is_ours,
            "{}, {records:?} records:\n{}",
            output.status, output.stderr
        );
        return None;
    }
    let (_, times) = output
        .stderr
        .rsplit_once("stopwatch ")
        .expect("the stopwatch reports");
    let mut times = (times.split_whitespace())
        .map(|ns| ns.parse::<f64>().unwrap() / workload.dispatches as f64);
    Some(Cost {
        wall_ns: times.next()?,
        cpu_ns: times.next()?,
    })
}

fn printed_records(stderr: &str) -> Option<u64> {
    let line = stderr
        .lines()
        .find_map(|line| line.strip_prefix("sdk records: "));
    line?.parse().ok()
}

/// The least, the median and the most.
pub fn spread(values: impl Iterator<Item = f64>) -> Option<[f64; 3]> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    Some([*values.first()?, values[values.len() / 2], *values.last()?])
}
