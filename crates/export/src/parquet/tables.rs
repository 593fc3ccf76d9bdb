//! The tables and their columns. Names stand in the rows, so that most queries need no join.

use super::file::{Table, Values};
use crate::Options;
use hsaprof_trace::{CounterValue, Dispatch, Process, Span, Text};

/// Adds columns to a table of records of type `T`.
struct Columns<'a, T> {
    table: Table<'a>,
    process: &'a Process,
    records: &'a [T],
}

/// What a column's value is got with.
trait Get<'a, T: 'a, V>: Fn(&'a T) -> V + Copy + Send + Sync + 'a {}
impl<'a, T: 'a, V, F: Fn(&'a T) -> V + Copy + Send + Sync + 'a> Get<'a, T, V> for F {}

impl<'a, T: Sync> Columns<'a, T> {
    /// Starts with the columns that every table has.
    fn new(name: &'static str, process: &'a Process, records: &'a [T]) -> Self {
        let (rows, columns) = (records.len(), Vec::new());
        let table = Table {
            name,
            rows,
            columns,
        };
        let is_simulated = process.is_simulated();
        Self {
            table,
            process,
            records,
        }
        .string("guid", move |_| &process.guid)
        .integer("pid", move |_| Some(process.pid))
        .flag("simulated", move |_| is_simulated)
    }

    fn with(mut self, name: &'static str, values: Values<'a>) -> Self {
        self.table.columns.push((name, values));
        self
    }

    fn integer<N: Into<u64>>(self, name: &'static str, get: impl Get<'a, T, Option<N>>) -> Self {
        let get = move |row| get(&self.records[row]).map(Into::into);
        self.with(name, Values::Integer(Box::new(get)))
    }

    /// For a number whose 0 means that the input lacks it.
    fn nonzero<N: Into<u64>>(self, name: &'static str, get: impl Get<'a, T, N>) -> Self {
        self.integer(name, move |it| Some(get(it).into()).filter(|&it| it != 0))
    }

    fn time(self, name: &'static str, get: impl Get<'a, T, Option<u64>>) -> Self {
        let get = move |row| get(&self.records[row]);
        self.with(name, Values::Time(Box::new(get)))
    }

    fn span(self, get: impl Get<'a, T, Option<Span>>) -> Self {
        self.time("start_ns", move |it| Some(get(it)?.start_ns))
            .time("end_ns", move |it| Some(get(it)?.end_ns))
            .integer("duration_ns", move |it| Some(get(it)?.duration_ns()))
    }

    /// NaN is stored as NULL, so that sums pass over it.
    fn real(self, name: &'static str, get: impl Get<'a, T, f64>) -> Self {
        let get = move |row| Some(get(&self.records[row])).filter(|it| !it.is_nan());
        self.with(name, Values::Real(Box::new(get)))
    }

    fn flag(self, name: &'static str, get: impl Get<'a, T, bool>) -> Self {
        let get = move |row| Some(get(&self.records[row]));
        self.with(name, Values::Flag(Box::new(get)))
    }

    /// The empty string is stored as NULL.
    fn string(self, name: &'static str, get: impl Get<'a, T, &'a str>) -> Self {
        let get = move |row| Some(get(&self.records[row])).filter(|it| !it.is_empty());
        self.with(name, Values::Text(Box::new(get)))
    }

    fn text(self, name: &'static str, get: impl Get<'a, T, Text>) -> Self {
        let strings = &self.process.strings;
        self.string(name, move |it| &strings[get(it)])
    }

    /// Its number under the numbering that was asked for.
    fn agent(
        self,
        name: &'static str,
        options: &'a Options,
        get: impl Get<'a, T, Option<u32>>,
    ) -> Self {
        let process = self.process;
        self.integer(name, move |it| {
            Some(process.agent(get(it))?.number(options.agent_index))
        })
    }

    /// What `dispatches` and `counters` both say about a dispatch.
    fn dispatch(self, options: &'a Options, get: impl Get<'a, T, &'a Dispatch>) -> Self {
        let process = self.process;
        self.time("dispatch_id", move |it| Some(get(it).id))
            .text("kernel", move |it| options.name_of(process, get(it)))
            .agent("agent", options, move |it| get(it).agent)
    }
}

pub(super) fn of<'a>(process: &'a Process, options: &'a Options) -> Vec<Table<'a>> {
    let owner = |value: &CounterValue| &process.dispatches[value.dispatch as usize];
    vec![
        dispatches(process, options),
        Columns::new("counters", process, &process.counter_values)
            .dispatch(options, owner)
            .string("counter", |it| &process.counters[it.counter as usize].name)
            .real("value", |it| it.value)
            .table,
        Columns::new("regions", process, &process.regions)
            .text("category", |it| it.category)
            .text("name", |it| it.name)
            .text("message", |it| it.message)
            .text("arguments", |it| it.arguments)
            .span(|it| Some(it.span))
            .nonzero("tid", |it| it.thread_id)
            .nonzero("correlation_id", |it| it.correlation_id)
            .nonzero("parent_correlation_id", |it| it.parent_correlation_id)
            .table,
        Columns::new("copies", process, &process.copies)
            .text("name", |it| it.name)
            .span(|it| Some(it.span))
            .integer("bytes", |it| it.bytes)
            .agent("source_agent", options, |it| it.source_agent)
            .agent("destination_agent", options, |it| it.destination_agent)
            .nonzero("source_address", |it| it.source_address)
            .nonzero("destination_address", |it| it.destination_address)
            .integer("queue_id", |it| it.queue_id)
            .integer("stream_id", |it| it.stream_id)
            .nonzero("tid", |it| it.thread_id)
            .nonzero("correlation_id", |it| it.correlation_id)
            .table,
        Columns::new("allocations", process, &process.allocations)
            .string("operation", |it| it.kind.name())
            .string("level", |it| it.level.name())
            .span(|it| Some(it.span))
            .integer("bytes", |it| Some(it.bytes))
            .nonzero("address", |it| it.address)
            .agent("agent", options, |it| it.agent)
            .nonzero("tid", |it| it.thread_id)
            .nonzero("correlation_id", |it| it.correlation_id)
            .table,
        Columns::new("gauges", process, &process.gauges)
            .text("name", |it| it.name)
            .time("time_ns", |it| Some(it.time_ns))
            .real("value", |it| it.value)
            .table,
        Columns::new("agents", process, &process.agents)
            .integer("agent", |it| Some(it.number(options.agent_index)))
            .string("type", |it| it.kind.name())
            .integer("node_id", |it| Some(it.node_id))
            .string("name", |it| &it.name)
            .string("product_name", |it| &it.product_name)
            .table,
        Columns::new("processes", process, std::slice::from_ref(process))
            .nonzero("parent_pid", |it| it.parent_pid)
            .string("command", |it| &it.command)
            .string("rocm_version", |it| &it.rocm_version)
            .span(|it| Some(it.lifetime).filter(|it| it.end_ns != 0))
            .table,
    ]
}

fn dispatches<'a>(process: &'a Process, options: &'a Options) -> Table<'a> {
    let mut columns = Columns::new("dispatches", process, &process.dispatches)
        .dispatch(options, |it| it)
        .span(|it| it.span)
        .flag("unfinished", |it| it.unfinished)
        .integer("queue_id", |it| Some(it.queue_id))
        .integer("stream_id", |it| it.stream_id)
        .nonzero("tid", |it| it.thread_id)
        .nonzero("correlation_id", |it| it.correlation_id)
        .text("label", |it| it.label);
    for (axis, name) in ["grid_x", "grid_y", "grid_z"].into_iter().enumerate() {
        columns = columns.nonzero(name, move |it| it.grid_size[axis]);
    }
    for (axis, name) in ["workgroup_x", "workgroup_y", "workgroup_z"]
        .into_iter()
        .enumerate()
    {
        columns = columns.nonzero(name, move |it| it.workgroup_size[axis]);
    }
    columns
        .integer("lds_bytes", |it| it.lds_size)
        .integer("scratch_bytes", |it| it.scratch_size)
        .integer("sgprs", |it| process.kernel(it).sgprs)
        .integer("vgprs", |it| process.kernel(it).arch_vgprs)
        .integer("accum_vgprs", |it| process.kernel(it).accum_vgprs)
        .table
}
