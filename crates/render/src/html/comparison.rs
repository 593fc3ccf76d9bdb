//! The comparison with a base, in the words of `hsaprof diff`.

use hsaprof_analysis::diff::{Comparison, Shape};
use hsaprof_analysis::words::cut;
use serde_json::{Value, json};

use super::kernels::KernelRows;
use super::{LONGEST_LINE, NameBudget, lines};
use crate::comparison::{
    self, cells, circumstances, differences, first_kernels, headline, shape_suffix, short_names_of,
};

const MOST_MATCHED: usize = 300;
const MOST_UNMATCHED: usize = 50;
const NAME_BYTES: usize = 300_000;
const NOTE_BYTES: usize = 100_000;

pub(super) fn to_json(
    comparison: &Comparison,
    table: &KernelRows,
    limits: &mut Vec<String>,
) -> Value {
    let (matched, _) = first_kernels(comparison, MOST_MATCHED);
    let sides = [("new", &comparison.added), ("gone", &comparison.removed)];
    let unmatched: Vec<_> = sides
        .iter()
        .flat_map(|&(verdict, list)| {
            list.iter()
                .take(MOST_UNMATCHED)
                .map(move |kernel| (verdict, kernel))
        })
        .collect();
    let all = comparison.kernels.len() + comparison.added.len() + comparison.removed.len();
    if let rest @ 1.. = all - matched.len() - unmatched.len() {
        limits.push(format!(
            "The comparison leaves out {rest} rows. `hsaprof diff --all` has them all."
        ));
    }

    let names = matched
        .iter()
        .map(|kernel| &*kernel.name)
        .chain(unmatched.iter().map(|(_, kernel)| &*kernel.name));
    let short = short_names_of(comparison);
    let name_budget = NameBudget::new(names, NAME_BYTES);
    let notes: Vec<_> = matched.iter().map(differences).collect();
    let note_budget = NameBudget::new(notes.iter().map(String::as_str), NOTE_BYTES);
    let mut row = |name: &str, shape: Option<Shape>, note: &str, mut row: Value| {
        // A kernel of the table goes by its name there.
        row["kernel"] = json!(table.row_of(name));
        row["short"] = json!(name_budget.fit(&short[name], limits));
        row["name"] = json!(name_budget.fit(name, limits));
        row["shape"] = json!(shape_suffix(shape));
        row["note"] = json!(note_budget.fit(note, limits));
        row
    };
    let mut rows = Vec::new();
    for (kernel, note) in matched.iter().zip(&notes) {
        let [_, change, interval, _, _, more_runs] = cells(&kernel.timing);
        let cells = json!({
            "verdict": kernel.timing.verdict,
            "fails": kernel.timing.fails,
            "change": kernel.timing.change,
            "changeText": change,
            "interval": kernel.timing.interval,
            "intervalText": interval,
            "base": kernel.timing.base_ns,
            "new": kernel.timing.new_ns,
            "moreRuns": more_runs,
        });
        rows.push(row(&kernel.name, kernel.shape, note, cells));
    }
    for (verdict, kernel) in unmatched {
        let note = comparison::unmatched(verdict, kernel);
        rows.push(row(
            &kernel.name,
            kernel.shape,
            &note,
            json!({"verdict": verdict}),
        ));
    }
    let circumstances = circumstances(comparison).join(" ");
    json!({
        "verdict": comparison.verdict,
        "headline": headline(comparison),
        "circumstances": cut(&circumstances, LONGEST_LINE),
        "warnings": lines(comparison.warnings.clone()),
        "rows": rows,
    })
}
