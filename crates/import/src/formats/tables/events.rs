//! The tables of calls and markers, of copies, and of allocations.

use hsaprof_model::{
    Allocation, AllocationLevel, MemoryCopy, Record, Region, RegionKind, Result, Span, Strings,
    Text,
};
use rustc_hash::FxHashMap;

use super::run::{Owner, RunTables};
use crate::csv::{Row, Table};
use crate::formats::rocprofiler_sdk;
use crate::rocpd_schema::PAUSE;

/// The columns that all of them have.
struct Common {
    owner: Owner,
    correlation: Option<usize>,
    start: usize,
    end: usize,
}

impl Common {
    fn new(table: &Table) -> Result<Self> {
        Ok(Self {
            owner: Owner::new(table.header()),
            correlation: table.header().find("Correlation_Id"),
            start: table.require("Start_Timestamp")?,
            end: table.require("End_Timestamp")?,
        })
    }

    #[inline]
    fn span(&self, row: &Row) -> Result<Span> {
        Ok(Span::new(row.integer(self.start)?, row.integer(self.end)?))
    }
}

/// Interns the fields of a column, and decodes each spelling only once.
#[derive(Default)]
pub(super) struct ColumnTexts(Vec<FxHashMap<Box<[u8]>, Text>>);

impl ColumnTexts {
    /// `part` is the number of the process that `strings` belongs to.
    #[inline]
    pub(super) fn intern(
        &mut self,
        row: &Row,
        column: usize,
        part: usize,
        strings: &mut Strings,
    ) -> Text {
        if part >= self.0.len() {
            self.0.resize_with(part + 1, FxHashMap::default);
        }
        if let Some(&text) = self.0[part].get(row.bytes(column)) {
            return text;
        }
        let text = strings.intern(&row.text(column));
        self.0[part].insert(row.bytes(column).into(), text);
        text
    }
}

pub(super) fn calls(mut table: Table, run: &mut RunTables) -> Result<()> {
    let common = Common::new(&table)?;
    let (domain, function) = (table.require("Domain")?, table.require("Function")?);
    table.free_text(function);
    let mut texts = ColumnTexts::default();
    table.for_each(&run.context.clone(), |row| {
        let (index, thread_id) = run.owner(row, &common.owner)?;
        let out = &mut run.part(index).out;
        let strings = &mut out.catalog.strings;
        let category = texts.intern(row, domain, index, strings);
        let kind = RegionKind::of_category(&strings[category]);
        if kind == RegionKind::Call && row.is_empty(function) {
            return Err(row.bad_field(function, "is empty"));
        }
        if strings[category] == *PAUSE.0 && row.text(function) == PAUSE.1 {
            return out.push(Record::Pause(common.span(row)?));
        }
        // rocprofv3 puts a marker's text where rocpd puts the function that made the marker.
        let message = (kind == RegionKind::Marker).then(|| row.text(function));
        let (name, message) = match message.filter(|text| !rocprofiler_sdk::is_roctx_function(text))
        {
            Some(message) => (Text::default(), message.into_owned()),
            None => (texts.intern(row, function, index, strings), String::new()),
        };
        out.push(Region {
            kind,
            category,
            name,
            message,
            thread_id,
            correlation_id: row.integer_or_zero(common.correlation)?,
            span: common.span(row)?,
            ..Region::default()
        })
    })
}

pub(super) fn copies(table: Table, run: &mut RunTables) -> Result<()> {
    let common = Common::new(&table)?;
    let direction = table.require("Direction")?;
    let names = [
        "Source_Agent_Id",
        "Destination_Agent_Id",
        "Stream_Id",
        "Graph_Exec_Id",
        "Graph_Node_Id",
    ];
    let [source, destination, stream, graph, node] = names.map(|name| table.header().find(name));
    table.for_each(&run.context.clone(), |row| {
        let (index, thread_id) = run.owner(row, &common.owner)?;
        let part = run.part(index);
        let (graph_id, graph_node) =
            rocprofiler_sdk::graph(row.optional_integer(graph)?, row.optional_integer(node)?);
        let copy = MemoryCopy {
            name: part.out.catalog.strings.intern(&row.text(direction)),
            source_agent: part.agent_in(row, source)?,
            destination_agent: part.agent_in(row, destination)?,
            stream_id: row.optional_integer(stream)?,
            graph_id,
            graph_node,
            thread_id,
            correlation_id: row.integer_or_zero(common.correlation)?,
            span: common.span(row)?,
            ..MemoryCopy::default()
        };
        part.out.push(copy)
    })
}

/// Reads scratch memory too, which must come first. rocpd lists that in both of its files, each
/// with other columns, and the two rows become one record.
pub(super) fn allocations(table: Table, run: &mut RunTables) -> Result<()> {
    let common = Common::new(&table)?;
    let operation = table.require("Operation")?;
    let names = [
        "Agent_Id",
        "Allocation_Size",
        "Address",
        "Alloc_Flags",
        "Queue_Id",
    ];
    let [agent, bytes, address, flags, queue] = names.map(|name| table.header().find(name));
    table.for_each(&run.context.clone(), |row| {
        let (index, thread_id) = run.owner(row, &common.owner)?;
        let part = run.part(index);
        let unknown = || row.bad_field(operation, "is no operation on memory that hsaprof knows");
        let (kind, level) =
            rocprofiler_sdk::allocation(&row.text(operation)).ok_or_else(unknown)?;
        let mut allocation = Allocation {
            kind,
            level,
            agent: part.agent_in(row, agent)?,
            address: row.integer_or_zero(address)?,
            bytes: row.integer_or_zero(bytes)?,
            queue_id: row.optional_integer(queue)?,
            thread_id,
            correlation_id: row.integer_or_zero(common.correlation)?,
            span: common.span(row)?,
            ..Allocation::default()
        };
        if let Some(flags) = flags {
            allocation.level = AllocationLevel::Scratch;
            if !row.is_empty(flags) {
                allocation.flags = Some(row.integer_or_zero(Some(flags))?);
            }
            part.scratch
                .entry(allocation.span)
                .or_default()
                .push(allocation);
            return Ok(());
        }
        let twin = part.scratch.get_mut(&allocation.span).and_then(Vec::pop);
        part.out.push(twin.map_or(allocation, |twin| Allocation {
            address: allocation.address,
            bytes: allocation.bytes,
            correlation_id: allocation.correlation_id,
            ..twin
        }))
    })
}
