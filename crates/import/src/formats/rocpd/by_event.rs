//! The tables with several rows for one event: counter values and arguments. Another thread reads
//! them in the order of their events, in step with the table of the records that they belong to.

use std::fmt::Write;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::Scope;

use hsaprof_model::{Error, Result};

use super::Tables;
use super::catalog::Keys;
use crate::rocpd_schema::ALL_ARGUMENTS;
use crate::rows::{self, Cell, Fault};

const CHUNK_ROWS: usize = 2048;
const CHUNKS_AHEAD: usize = 4;

type Chunk<T> = Vec<(Option<i64>, T)>;

pub(super) struct ByEvent<T> {
    chunks: Receiver<Result<Chunk<T>>>,
    /// The rest of the present chunk, last row first.
    rows: Chunk<T>,
}

impl<T: Send> ByEvent<T> {
    fn spawn<'scope, const N: usize>(
        scope: &'scope Scope<'scope, '_>,
        tables: &Tables<'scope>,
        base: &'static str,
        columns: [&'static str; N],
        mut convert: impl FnMut([Cell; N], &mut Chunk<T>) -> Result<(), Fault> + Send + 'scope,
    ) -> Self
    where
        T: 'scope,
    {
        let (sender, chunks) = sync_channel(CHUNKS_AHEAD);
        let (process, is_sample) = (tables.process, tables.is_sample);
        let send = move |chunk: Result<Chunk<T>>| {
            sender
                .send(chunk)
                .map_err(|_| Error::Request("no more rows are wanted".into()))
        };
        scope.spawn(move || {
            let mut chunk = Vec::new();
            let result = Tables::open(process, is_sample).and_then(|tables| {
                let clauses = format!("WHERE {} {}", process.of_guid, tables.order_by_event(base)?);
                rows::each(
                    tables.select(&tables.name(base), &clauses),
                    columns,
                    |cells| {
                        convert(cells, &mut chunk)?;
                        if chunk.len() == CHUNK_ROWS {
                            send(Ok(std::mem::replace(
                                &mut chunk,
                                Vec::with_capacity(CHUNK_ROWS),
                            )))?;
                        }
                        Ok(())
                    },
                )
            });
            let _ = send(result.map(|()| chunk));
        });
        Self {
            chunks,
            rows: Vec::new(),
        }
    }

    /// Visits the rows up to those of `event`, each with whether it is of that event. Events must
    /// be asked for in ascending order.
    #[inline]
    pub(super) fn up_to(
        &mut self,
        event: Option<i64>,
        mut visit: impl FnMut(T, bool),
    ) -> Result<()> {
        loop {
            while let Some((own, row)) = self.rows.pop_if(|(own, _)| *own <= event) {
                visit(row, own == event && own.is_some());
            }
            if !self.rows.is_empty() {
                return Ok(());
            }
            let Ok(chunk) = self.chunks.recv() else {
                return Ok(());
            };
            self.rows = chunk?;
            self.rows.reverse();
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Value {
    /// With an index into the definitions of [`Keys`].
    Of(u32, f64),
    /// Its counter is not defined.
    Stray,
    /// It samples time, and not a dispatch.
    Streamed,
}

/// rocpd stores a counter once for each instance of the hardware. Neighbours are added up here.
pub(super) fn values<'scope>(
    scope: &'scope Scope<'scope, '_>,
    tables: &Tables<'scope>,
    keys: &'scope Keys,
) -> ByEvent<Value> {
    let columns = ["id", "event_id", "pmc_id", "value", "sample_id?"];
    ByEvent::spawn(scope, tables, "pmc_event", columns, |cells, chunk| {
        let [_, event, counter, value, sample] = cells;
        let (event, value) = (event.key(), value.real()?);
        match (keys.counters.get(counter), chunk.last_mut()) {
            _ if !sample.is_null() => chunk.push((event, Value::Streamed)),
            (Some(definition), Some((last_event, Value::Of(last, sum))))
                if (*last_event, *last) == (event, definition) && !(*sum + value).is_nan() =>
            {
                *sum += value
            }
            (Some(definition), _) => chunk.push((event, Value::Of(definition, value))),
            (None, _) => chunk.push((event, Value::Stray)),
        }
        Ok(())
    })
}

/// Each as `name=value`, joined by commas.
pub(super) fn arguments<'scope>(
    scope: &'scope Scope<'scope, '_>,
    tables: &Tables<'scope>,
) -> ByEvent<String> {
    let columns = ["id", "event_id", "type", "name", "value"];
    ByEvent::spawn(
        scope,
        tables,
        "arg",
        columns,
        |cells, chunk: &mut Chunk<String>| {
            let [_, event, kind, name, value] = cells;
            let mut text = match chunk.pop_if(|(last, _)| *last == event.key()) {
                Some((_, earlier)) => earlier + ", ",
                None => String::new(),
            };
            let _ = match (&*kind.text(), &*name.text()) {
                ALL_ARGUMENTS => write!(text, "{}", value.text()),
                (_, name) => write!(text, "{name}={}", value.text()),
            };
            chunk.push((event.key(), text));
            Ok(())
        },
    )
}
