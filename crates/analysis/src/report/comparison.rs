//! The comparison with a base, in the words of `hsaprof diff`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::kernels::Table;
use super::{LONGEST_LINE, NameBudget, lines};
use crate::diff::{Comparison, Shape, words};
use crate::short_names::{cut, short_names};

const MOST_MATCHED: usize = 300;
const MOST_UNMATCHED: usize = 50;
const NAME_BYTES: usize = 300_000;
const NOTE_BYTES: usize = 100_000;

pub(super) fn to_json(comparison: &Comparison, table: &Table, limits: &mut Vec<String>) -> Value {
    let (matched, _) = comparison.first_kernels(MOST_MATCHED);
    let sides = [("new", &comparison.added), ("gone", &comparison.removed)];
    let unmatched = Vec::from_iter(sides.iter().flat_map(|&(verdict, list)| {
        (list.iter().take(MOST_UNMATCHED)).map(move |it| (verdict, it))
    }));
    let all = comparison.kernels.len() + comparison.added.len() + comparison.removed.len();
    if let rest @ 1.. = all - matched.len() - unmatched.len() {
        limits.push(format!(
            "The comparison leaves out {rest} rows. `hsaprof diff --all` has them all."
        ));
    }

    let names = (matched.iter().map(|it| &*it.name)).chain(unmatched.iter().map(|it| &*it.1.name));
    let distinct = Vec::from_iter(BTreeSet::from_iter(names.clone()));
    let short = BTreeMap::from_iter(distinct.iter().copied().zip(short_names(&distinct)));
    let name_budget = NameBudget::new(names, NAME_BYTES);
    let notes = Vec::from_iter(matched.iter().map(words::differences));
    let note_budget = NameBudget::new(notes.iter().map(String::as_str), NOTE_BYTES);
    let mut row = |name: &str, shape: Option<Shape>, note: &str, mut row: Value| {
        // A kernel of the table goes by its name there.
        row["kernel"] = json!(table.row_of(name));
        row["short"] = json!(name_budget.fit(&short[name], limits));
        row["name"] = json!(name_budget.fit(name, limits));
        row["shape"] = json!(words::shape(shape));
        row["note"] = json!(note_budget.fit(note, limits));
        row
    };
    let mut rows = Vec::new();
    for (it, note) in matched.iter().zip(&notes) {
        let [_, change, interval, _, _, more_runs] = words::cells(&it.timing);
        let cells = json!({
            "verdict": it.timing.verdict,
            "fails": it.timing.fails,
            "change": it.timing.change,
            "changeText": change,
            "interval": it.timing.interval,
            "intervalText": interval,
            "base": it.timing.base_ns,
            "new": it.timing.new_ns,
            "moreRuns": more_runs,
        });
        rows.push(row(&it.name, it.shape, note, cells));
    }
    for (verdict, it) in unmatched {
        let note = words::unmatched(verdict, it);
        rows.push(row(&it.name, it.shape, &note, json!({"verdict": verdict})));
    }
    let circumstances = comparison.circumstances().join(" ");
    json!({
        "verdict": comparison.verdict,
        "headline": comparison.headline(),
        "circumstances": cut(&circumstances, LONGEST_LINE),
        "warnings": lines(comparison.warnings.clone()),
        "rows": rows,
    })
}
