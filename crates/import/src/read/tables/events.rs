//! The tables of calls and markers, of copies, and of allocations.

use rustc_hash::FxHashMap;

use super::run::{Owner, Run};
use crate::csv::{Row, Table};
use crate::read::words;
use crate::{Allocation, AllocationLevel, Context, MemoryCopy, Region, Result, Span, Text};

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

    fn span(&self, row: &Row) -> Result<Span> {
        Ok(Span::new(row.integer(self.start)?, row.integer(self.end)?))
    }
}

pub(super) fn calls(mut table: Table, run: &mut Run, context: &Context) -> Result<()> {
    let common = Common::new(&table)?;
    let (domain, function) = (table.require("Domain")?, table.require("Function")?);
    table.free_text(function);
    table.for_each(context, |row| {
        let (part, thread_id) = run.owner(row, &common.owner)?;
        let part = run.part(part);
        if row.is_empty(function) && !row.text(domain).starts_with("MARKER_") {
            return Err(row.bad_field(function, "is empty"));
        }
        let (domain, function) = (row.text(domain), row.text(function));
        // rocprofv3 puts a marker's text where rocpd puts the function that made the marker.
        let is_message = domain.starts_with("MARKER_") && !words::is_roctx_function(&function);
        let name = part.strings.intern(&function);
        let region = Region {
            category: part.strings.intern(&domain),
            name,
            message: if is_message { name } else { Text::default() },
            thread_id,
            correlation_id: row.integer_or_zero(common.correlation)?,
            span: common.span(row)?,
            ..Region::default()
        };
        part.regions.push(region);
        Ok(())
    })
}

pub(super) fn copies(table: Table, run: &mut Run, context: &Context) -> Result<()> {
    let common = Common::new(&table)?;
    let direction = table.require("Direction")?;
    let [source, destination, stream] =
        ["Source_Agent_Id", "Destination_Agent_Id", "Stream_Id"].map(|it| table.header().find(it));
    table.for_each(context, |row| {
        let (part, thread_id) = run.owner(row, &common.owner)?;
        let part = run.part(part);
        let copy = MemoryCopy {
            name: part.strings.intern(&row.text(direction)),
            source_agent: part.agent_in(row, source)?,
            destination_agent: part.agent_in(row, destination)?,
            stream_id: row.optional_integer(stream)?,
            thread_id,
            correlation_id: row.integer_or_zero(common.correlation)?,
            span: common.span(row)?,
            ..MemoryCopy::default()
        };
        part.copies.push(copy);
        Ok(())
    })
}

/// Reads scratch memory too. rocpd lists that in both of its files, each with other columns, and
/// the two rows become one record.
pub(super) fn allocations(table: Table, run: &mut Run, context: &Context) -> Result<()> {
    let common = Common::new(&table)?;
    let operation = table.require("Operation")?;
    let [agent, bytes, address, flags, queue] = [
        "Agent_Id",
        "Allocation_Size",
        "Address",
        "Alloc_Flags",
        "Queue_Id",
    ]
    .map(|it| table.header().find(it));
    let mut listed = FxHashMap::<usize, FxHashMap<Span, usize>>::default();
    table.for_each(context, |row| {
        let (index, thread_id) = run.owner(row, &common.owner)?;
        let part = run.part(index);
        let unknown = || row.bad_field(operation, "is no operation on memory that hsaprof knows");
        let (kind, level) = words::allocation(&row.text(operation)).ok_or_else(unknown)?;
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
            let spans = || part.allocations.iter().map(|it| it.span).zip(0..).collect();
            if let Some(at) = listed
                .entry(index)
                .or_insert_with(spans)
                .remove(&allocation.span)
            {
                let twin = &mut part.allocations[at];
                (allocation.address, allocation.bytes) = (twin.address, twin.bytes);
                allocation.correlation_id = twin.correlation_id;
                *twin = allocation;
                return Ok(());
            }
        }
        part.allocations.push(allocation);
        Ok(())
    })
}
