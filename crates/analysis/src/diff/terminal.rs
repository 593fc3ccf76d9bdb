//! A comparison as text for a terminal.

use std::fmt::Write;

use comfy_table::{CellAlignment, Table, presets};

use super::words::{self, COLUMNS};
use super::{Comparison, Shape};
use crate::Layout;

const LEAST_NAME_WIDTH: usize = 24;

/// Without the warnings, which belong on stderr. Kernels that fail are shown whatever the layout.
pub fn terminal(comparison: &Comparison, layout: Layout) -> String {
    let name = |name: &str, shape: Option<Shape>, taken: usize| {
        let shape = words::shape(shape);
        let room = layout.width.unwrap_or(usize::MAX);
        let room = room.saturating_sub(taken + shape.len());
        words::shortened(name, room.max(LEAST_NAME_WIDTH)) + &shape
    };
    let most = layout.max_rows.unwrap_or(usize::MAX);
    let failing = comparison.kernels.iter().filter(|it| it.timing.fails);
    let (shown, rest) = comparison.first_kernels(most.max(failing.count()));

    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(COLUMNS);
    table.add_rows(shown.iter().map(|it| words::cells(&it.timing)));
    let columns = table.column_iter_mut().skip(1);
    columns.for_each(|column| column.set_cell_alignment(CellAlignment::Right));

    let mut text = comparison.circumstances().join("\n") + "\n";
    // Names stay out of the table, which would pad every row to the longest.
    let names = [("Kernel", None)].into_iter();
    let names = names.chain(shown.iter().map(|it| (&*it.name, it.shape)));
    if !shown.is_empty() {
        text += "\n";
        for (cells, (kernel, shape)) in table.lines().zip(names) {
            let _ = writeln!(text, "{cells} {}", name(kernel, shape, cells.len() + 1));
        }
        text.extend(rest.map(|rest| format!(" {rest}; --all shows them\n")));
    }

    let changes = comparison.other_changes();
    if !changes.is_empty() {
        text += "\nOther changes:\n";
    }
    for (change, kernel, shape) in changes.iter().take(most) {
        let _ = writeln!(text, " {}\n     {change}", name(kernel, *shape, 1));
    }
    if let rest @ 1.. = changes.len().saturating_sub(most) {
        let _ = writeln!(text, " and {rest} more; --all shows them");
    }
    format!("{text}\n{}\n", comparison.headline())
}
