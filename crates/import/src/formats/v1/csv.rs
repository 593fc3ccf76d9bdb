//! rocprof v1's results CSV: one row per dispatch, with its properties, counters and times.

use super::model;
use crate::csv::{Header, Table, rounded_file};
use crate::formats::tables::dispatches::warn_of_rounded_times;
use crate::reader::{Claim, Format, Probe, Readers};
use crate::source::Source;
use crate::v1::{Cell, Log, PROPERTIES, Row, Times};
use hsaprof_model::{Context, Error, Place, Result, Span};

pub(crate) const FORMAT: Format = Format {
    name: "rocprof v1 CSV",
    recognise,
    open,
};

fn is_results(header: &Header) -> bool {
    header.has("Index") && header.has("KernelName") && !header.has("Dispatch_ID")
}

fn recognise(probe: &Probe) -> Option<Claim> {
    Header::sniff(probe.head, is_results).map(|_| Claim::Alone)
}

fn open(files: &[Source], context: &Context) -> Result<Readers> {
    let path = files[0].path();
    let mut table = Table::open(path, files[0].open()?, is_results)?;
    let (index, name) = (table.require("Index")?, table.require("KernelName")?);
    table.free_text(name);
    let header = table.header();
    let [pid, tid, gpu] = ["pid", "tid", "gpu-id"].map(|name| header.find(name));
    let [submit, start, end, complete] = Times::COLUMNS.map(|name| header.find(name));
    if start.is_some() || end.is_some() {
        table.require("BeginNs")?;
        table.require("EndNs")?;
    }
    let duration = header.find("DurationNs");
    let taken = [
        Some(index),
        Some(name),
        submit,
        start,
        end,
        complete,
        duration,
    ];
    let properties = PROPERTIES.map(|name| Some((header.find(name)?, name)));
    let properties: Vec<_> = properties.into_iter().flatten().collect();
    let is_counter = |(column, title): &(usize, &String)| {
        let is_property = properties.iter().any(|property| property.0 == *column);
        !(is_property || taken.contains(&Some(*column)) || title.is_empty())
    };
    let counters = header.names().iter().enumerate().filter(is_counter);
    let mut counters: Vec<_> = counters.map(CounterColumn::new).collect();

    let mut log = Log::default();
    // The first row with rounded times, its line, and how many there are.
    let mut rounded = None::<(Error, u64, u64)>;
    table.for_each(context, |row| {
        let given = |column: Option<usize>| column.filter(|&column| row.bytes(column) != b"None");
        let span = match [start, end].map(|column| row.optional_integer(given(column))) {
            [Ok(None), Ok(None)] => None,
            [Err(error), _] | [_, Err(error)] => {
                if counters.is_empty() || rounded_file(&error).is_none() {
                    return Err(error);
                }
                rounded.get_or_insert((error, row.line(), 0)).2 += 1;
                None
            }
            _ => Some(Span::new(
                row.integer(start.unwrap_or(index))?,
                row.integer(end.unwrap_or(index))?,
            )),
        };
        let submit_ns = row.unless_rounded(given(submit))?.unwrap_or(0);
        let complete_ns = row.unless_rounded(given(complete))?.unwrap_or(0);
        log.dispatches.add(Row {
            index: row.integer(index)?,
            name: log.strings.intern(&row.text(name)),
            pid: Some(row.integer_or_zero(given(pid))?),
            tid: row.integer_or_zero(given(tid))?,
            gpu: row.integer_or_zero(given(gpu))?,
            times: span.map(|span| Times {
                submit_ns,
                span,
                complete_ns,
            }),
            generation: 0,
        })?;
        let mut set = |title: &str, cell| {
            log.dispatches
                .set(title, cell)
                .map_err(|cause| row.error(cause))
        };
        for &(column, title) in &properties {
            let value = match title {
                "sig" | "obj" => row.unless_rounded(given(Some(column)))?,
                _ => row.optional_integer(given(Some(column)))?,
            };
            set(title, value.map_or(Cell::Missing, Cell::Integer))?;
        }
        for counter in &mut counters {
            if given(Some(counter.column)).is_some_and(|column| !row.is_empty(column)) {
                let cell = counter.take(row.real(counter.column))?;
                set(&counter.title, cell)?;
            }
        }
        Ok(())
    })?;
    match rounded {
        Some((error, ..)) if !counters.iter().any(|counter| counter.has_numbers) => {
            return Err(error);
        }
        Some((_, line, count)) => warn_of_rounded_times(path, line, count, context),
        None => {}
    }
    for counter in counters
        .iter()
        .filter(|counter| counter.first_fault.is_some())
    {
        let cause = format!("column {} holds no numbers, and is left out", counter.title);
        context.warn(path, Place::Whole, cause);
    }
    model::processes(&log.finish()?, &files[0], context)
}

/// A column that is a counter, unless it turns out to be somebody's notes.
struct CounterColumn {
    column: usize,
    title: String,
    has_numbers: bool,
    first_fault: Option<Error>,
}

impl CounterColumn {
    fn new((column, title): (usize, &String)) -> Self {
        Self {
            column,
            title: title.clone(),
            has_numbers: false,
            first_fault: None,
        }
    }

    /// Fails once the column has both numbers and text.
    fn take(&mut self, value: Result<f64>) -> Result<Cell<'static>> {
        self.has_numbers |= value.is_ok();
        let cell = value.map(Cell::Real).unwrap_or_else(|fault| {
            self.first_fault.get_or_insert(fault);
            Cell::Missing
        });
        self.first_fault
            .take_if(|_| self.has_numbers)
            .map_or(Ok(cell), Err)
    }
}
