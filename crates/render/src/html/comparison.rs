//! The comparison with a base, in the words of `hsaprof diff`.

use hsaprof_analysis::diff::{Comparison, KernelChange, Shape, Unmatched, Verdict};
use hsaprof_analysis::words::cut;
use serde_json::{Value, json};

use super::kernels::KernelRows;
use super::{LONGEST_LINE, NameBudget, lines};
use crate::comparison::{self, cells, circumstances, differences, headline, shape_suffix};

const MOST_MATCHED: usize = 300;
const MOST_UNMATCHED: usize = 50;
/// So many kernels each that fail, are new and are gone come before all others.
const LEADING_ROWS: usize = 2;
const NAME_BYTES: usize = 300_000;
const NOTE_BYTES: usize = 100_000;

struct Row<'a> {
    section: Section,
    name: &'a str,
    short_name: &'a str,
    shape: Option<Shape>,
    note: String,
    cells: Value,
}

/// In the order of the table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    Leading,
    Changed,
    Unmatched,
    Unchanged,
}

impl<'a> Row<'a> {
    fn matched((position, kernel): (usize, &'a KernelChange)) -> Self {
        let timing = &kernel.timing;
        let [_, change, interval, _, _, more_runs] = cells(timing);
        Self {
            section: match timing.verdict {
                _ if timing.fails && position < LEADING_ROWS => Section::Leading,
                Verdict::Slower | Verdict::Faster => Section::Changed,
                Verdict::Inconclusive | Verdict::Same => Section::Unchanged,
            },
            name: &kernel.name,
            short_name: &kernel.short_name,
            shape: kernel.shape,
            note: differences(kernel),
            cells: json!({
                "verdict": timing.verdict,
                "fails": timing.fails,
                "change": timing.change,
                "changeText": change,
                "interval": timing.interval,
                "intervalText": interval,
                "base": timing.base_ns,
                "new": timing.new_ns,
                "moreRuns": more_runs,
                "share": kernel.share,
            }),
        }
    }

    fn unmatched(verdict: &str, (position, kernel): (usize, &'a Unmatched)) -> Self {
        Self {
            section: if position < LEADING_ROWS {
                Section::Leading
            } else {
                Section::Unmatched
            },
            name: &kernel.name,
            short_name: &kernel.short_name,
            shape: kernel.shape,
            note: comparison::unmatched(verdict, kernel),
            cells: json!({"verdict": verdict, "share": kernel.share}),
        }
    }
}

pub(super) fn to_json(
    comparison: &Comparison,
    table: &KernelRows,
    limits: &mut Vec<String>,
) -> Value {
    let matched = comparison.kernels.iter().enumerate().take(MOST_MATCHED);
    let mut rows: Vec<_> = matched.map(Row::matched).collect();
    for (verdict, kernels) in [("new", &comparison.added), ("gone", &comparison.removed)] {
        let first = kernels.iter().enumerate().take(MOST_UNMATCHED);
        rows.extend(first.map(|kernel| Row::unmatched(verdict, kernel)));
    }
    rows.sort_by_key(|row| row.section);
    let all = comparison.kernels.len() + comparison.added.len() + comparison.removed.len();
    if let rest @ 1.. = all - rows.len() {
        limits.push(format!(
            "The comparison leaves out {rest} rows. `hsaprof diff --all` has them all."
        ));
    }

    let names = NameBudget::new(rows.iter().map(|row| row.name), NAME_BYTES);
    let notes = NameBudget::new(rows.iter().map(|row| &*row.note), NOTE_BYTES);
    let to_json = |row: Row| {
        let mut cells = row.cells;
        // A kernel of the table goes by its name there.
        cells["kernel"] = json!(table.row_of(row.name));
        cells["short"] = json!(names.fit(row.short_name, limits));
        cells["name"] = json!(names.fit(row.name, limits));
        cells["shape"] = json!(shape_suffix(row.shape));
        cells["note"] = json!(notes.fit(&row.note, limits));
        cells
    };
    let rows: Vec<_> = rows.into_iter().map(to_json).collect();
    json!({
        "verdict": comparison.verdict,
        "headline": cut(&headline(comparison), LONGEST_LINE),
        "simulated": comparison.simulated,
        "complete": comparison.complete,
        "circumstances": lines(circumstances(comparison)),
        "warnings": lines(comparison.warnings.clone()),
        "rows": rows,
    })
}
