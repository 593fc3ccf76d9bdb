//! One HTML file that needs nothing else. `docs/analysis.md` describes it.
//!
//! The page is a fixed script that draws one JSON value, whose shape `page/data.d.ts` gives. The
//! user's text is only ever in that value. Each part of it has a limit, and together they keep the
//! file under 20 MB.

mod collectives;
mod comparison;
mod explain;
mod findings;
mod flame;
mod graphs;
mod groups;
mod kernels;
mod lanes;
mod processes;
mod steps;
mod timeline;

use std::collections::BTreeSet;
use std::path::Path;

pub use groups::GROUPINGS;
use hsaprof_analysis::Stats;
use hsaprof_analysis::diff::Comparison;
use hsaprof_analysis::words::cut;
use hsaprof_model::Result;
use processes::ProcessExtent;
use serde_json::{Value, json};
pub use timeline::TimelineCollector;

use crate::terminal::findings::describe_unchecked;
use crate::{Layout, caveats};

const PAGE: &str = include_str!("page/page.html");
const STYLE: &str = concat!(
    include_str!("page/page.css"),
    include_str!("page/explain.css")
);
/// Each after those that it imports.
const MODULES: &[&str] = &[
    include_str!("page/common.js"),
    include_str!("page/address.js"),
    include_str!("page/marks.js"),
    include_str!("page/table.js"),
    include_str!("page/histogram.js"),
    include_str!("page/roofline.js"),
    include_str!("page/panel.js"),
    include_str!("page/counters.js"),
    include_str!("page/kernels.js"),
    include_str!("page/groups.js"),
    include_str!("page/flame.js"),
    include_str!("page/graphs.js"),
    include_str!("page/collectives.js"),
    include_str!("page/steps.js"),
    include_str!("page/comparison.js"),
    include_str!("page/lanes.js"),
    include_str!("page/busy.js"),
    include_str!("page/painter.js"),
    include_str!("page/navigation.js"),
    include_str!("page/timeline.js"),
    include_str!("page/findings.js"),
    include_str!("page/main.js"),
];
const SHARED_BYTES: usize = 14_000_000;
const MOST_CAVEATS: usize = 40;
const LONGEST_LINE: usize = 600;
const LONGEST_LABEL: usize = 120;

/// `stats` and `timeline` must come from the same inputs, and `stats` be grouped by
/// [`GROUPINGS`]. `comparison` has those inputs as its new side.
pub fn page(
    stats: &Stats,
    mut timeline: TimelineCollector,
    comparison: Option<&Comparison>,
) -> Result<String> {
    let mut limits = Vec::new();
    let kernels = kernels::KernelRows::new(stats);
    let tracks = timeline.take_json(&kernels, &mut limits)?;
    // Counters and panels get part of what the timeline leaves.
    let spare = SHARED_BYTES.saturating_sub(tracks.to_string().len());
    let (rows, counters) = kernels.to_json(spare / 4, &mut limits);
    let data = json!({
        "version": env!("CARGO_PKG_VERSION"),
        "title": title(&timeline.processes),
        "facts": facts(stats, &timeline.processes),
        "simulated": stats.simulated,
        "complete": stats.complete,
        "dispatches": stats.dispatches,
        "kernelCount": stats.kernels.len(),
        "kernelTime": stats.kernels.iter().map(|kernel| kernel.times.total_ns as f64).sum::<f64>(),
        "findings": findings::to_json(stats, &kernels, &timeline.processes),
        "unchecked": stats.unchecked.iter().map(describe_unchecked).collect::<Vec<_>>(),
        "steps": steps::to_json(stats, &timeline.processes, &mut limits),
        "groupings": groups::to_json(stats, &mut limits),
        "flame": flame::to_json(stats, &kernels, &mut limits),
        "graphs": graphs::to_json(stats, &kernels, &mut limits),
        "collectives": collectives::to_json(stats, &mut limits),
        "kernels": rows,
        "counters": counters,
        "explained": explain::to_json(stats, &kernels, spare / 8, &mut limits),
        "comparison": comparison.map(|comparison| comparison::to_json(comparison, &kernels, &mut limits)),
        "timeline": tracks,
        "caveats": lines(caveats(stats, Layout::default())),
        "limits": limits,
    });

    // The data comes last, so that nothing in it is taken for a placeholder.
    Ok(PAGE
        .replacen("/* style */", STYLE, 1)
        .replacen("/* script */", &script(), 1)
        .replacen("\"data here\"", &embedded(&data), 1))
}

