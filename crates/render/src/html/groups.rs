//! The time of kernels by category, range, stream, and the code that launched them.

use hsaprof_analysis::{Group, GroupBy, NestedRange, Stats};
use serde_json::{Value, json};

use super::NameBudget;
use crate::terminal::{group_hint, group_titles};

/// The groups that the page needs. It has those by shape in its table of kernels.
pub const GROUPINGS: [GroupBy; 6] = [
    GroupBy::Category,
    GroupBy::Range,
    GroupBy::Stream,
    GroupBy::Operator,
    GroupBy::Line,
    GroupBy::Function,
];
const MOST_GROUPS: usize = 1000;
const NAME_BYTES: usize = 100_000;

/// A name, the calls, their time, and how deep it lies among nested ranges.
type Row<'a> = (&'a str, u64, u64, usize);

pub(super) fn to_json(stats: &Stats, limits: &mut Vec<String>) -> Value {
    let mut groupings = json!({});
    for (&by, groups) in &stats.groups {
        let (title, without) = group_titles(by);
        let rows = groups.iter().map(
            |Group {
                 short_name,
                 calls,
                 total_ns,
                 ..
             }| {
                (
                    short_name.as_deref().unwrap_or(without),
                    *calls,
                    *total_ns,
                    0,
                )
            },
        );
        let key = format!("{by:?}").to_lowercase();
        let rows = first_rows(rows.collect(), &key, limits);
        groupings[key] = json!({"title": title, "hint": group_hint(groups, by), "rows": rows});
    }
    if stats.nested_ranges.iter().any(|range| range.depth > 0) {
        let rows = stats.nested_ranges.iter().map(
            |NestedRange {
                 name,
                 calls,
                 total_ns,
                 depth,
                 ..
             }| { (name.as_str(), *calls, *total_ns, *depth) },
        );
        let rows = first_rows(rows.collect(), "range", limits);
        groupings["nesting"] =
            json!({"title": "Range, with those in it", "hint": null, "rows": rows});
    }
    groupings
}

fn first_rows(mut rows: Vec<Row>, key: &str, limits: &mut Vec<String>) -> Vec<Value> {
    if rows.len() > MOST_GROUPS {
        limits.push(format!(
            "The groups by {key} have {MOST_GROUPS} of {} rows. `hsaprof stats --by {key} --all` lists them all.",
            rows.len()
        ));
        rows.truncate(MOST_GROUPS);
    }
    let budget = NameBudget::new(rows.iter().map(|&(name, ..)| name), NAME_BYTES);
    let to_json = |(name, calls, total_ns, depth): Row| {
        json!([budget.fit(name, limits), calls, total_ns, depth])
    };
    rows.into_iter().map(to_json).collect()
}
