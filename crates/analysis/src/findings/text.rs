//! Findings as text for a terminal.

use hsaprof_capture::names::on_one_line;

use super::Finding;
use super::words::duration;
use crate::Layout;

const IN_A_SUMMARY: usize = 3;
const WIDEST: usize = 110;
const INDENT: &str = "    ";

/// After an empty line, or nothing if there are none. A layout that limits the rows gets only the
/// largest findings, each with the start of its evidence.
pub(crate) fn text(findings: &[Finding], layout: Layout) -> String {
    if findings.is_empty() {
        return String::new();
    }
    let is_brief = layout.max_rows.is_some();
    let shown = if is_brief { IN_A_SUMMARY } else { usize::MAX };
    let width = layout.width.unwrap_or(WIDEST).min(WIDEST);
    let mut text = String::from("\nFindings, by the most that each could save:\n");
    for (place, finding) in (1..).zip(findings.iter().take(shown)) {
        let simulated = if finding.simulated { ", simulated" } else { "" };
        let (title, saving) = (&finding.title, duration(finding.saving_ns));
        let title = format!("{title} (up to {saving}{simulated})");
        text += &wrap(&format!("{place:2}. "), &title, width);
        let evidence = (finding.evidence.iter()).take(if is_brief { 2 } else { usize::MAX });
        text.extend(evidence.map(|line| wrap(INDENT, line, width)));
        if !is_brief {
            text += &wrap(INDENT, &format!("Bound: {}", finding.assumption), width);
        }
        text += &wrap(INDENT, &format!("Try: {}", finding.advice), width);
    }
    if let rest @ 1.. = findings.len().saturating_sub(shown) {
        text += &format!(" and {rest} more, which `hsaprof stats` shows\n");
    }
    text
}

fn wrap(start: &str, sentence: &str, width: usize) -> String {
    let (mut text, mut column) = (start.to_owned(), start.len());
    for (index, word) in on_one_line(sentence).split(' ').enumerate() {
        let length = word.chars().count();
        if index > 0 && column + 1 + length > width {
            text += &format!("\n{INDENT} ");
            column = INDENT.len() + 1;
        }
        let blank = if index > 0 { " " } else { "" };
        text.extend([blank, word]);
        column += blank.len() + length;
    }
    text + "\n"
}
