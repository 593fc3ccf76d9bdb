//! The tables with several rows for one event: counter values and arguments. They are sorted by
//! event, and then read in step with the table of the records that they belong to.

use std::fmt::Write;
use std::iter::Peekable;

use hsaprof_model::{Merge, Result, Sorted, Sorter};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Tables;
use super::catalog::Keys;
use crate::rocpd_schema::ALL_ARGUMENTS;
use crate::rows::{self, Cell, Fault};

const SORT_BYTES: usize = 8 << 20;
/// How many neighbouring rows of one event are sorted as one entry.
const MOST_NEIGHBOURS: usize = 1024;
/// Enough to tell which counters a process has.
const SAMPLED_ROWS: usize = 1 << 16;

/// Lists of rows, by the id of their event.
pub(super) type ByEvent<T> = Sorted<Option<i64>, Vec<T>>;

/// The first of `columns` is the event. `convert` adds a row to its neighbours of the same event.
fn sort<T: Serialize + DeserializeOwned, const N: usize>(
    tables: &Tables,
    base: &str,
    columns: [&'static str; N],
    mut convert: impl FnMut([Cell; N], &mut Vec<T>) -> Result<(), Fault>,
) -> Result<ByEvent<T>> {
    let mut clauses = format!("WHERE {}", tables.process.of_guid);
    if tables.is_sample {
        clauses += &format!(" LIMIT {SAMPLED_ROWS}");
    }
    let mut sorter = Sorter::new(SORT_BYTES);
    let (mut event, mut neighbours) = (None, Vec::new());
    let table = tables.name(base);
    rows::each(tables.select(&table, &clauses), columns, |cells| {
        if cells[0].key() != event || neighbours.len() == MOST_NEIGHBOURS {
            sorter.push(event, &neighbours)?;
            neighbours.clear();
            event = cells[0].key();
        }
        convert(cells, &mut neighbours)
    })?;
    sorter.push(event, &neighbours)?;
    sorter.finish()
}

/// One reading of a [`ByEvent`].
pub(super) struct InStep<'a, T: DeserializeOwned>(Peekable<Merge<'a, Option<i64>, Vec<T>>>);

impl<'a, T: DeserializeOwned> InStep<'a, T> {
    pub(super) fn new(rows: &'a ByEvent<T>) -> Result<Self> {
        Ok(Self(rows.iter()?.peekable()))
    }

    /// Visits the rows of `event`. Events must be asked for in ascending order.
    #[inline]
    pub(super) fn of(&mut self, event: Option<i64>, mut visit: impl FnMut(T)) -> Result<()> {
        let is_due = |entry: &Result<_>| !matches!(entry, Ok((own, _)) if *own > event);
        while let Some(entry) = self.0.next_if(is_due) {
            let (own, rows) = entry?;
            if own == event && own.is_some() {
                rows.into_iter().for_each(&mut visit);
            }
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Value {
    /// An index into the definitions of [`Keys`].
    pub(super) definition: u32,
    pub(super) value: f64,
}

pub(super) struct Values {
    pub(super) by_event: ByEvent<Value>,
    /// Those in `by_event`, and those whose counter is not defined.
    pub(super) count: u64,
    /// Those that sample time, and not a dispatch.
    pub(super) streamed: u64,
}

/// rocpd stores a counter once for each instance of the hardware. Neighbours are added up here.
pub(super) fn values(tables: &Tables, keys: &Keys) -> Result<Values> {
    let columns = ["event_id", "pmc_id", "value", "sample_id?"];
    let (mut count, mut streamed) = (0, 0);
    let add = |[_, counter, value, sample]: [Cell; 4], values: &mut Vec<Value>| {
        let value = value.real()?;
        match (keys.counters.get(counter), values.last_mut()) {
            _ if !sample.is_null() => streamed += 1,
            (Some(definition), Some(last))
                if last.definition == definition && !(last.value + value).is_nan() =>
            {
                last.value += value
            }
            (definition, _) => {
                count += 1;
                values.extend(definition.map(|definition| Value { definition, value }));
            }
        }
        Ok(())
    };
    Ok(Values {
        by_event: sort(tables, "pmc_event", columns, add)?,
        count,
        streamed,
    })
}

/// Each as `name=value`, joined by commas.
pub(super) fn arguments(tables: &Tables) -> Result<ByEvent<String>> {
    let add = |[_, kind, name, value]: [Cell; 4], texts: &mut Vec<String>| {
        let mut text = texts.pop().map_or(String::new(), |earlier| earlier + ", ");
        let _ = match (&*kind.text(), &*name.text()) {
            ALL_ARGUMENTS => write!(text, "{}", value.text()),
            (_, name) => write!(text, "{name}={}", value.text()),
        };
        texts.push(text);
        Ok(())
    };
    sort(tables, "arg", ["event_id", "type", "name", "value"], add)
}
