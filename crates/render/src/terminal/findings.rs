//! Findings as text for a terminal.

use hsaprof_analysis::words::duration;
use hsaprof_analysis::{Finding, FindingKind, Stats, Unchecked};

use crate::Layout;

const IN_A_SUMMARY: usize = 3;
const INDENT: &str = "    ";

/// The findings, the start-up, and the checks that lacked data. Each may be empty.
pub(super) fn sections(stats: &Stats, layout: Layout) -> [String; 3] {
    let is_start_up = |finding: &&Finding| finding.kind == FindingKind::StartUp;
    let (start_up, findings): (Vec<_>, Vec<_>) = stats.findings.iter().partition(is_start_up);
    let shown = if layout.is_brief {
        IN_A_SUMMARY
    } else {
        usize::MAX
    };
    let mut list = String::new();
    if !findings.is_empty() {
        let about = if stats.steps.is_some() {
            " about the steady state"
        } else {
            ""
        };
        list = format!("Findings{about}, by the most that each could save:\n");
    }
    for (place, finding) in (1..).zip(findings.iter().take(shown)) {
        list += &text(&format!("{place:2}. "), finding, layout);
    }
    if let rest @ 1.. = findings.len().saturating_sub(shown) {
        list += &format!(" and {rest} more, which `hsaprof stats` shows\n");
    }
    let start_up = start_up
        .iter()
        .map(|finding| text("Start-up: ", finding, layout));
    [
        list,
        start_up.collect(),
        unchecked(&stats.unchecked, layout),
    ]
}

fn text(start: &str, finding: &Finding, layout: Layout) -> String {
    let simulated = if finding.simulated { ", simulated" } else { "" };
    let title = format!(
        "{} (up to {}{simulated})",
        finding.title,
        duration(finding.saving_ns)
    );
    let mut lines = finding.evidence.clone();
    if layout.is_brief {
        lines.truncate(2);
    } else {
        lines.push(format!("Bound: {}", finding.assumption));
    }
    lines.push(format!("Try: {}", finding.advice));
    let mut text = layout.paragraph(start, INDENT.len() + 2, &title);
    text.extend(
        lines
            .iter()
            .map(|line| layout.paragraph(INDENT, INDENT.len() + 2, line)),
    );
    text
}

/// The checks, and how to record what they need.
pub(crate) fn describe_unchecked(unchecked: &Unchecked) -> String {
    match unchecked.flags {
        "" => unchecked.checks.to_owned(),
        flags => format!("{} (record with {flags})", unchecked.checks),
    }
}

fn unchecked(all: &[Unchecked], layout: Layout) -> String {
    if all.is_empty() {
        return String::new();
    }
    let all: Vec<_> = all.iter().map(describe_unchecked).collect();
    layout.paragraph("Not checked: ", INDENT.len(), &(all.join("; ") + "."))
}
