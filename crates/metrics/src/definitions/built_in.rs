//! Our own table, for machines with no definition file and for what an installed one lacks.

use std::sync::Arc;

use super::table::Table;
use crate::Entry;
use crate::formula::Language;

/// The columns of `counters.txt`, each with the architectures that share its event numbers.
const COLUMNS: [&[&str]; 8] = [
    &["gfx906"],
    &["gfx908"],
    &["gfx90a"],
    &["gfx940", "gfx941", "gfx942"],
    &["gfx950"],
    &["gfx1030", "gfx1031", "gfx1032"],
    &["gfx1100", "gfx1101", "gfx1102", "gfx1150", "gfx1151"],
    &["gfx1200", "gfx1201"],
];

fn rows<const N: usize>(text: &str) -> impl Iterator<Item = [&str; N]> {
    text.lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| {
            let mut cells = line.split('|').map(str::trim);
            std::array::from_fn(|_| cells.next().unwrap_or_default())
        })
}

fn described(entry: Entry, unit: &str, description: &str) -> Arc<Entry> {
    Arc::new(Entry {
        unit: unit.into(),
        description: description.into(),
        ..entry
    })
}

fn derived(name: &str, formula: &str) -> Entry {
    Entry::derived(name, formula, Language::Sdk).expect("the tests parse every built-in formula")
}

/// The unit and the description of a counter or metric of the table, on whichever GPU.
pub fn built_in_meaning(name: &str) -> Option<[&'static str; 2]> {
    let counters =
        rows(include_str!("counters.txt")).map(|[name, _, _, unit, text]| [name, unit, text]);
    let metrics = rows(include_str!("metrics.txt")).map(|[name, _, unit, text]| [name, unit, text]);
    let found = counters
        .chain(metrics)
        .find(|[own, ..]| own.split(' ').next() == Some(name));
    found.map(|[_, unit, description]| [unit, description])
}

pub(super) fn table() -> Table {
    let mut columns: [Vec<Arc<Entry>>; 8] = Default::default();
    for [name, block, events, unit, description] in rows(include_str!("counters.txt")) {
        for (column, event) in columns.iter_mut().zip(events.split_whitespace()) {
            let Ok(event) = event.parse() else { continue };
            let counter = Entry::hardware(name, block, event);
            column.push(described(counter, unit, description));
            if !["SQ", "GRBM"].contains(&block) || name == "SQ_WAVES" {
                let sum = derived(&format!("{name}_sum"), &format!("reduce({name},sum)"));
                column.push(described(
                    sum,
                    unit,
                    &format!("{name}, over the whole GPU."),
                ));
            }
        }
    }
    let mut about = ("", "");
    for [name, formula, unit, description] in rows(include_str!("metrics.txt")) {
        if !description.is_empty() {
            about = (unit, description);
        }
        let (name, starts) = name.split_once(' ').unwrap_or((name, ""));
        let metric = described(derived(name, formula), about.0, about.1);
        for (column, architectures) in columns.iter_mut().zip(COLUMNS) {
            let has = |name: &str| column.iter().any(|entry| entry.name == name);
            let is_constant = |name| crate::gpu::CONSTANTS.contains(&name);
            if starts
                .split(' ')
                .any(|start| architectures[0].starts_with(start))
                && !has(name)
                && metric
                    .formula
                    .names()
                    .all(|input| has(input) || is_constant(input))
            {
                column.push(metric.clone());
            }
        }
    }
    let mut table = Table::default();
    for (architectures, entries) in COLUMNS.iter().zip(&columns) {
        for architecture in *architectures {
            for entry in entries {
                table.add(architecture, entry);
            }
        }
    }
    table
}
