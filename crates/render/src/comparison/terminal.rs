//! A comparison as text for a terminal.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use hsaprof_analysis::diff::{Comparison, Shape};
use hsaprof_analysis::short_names;

use super::{COLUMNS, cells, circumstances, first_kernels, headline, other_changes, shape_suffix};
use crate::Layout;
use crate::layout::columns;

/// By full name, for every kernel of either side.
pub(crate) fn short_names_of(comparison: &Comparison) -> BTreeMap<&str, String> {
    let matched = comparison.kernels.iter().map(|kernel| kernel.name.as_str());
    let unmatched = comparison.added.iter().chain(&comparison.removed);
    let names: BTreeSet<_> = matched
        .chain(unmatched.map(|kernel| kernel.name.as_str()))
        .collect();
    let names: Vec<_> = names.into_iter().collect();
    names.iter().copied().zip(short_names(&names)).collect()
}

/// Without the warnings, which belong on stderr. Kernels that fail are shown whatever the layout.
pub fn terminal(comparison: &Comparison, layout: Layout) -> String {
    let short_names = short_names_of(comparison);
    let name = |name: &str, shape: Option<Shape>, taken: usize| {
        let shape = shape_suffix(shape);
        layout.fit(layout.name(&short_names[name], name), taken + shape.len()) + &shape
    };
    let most = layout.max_rows.unwrap_or(usize::MAX);
    let failing = comparison
        .kernels
        .iter()
        .filter(|kernel| kernel.timing.fails);
    let (shown, rest) = first_kernels(comparison, most.max(failing.count()));

    let mut text = circumstances(comparison).join("\n") + "\n";
    if !shown.is_empty() {
        let lines = columns(
            &COLUMNS,
            shown
                .iter()
                .map(|kernel| cells(&kernel.timing).into())
                .collect(),
            1,
        );
        let _ = writeln!(text, "\n{} Kernel", lines[0]);
        for (line, kernel) in lines[1..].iter().zip(shown) {
            let _ = writeln!(
                text,
                "{line} {}",
                name(&kernel.name, kernel.shape, line.len() + 1)
            );
        }
        text.extend(rest.map(|rest| format!(" {rest}{}\n", layout.hint())));
    }

    let changes = other_changes(comparison);
    if !changes.is_empty() {
        text += "\nOther changes:\n";
    }
    for (change, kernel, shape) in changes.iter().take(most) {
        let _ = writeln!(text, " {}\n     {change}", name(kernel, *shape, 1));
    }
    if let rest @ 1.. = changes.len().saturating_sub(most) {
        let _ = writeln!(text, " and {rest} more{}", layout.hint());
    }
    format!("{text}\n{}\n", headline(comparison))
}
