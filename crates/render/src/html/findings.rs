//! The findings, each with the kernel or the place on the timeline that shows it.

use hsaprof_analysis::{Category, Finding, FindingKind, Stats};
use hsaprof_model::Span;
use serde_json::{Value, json};

use super::kernels::KernelRows;
use super::processes::{ProcessExtent, process_index};

pub(super) fn to_json(
    stats: &Stats,
    kernels: &KernelRows,
    processes: &[ProcessExtent],
) -> Vec<Value> {
    let to_json = |finding: &Finding| {
        let process = process_index(processes, &finding.guid);
        let (example, note) = match (finding.example_ns, typical_step(finding, stats)) {
            (Some([start_ns, end_ns]), _) => {
                (Some(Span::new(start_ns, end_ns)), "its clearest case")
            }
            (None, Some(step)) => (Some(step), "a typical step"),
            (None, None) => (
                process.and_then(|index| processes[index].gpu_span),
                "the whole run",
            ),
        };
        let example = process
            .zip(example)
            .map(|(index, span)| processes[index].on_timeline(span));
        json!({
            "title": finding.title,
            "saving": finding.saving_ns,
            "assumption": finding.assumption,
            "evidence": finding.evidence,
            "advice": finding.advice,
            "simulated": finding.simulated,
            "isStartUp": finding.kind == FindingKind::StartUp,
            "kernel": kernel(finding, stats).and_then(|name| kernels.row_of(name)),
            "process": process,
            "example": example,
        "exampleNote": note,
        })
    };
    stats.findings.iter().map(to_json).collect()
}

/// The kernel that it is about. For collectives that is the one with the most time.
fn kernel<'a>(finding: &'a Finding, stats: &'a Stats) -> Option<&'a str> {
    if finding.kind != FindingKind::Communication {
        return finding.kernel.as_deref();
    }
    let mut names = stats.kernels.iter().map(|kernel| &*kernel.times.name);
    names.find(|name| Category::of(name) == Category::Communication)
}

/// Of the finding's process.
fn typical_step(finding: &Finding, stats: &Stats) -> Option<Span> {
    let by_process = &stats.steps.as_ref()?.by_process;
    let steps = by_process.iter().find(|steps| steps.guid == finding.guid)?;
    let spans = steps.series.iter().map(|step| step.span);
    spans.min_by_key(|span| span.duration_ns().abs_diff(steps.median_ns))
}
