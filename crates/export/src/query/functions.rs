//! The aggregates that SQLite lacks. Like its own, they pass over NULL.

use hsaprof_model::Sorter;
use rusqlite::functions::{Aggregate, Context, FunctionFlags};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, Result};

/// For each use of `median` or `percentile` in the query.
const SORT_BYTES: usize = 4 << 20;

pub(super) fn add_to(connection: &Connection) -> Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    connection.create_aggregate_function("median", 1, flags, Percentile)?;
    connection.create_aggregate_function("percentile", 2, flags, Percentile)?;
    connection.create_aggregate_function("stddev", 1, flags, StandardDeviation)
}

fn refused(cause: impl ToString) -> Error {
    Error::UserFunctionError(cause.to_string().into())
}

fn number(call: &Context, position: usize) -> Result<Option<f64>> {
    match call.get_raw(position) {
        ValueRef::Null => Ok(None),
        ValueRef::Integer(number) => Ok(Some(number as f64)),
        ValueRef::Real(real) => Ok(Some(real)),
        _ => Err(refused(
            "median, percentile and stddev take numbers, not text",
        )),
    }
}

/// Exact, and interpolated between the two nearest values, as in SQLite's own extension and NumPy.
struct Percentile;

struct Values {
    percent: f64,
    count: u64,
    sorter: Sorter<i64, ()>,
}

/// Turns the bits of an `f64` into an integer that sorts as the `f64` does, and back.
fn sortable(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

fn percent(call: &Context) -> Result<f64> {
    let percent = if call.len() > 1 {
        number(call, 1)?
    } else {
        Some(50.0)
    };
    let percent = percent.filter(|percent| (0.0..=100.0).contains(percent));
    percent.ok_or_else(|| refused("the second argument of percentile must be from 0 to 100"))
}

impl Aggregate<Values, Option<f64>> for Percentile {
    fn init(&self, call: &mut Context) -> Result<Values> {
        Ok(Values {
            percent: percent(call)?,
            count: 0,
            sorter: Sorter::new(SORT_BYTES),
        })
    }

    fn step(&self, call: &mut Context, values: &mut Values) -> Result<()> {
        if percent(call)? != values.percent {
            return Err(refused(
                "the second argument of percentile must be the same in every row",
            ));
        }
        let Some(value) = number(call, 0)? else {
            return Ok(());
        };
        values.count += 1;
        values
            .sorter
            .push(sortable(value.to_bits() as i64), &())
            .map_err(refused)
    }

    fn finalize(&self, _: &mut Context, values: Option<Values>) -> Result<Option<f64>> {
        let Some(values) = values.filter(|values| values.count > 0) else {
            return Ok(None);
        };
        let position = values.percent * (values.count - 1) as f64 / 100.0;
        let sorted = values.sorter.finish().map_err(refused)?;
        let (mut below, mut above) = (0.0, 0.0);
        let entries = sorted.iter().map_err(refused)?;
        for entry in entries.take(position.ceil() as usize + 1) {
            let (key, ()) = entry.map_err(refused)?;
            (below, above) = (above, f64::from_bits(sortable(key) as u64));
        }
        let share = position.fract();
        Ok(Some(if share == 0.0 {
            above
        } else {
            below + (above - below) * share
        }))
    }
}

/// Of a sample, by Welford's method, which keeps the digits of large numbers that are close.
struct StandardDeviation;

#[derive(Default)]
struct Moments {
    count: f64,
    mean: f64,
    squared_distances: f64,
}

impl Aggregate<Moments, Option<f64>> for StandardDeviation {
    fn init(&self, _: &mut Context) -> Result<Moments> {
        Ok(Moments::default())
    }

    fn step(&self, call: &mut Context, moments: &mut Moments) -> Result<()> {
        if let Some(value) = number(call, 0)? {
            let distance = value - moments.mean;
            moments.count += 1.0;
            moments.mean += distance / moments.count;
            moments.squared_distances += distance * (value - moments.mean);
        }
        Ok(())
    }

    fn finalize(&self, _: &mut Context, moments: Option<Moments>) -> Result<Option<f64>> {
        let moments = moments.filter(|moments| moments.count > 1.0);
        Ok(moments.map(|moments| (moments.squared_distances / (moments.count - 1.0)).sqrt()))
    }
}