/// The modules as one, which needs no imports.
fn script() -> String {
    let mut is_import = false;
    let lines = MODULES
        .iter()
        .flat_map(|module| module.split_inclusive('\n'));
    let code = lines.filter(|line| {
        let is_code = !is_import && !line.starts_with("import ");
        is_import = !is_code && !line.trim_end().ends_with(';');
        is_code
    });
    code.collect()
}

/// Without a `<`, nothing in a script element can end it or start a comment.
fn embedded(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c")
}

fn lines(mut lines: Vec<String>) -> Vec<String> {
    if let rest @ 1.. = lines.len().saturating_sub(MOST_CAVEATS) {
        lines.truncate(MOST_CAVEATS);
        lines.push(format!("and {rest} more, which `hsaprof stats` lists"));
    }
    lines.iter().map(|line| cut(line, LONGEST_LINE)).collect()
}

/// The program, or else the file.
fn title(processes: &[ProcessExtent]) -> String {
    let busiest = processes
        .iter()
        .rev()
        .max_by_key(|extent| extent.dispatches);
    let path =
        busiest.map(
            |ProcessExtent { process, .. }| match process.command.split(' ').next() {
                Some(program) if !program.is_empty() => Path::new(program),
                _ => &process.source,
            },
        );
    let name = path
        .and_then(Path::file_name)
        .map(|name| name.to_string_lossy());
    cut(&name.unwrap_or("An empty trace".into()), LONGEST_LABEL)
}

fn facts(stats: &Stats, processes: &[ProcessExtent]) -> Vec<String> {
    const MOST_OF_A_KIND: usize = 4;
    let hosts = processes.iter().map(|extent| &extent.process.hostname);
    let hosts = hosts
        .filter(|host| !host.is_empty())
        .collect::<BTreeSet<_>>()
        .len();
    let versions = stats
        .rocm_versions
        .iter()
        .map(|version| format!("ROCm {version}"));
    let counts = [(stats.processes, "processes"), (hosts as u64, "hosts")];
    let counts = counts
        .into_iter()
        .filter(|&(count, _)| count > 1)
        .map(|(n, what)| format!("{n} {what}"));
    stats
        .gpus
        .iter()
        .take(MOST_OF_A_KIND)
        .cloned()
        .chain(versions.take(MOST_OF_A_KIND))
        .chain(counts)
        .map(|fact| cut(&fact, LONGEST_LABEL))
        .collect()
}

/// What the largest `sizes` must be cut to, for all to fit into `room`. `usize::MAX` if they fit.
fn fair_limit(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (done, &size) in sizes.iter().enumerate() {
        let limit = room / (sizes.len() - done);
        if size > limit {
            return limit;
        }
        room -= size;
    }
    usize::MAX
}

/// Shares a number of bytes of the page among names, so that only the longest are cut.
struct NameBudget {
    most_bytes: usize,
}

impl NameBudget {
    fn new<'a>(names: impl Iterator<Item = &'a str>, bytes: usize) -> Self {
        let costs = names.map(|name| name.chars().map(cost).sum());
        Self {
            most_bytes: fair_limit(costs.collect(), bytes),
        }
    }

    fn fit(&self, name: &str, limits: &mut Vec<String>) -> String {
        const CUT: &str = "The longest names are cut, and end in “…”.";
        let mut bytes = 0;
        let Some(end) = name.find(|character| {
            bytes += cost(character);
            bytes > self.most_bytes
        }) else {
            return name.into();
        };
        if !limits.iter().any(|limit| limit == CUT) {
            limits.push(CUT.into());
        }
        format!("{}…", &name[..end])
    }
}

/// The most bytes that it takes in [`embedded`].
fn cost(character: char) -> usize {
    match character {
        '<' | ..' ' => 6,
        '"' | '\\' => 2,
        other => other.len_utf8(),
    }
}
