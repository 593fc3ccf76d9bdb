//! The tables and their columns. Names stand in the rows, so that most queries need no join.

use hsaprof_model::{
    Allocation, Catalog, Dispatch, Gauge, MemoryCopy, Outcome, Region, ScopeId, Span, Text,
};

use super::file::{Table, Values};
use crate::Options;

pub(super) const NAMES: [&str; 9] = [
    "dispatches",
    "counters",
    "regions",
    "copies",
    "allocations",
    "gauges",
    "pauses",
    "agents",
    "processes",
];

/// One counter of one dispatch.
pub(super) struct CounterRow {
    dispatch_id: u64,
    kernel: u32,
    scope: Option<ScopeId>,
    agent: Option<u32>,
    counter: u32,
    value: f64,
}

impl CounterRow {
    pub(super) fn all_of(dispatch: &Dispatch) -> impl Iterator<Item = Self> {
        dispatch.counters.iter().map(|counted| Self {
            dispatch_id: dispatch.id,
            kernel: dispatch.kernel,
            scope: dispatch.scope,
            agent: dispatch.agent,
            counter: counted.counter,
            value: counted.value,
        })
    }
}

/// Makes the tables of one process.
#[derive(Clone, Copy)]
pub(super) struct Tables<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) options: &'a Options,
}

