//! A comparison as text for a terminal.

use std::fmt::Write;

use hsaprof_analysis::diff::{Comparison, Shape};

use super::{
    circumstances, first_kernels, headline, other_changes, row, shape_suffix, small_kernels_note,
    titles,
};
use crate::Layout;
use crate::layout::columns;

const SCREEN_LINES: usize = 24;

/// Without the warnings, which belong on stderr. Kernels that fail are shown whatever the layout.
/// The headline is the last line, and also the first where they are not on one screen.
pub fn terminal(comparison: &Comparison, layout: Layout) -> String {
    let name = |short: &str, full: &str, shape: Option<Shape>, taken: usize| {
        let shape = shape_suffix(shape);
        layout.fit(layout.name(short, full), taken + shape.len()) + &shape
    };
    let most = layout.max_rows.unwrap_or(usize::MAX);
    let failing = comparison
        .kernels
        .iter()
        .filter(|kernel| kernel.timing.fails);
    let (shown, rest) = first_kernels(comparison, most.max(failing.count()));

    let mut text = circumstances(comparison).join("\n") + "\n";
    if !shown.is_empty() {
        let lines = columns(&titles(), shown.iter().map(row).collect(), 1);
        let _ = writeln!(text, "\n{} Kernel", lines[0]);
        for (line, kernel) in lines[1..].iter().zip(shown) {
            let name = name(
                &kernel.short_name,
                &kernel.name,
                kernel.shape,
                line.len() + 1,
            );
            let _ = writeln!(text, "{line} {name}");
        }
        text.extend(rest.map(|rest| format!(" {rest}{}\n", layout.hint())));
        text.extend(small_kernels_note(comparison).map(|note| format!(" {note}\n")));
    }

    let changes = other_changes(comparison, layout.full_names);
    if !changes.is_empty() {
        text += "\nOther changes:\n";
    }
    for change in changes.iter().take(most) {
        let name = name(change.short_name, change.name, change.shape, 1);
        let _ = writeln!(text, " {name}\n     {}", change.text);
    }
    if let rest @ 1.. = changes.len().saturating_sub(most) {
        let _ = writeln!(text, " and {rest} more{}", layout.hint());
    }
    let headline = headline(comparison);
    if text.lines().count() + 2 > SCREEN_LINES {
        text = format!("{headline}\n\n{text}");
    }
    format!("{text}\n{headline}\n")
}