impl<'a> Tables<'a> {
    pub(super) fn dispatches(self, rows: &'a [Dispatch]) -> Table<'a> {
        let Self { catalog, options } = self;
        let mut columns = self
            .start("dispatches", rows)
            .time("dispatch_id", |row| Some(row.id))
            .string("kernel", |row| options.name_of(catalog, row))
            .agent("agent", |row| row.agent)
            .span(|row| row.span)
            .flag("unfinished", |row| row.unfinished)
            .integer("queue_id", |row| Some(row.queue_id))
            .integer("stream_id", |row| row.stream_id)
            .nonzero("tid", |row| row.thread_id)
            .rising_id("correlation_id", |row| row.correlation_id)
            .string("label", |row| catalog.label(row).unwrap_or_default());
        for (axis, name) in (0..).zip(["grid_x", "grid_y", "grid_z"]) {
            columns = columns.nonzero(name, move |row| row.grid_size[axis]);
        }
        for (axis, name) in (0..).zip(["workgroup_x", "workgroup_y", "workgroup_z"]) {
            columns = columns.nonzero(name, move |row| row.workgroup_size[axis]);
        }
        columns
            .integer("lds_bytes", |row| row.lds_size)
            .integer("scratch_bytes", |row| row.scratch_size)
            .integer("sgprs", |row| catalog.kernel(row).sgprs)
            .integer("vgprs", |row| catalog.kernel(row).arch_vgprs)
            .integer("accum_vgprs", |row| catalog.kernel(row).accum_vgprs)
            .integer("graph_exec_id", |row| row.graph_id)
            .integer("graph_node_id", |row| row.graph_node)
            .table
    }

    pub(super) fn counters(self, rows: &'a [CounterRow]) -> Table<'a> {
        let Self { catalog, options } = self;
        let kernel_name = |row: &CounterRow| {
            let (kernel, scope) = (row.kernel, row.scope);
            options.name_of(
                catalog,
                &Dispatch {
                    kernel,
                    scope,
                    ..Dispatch::default()
                },
            )
        };
        self.start("counters", rows)
            .time("dispatch_id", |row| Some(row.dispatch_id))
            .string("kernel", kernel_name)
            .agent("agent", |row| row.agent)
            .string("counter", |row| {
                &catalog.counters[row.counter as usize].name
            })
            .real("value", |row| row.value)
            .table
    }

    pub(super) fn regions(self, rows: &'a [Region]) -> Table<'a> {
        let catalog = self.catalog;
        let name = |row: &'a Region| match &catalog.strings[row.name] {
            "" => &*row.message,
            function => function,
        };
        self.start("regions", rows)
            .text("category", |row| row.category)
            .string("name", name)
            .string("message", |row| &row.message)
            .string("arguments", |row| &row.arguments)
            .span(|row| Some(row.span))
            .nonzero("tid", |row| row.thread_id)
            .rising_id("correlation_id", |row| row.correlation_id)
            .rising_id("parent_correlation_id", |row| row.parent_correlation_id)
            .flag("unfinished", |row| row.unfinished)
            .integer("result", |row| Some(i64::from(row.result?).cast_unsigned()))
            .integer("stream_id", |row| row.stream_id)
            .integer("bytes", |row| row.bytes)
            .integer("graph_exec_id", |row| row.graph_id)
            .table
    }

    pub(super) fn copies(self, rows: &'a [MemoryCopy]) -> Table<'a> {
        self.start("copies", rows)
            .text("name", |row| row.name)
            .span(|row| Some(row.span))
            .integer("bytes", |row| row.bytes)
            .agent("source_agent", |row| row.source_agent)
            .agent("destination_agent", |row| row.destination_agent)
            .nonzero("source_address", |row| row.source_address)
            .nonzero("destination_address", |row| row.destination_address)
            .integer("queue_id", |row| row.queue_id)
            .integer("stream_id", |row| row.stream_id)
            .nonzero("tid", |row| row.thread_id)
            .nonzero("correlation_id", |row| row.correlation_id)
            .integer("graph_exec_id", |row| row.graph_id)
            .integer("graph_node_id", |row| row.graph_node)
            .table
    }

    pub(super) fn allocations(self, rows: &'a [Allocation]) -> Table<'a> {
        self.start("allocations", rows)
            .string("operation", |row| row.kind.name())
            .string("level", |row| row.level.name())
            .span(|row| Some(row.span))
            .integer("bytes", |row| Some(row.bytes))
            .nonzero("address", |row| row.address)
            .agent("agent", |row| row.agent)
            .nonzero("tid", |row| row.thread_id)
            .nonzero("correlation_id", |row| row.correlation_id)
            .table
    }

    pub(super) fn gauges(self, rows: &'a [Gauge]) -> Table<'a> {
        self.start("gauges", rows)
            .text("name", |row| row.name)
            .time("time_ns", |row| Some(row.time_ns))
            .real("value", |row| row.value)
            .table
    }

    pub(super) fn pauses(self, rows: &'a [Span]) -> Table<'a> {
        self.start("pauses", rows).span(|span| Some(*span)).table
    }

    pub(super) fn agents(self) -> Table<'a> {
        let numbering = self.options.agent_index;
        self.start("agents", &self.catalog.agents)
            .integer("agent", move |agent| Some(agent.number(numbering)))
            .string("type", |agent| agent.kind.name())
            .integer("node_id", |agent| Some(agent.node_id))
            .string("name", |agent| &agent.name)
            .string("product_name", |agent| &agent.product_name)
            .table
    }

    pub(super) fn processes(self, outcome: &'a Outcome) -> Table<'a> {
        self.start("processes", std::slice::from_ref(&self.catalog.process))
            .nonzero("parent_pid", |process| process.parent_pid)
            .string("command", |process| &process.command)
            .string("rocm_version", |process| &process.rocm_version)
            .span(|_| Some(outcome.lifetime).filter(|span| span.end_ns != 0))
            .flag("complete", |_| outcome.is_complete())
            .integer("lost_dispatches", |_| Some(outcome.lost()))
            .table
    }

    /// The columns that every table has.
    fn start<T>(self, name: &'static str, records: &'a [T]) -> Columns<'a, T> {
        let (process, is_simulated) = (&self.catalog.process, self.catalog.is_simulated());
        let table = Table {
            name,
            rows: records.len(),
            columns: Vec::new(),
        };
        Columns {
            table,
            tables: self,
            records,
        }
        .string("guid", |_| &process.guid)
        .integer("pid", |_| Some(process.pid))
        .flag("simulated", move |_| is_simulated)
    }
}

/// Adds columns to a table of records of type `T`.
struct Columns<'a, T> {
    table: Table<'a>,
    tables: Tables<'a>,
    records: &'a [T],
}

/// What a column's value is got with.
trait Get<'a, T: 'a, V>: Fn(&'a T) -> V + Copy + 'a {}
impl<'a, T: 'a, V, F: Fn(&'a T) -> V + Copy + 'a> Get<'a, T, V> for F {}

impl<'a, T> Columns<'a, T> {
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
        self.integer(name, move |row| {
            Some(get(row).into()).filter(|&number| number != 0)
        })
    }

    fn time(self, name: &'static str, get: impl Get<'a, T, Option<u64>>) -> Self {
        let get = move |row| get(&self.records[row]);
        self.with(name, Values::Time(Box::new(get)))
    }

    fn span(self, get: impl Get<'a, T, Option<Span>>) -> Self {
        self.time("start_ns", move |row| Some(get(row)?.start_ns))
            .time("end_ns", move |row| Some(get(row)?.end_ns))
            .integer("duration_ns", move |row| Some(get(row)?.duration_ns()))
    }

    /// NaN is stored as NULL, so that sums pass over it.
    fn real(self, name: &'static str, get: impl Get<'a, T, f64>) -> Self {
        let get = move |row| Some(get(&self.records[row])).filter(|real| !real.is_nan());
        self.with(name, Values::Real(Box::new(get)))
    }

    fn flag(self, name: &'static str, get: impl Get<'a, T, bool>) -> Self {
        let get = move |row| Some(get(&self.records[row]));
        self.with(name, Values::Flag(Box::new(get)))
    }

    /// The empty string is stored as NULL.
    fn string(self, name: &'static str, get: impl Get<'a, T, &'a str>) -> Self {
        let get = move |row| Some(get(&self.records[row])).filter(|text| !text.is_empty());
        self.with(name, Values::Text(Box::new(get)))
    }

    /// Like [`Self::nonzero`], for ids that mostly differ by little from those of the row before.
    fn rising_id(self, name: &'static str, get: impl Get<'a, T, u64>) -> Self {
        self.time(name, move |row| Some(get(row)).filter(|&id| id != 0))
    }

    fn text(self, name: &'static str, get: impl Get<'a, T, Text>) -> Self {
        let strings = &self.tables.catalog.strings;
        self.string(name, move |row| &strings[get(row)])
    }

    /// Its number under the numbering that was asked for.
    fn agent(self, name: &'static str, get: impl Get<'a, T, Option<u32>>) -> Self {
        let Tables { catalog, options } = self.tables;
        self.integer(name, move |row| {
            Some(catalog.agent(get(row))?.number(options.agent_index))
        })
    }
}
