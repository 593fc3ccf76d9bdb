//! Tables of dispatches: without counters, with a row per counter, or with a column per counter.
//! rocprofv2, rocprofv3, rocpd and rocprof-compute differ only in what they call the columns.

use std::cell::Cell;
use std::num::NonZeroU64;
use std::path::Path;

use hsaprof_model::{Context, CounterValue, Dispatch, Error, Kernel, Place, Result, Span};
use rustc_hash::FxHashMap;

use super::events::ColumnTexts;
use super::run::{Owner, Part, RunTables};
use crate::csv::{Header, Row, Table};
use crate::formats::rocprofiler_sdk;

/// Beyond this an `f64` skips integers.
const LONGEST_EXACT: u64 = 1 << 53;

/// Columns that are neither read nor counters.
const PASSED_OVER: [&str; 4] = ["XCC_Index", "fbar", "DurationNs", "Duration"];

struct Columns {
    owner: Owner,
    name: usize,
    /// Start and end.
    times: Option<[usize; 2]>,
    id: Option<usize>,
    agent: Option<usize>,
    queue: Option<usize>,
    queue_index: Option<usize>,
    stream: Option<usize>,
    graph: Option<usize>,
    graph_node: Option<usize>,
    correlation: Option<usize>,
    signal: Option<usize>,
    submitted: Option<usize>,
    completed: Option<usize>,
    grid: [Option<usize>; 3],
    workgroup: [Option<usize>; 3],
    lds: Option<usize>,
    scratch: Option<usize>,
    kernel_id: Option<usize>,
    kernel_object: Option<usize>,
    sgprs: Option<usize>,
    arch_vgprs: Option<usize>,
    accum_vgprs: Option<usize>,
    wave_size: Option<usize>,
    /// All of the above but the times.
    describing: Vec<usize>,
    /// A table of counters is of use without its times, so there rounded ones only warn.
    can_do_without_times: bool,
    /// How many rows have them, and the line of the first.
    rounded: Cell<Option<(u64, u64)>>,
    names: ColumnTexts,
}

impl Columns {
    fn new(table: &mut Table, can_do_without_times: bool) -> Result<Self> {
        let name = table.require("Kernel_Name")?;
        table.free_text(name);
        let header = table.header();
        let times = if header.has("Start_Timestamp") || !can_do_without_times {
            Some([
                table.require("Start_Timestamp")?,
                table.require("End_Timestamp")?,
            ])
        } else {
            None
        };
        let owner = Owner::new(header);
        let mut describing = vec![name];
        describing.extend([owner.guid, owner.pid, owner.thread].into_iter().flatten());
        let mut find = |names: &[&str]| {
            header
                .find_any(names)
                .inspect(|&column| describing.push(column))
        };
        let mut axes = |name: &str| {
            let [x, y, z] = ["X", "Y", "Z"].map(|axis| format!("{name}_{axis}"));
            [find(&[&x, name]), find(&[&y]), find(&[&z])]
        };
        Ok(Self {
            grid: axes("Grid_Size"),
            workgroup: axes("Workgroup_Size"),
            id: find(&["Dispatch_Id"]),
            agent: find(&["Agent_Id", "GPU_ID"]),
            queue: find(&["Queue_Id"]),
            queue_index: find(&["Queue_Index"]),
            stream: find(&["Stream_Id"]),
            graph: find(&["Graph_Exec_Id"]),
            graph_node: find(&["Graph_Node_Id"]),
            correlation: find(&["Correlation_Id"]),
            signal: find(&["sig"]),
            submitted: find(&["DispatchNs"]),
            completed: find(&["CompleteNs"]),
            lds: find(&["LDS_Block_Size", "Group_Segment_Size", "LDS_Per_Workgroup"]),
            scratch: find(&[
                "Scratch_Size",
                "Private_Segment_Size",
                "Scratch_Per_Workitem",
            ]),
            kernel_id: find(&["Kernel_Id"]),
            kernel_object: find(&["obj"]),
            sgprs: find(&["SGPR_Count", "SGPR"]),
            arch_vgprs: find(&["VGPR_Count", "Arch_VGPR", "VGPR"]),
            accum_vgprs: find(&["Accum_VGPR_Count", "Accum_VGPR"]),
            wave_size: find(&["Wave_Size"]),
            owner,
            name,
            times,
            describing,
            can_do_without_times,
            rounded: Cell::new(None),
            names: ColumnTexts::default(),
        })
    }

    /// The number of the row's process, and its dispatch.
    fn read(&mut self, row: &Row, run: &mut RunTables) -> Result<(usize, Dispatch)> {
        let (index, thread_id) = run.owner(row, &self.owner)?;
        let part = run.part(index);
        part.dispatches += 1;
        let kernel = Kernel {
            id: row.integer_or_zero(self.kernel_id)?,
            name: self
                .names
                .intern(row, self.name, index, &mut part.out.catalog.strings),
            kernel_object: row.unless_rounded(self.kernel_object)?.unwrap_or(0),
            sgprs: row.optional_u32(self.sgprs)?,
            arch_vgprs: row.optional_u32(self.arch_vgprs)?,
            accum_vgprs: row.optional_u32(self.accum_vgprs)?,
            wave_size: row.integer_or_zero(self.wave_size)?,
            ..Kernel::default()
        };
        let ([x, y, z], [width, height, depth]) = (self.grid, self.workgroup);
        let (graph_id, graph_node) = rocprofiler_sdk::graph(
            row.optional_integer(self.graph)?,
            row.optional_integer(self.graph_node)?,
        );
        let dispatch = Dispatch {
            id: row.integer_or_zero(self.id)?,
            kernel: part.out.catalog.add_kernel(kernel),
            agent: part.agent_in(row, self.agent)?,
            queue_id: row.integer_or_zero(self.queue)?,
            stream_id: row.optional_integer(self.stream)?,
            graph_id,
            graph_node,
            thread_id,
            correlation_id: row.integer_or_zero(self.correlation)?,
            span: self.span(row)?,
            submit_ns: self.time(row, self.submitted)?.unwrap_or(0),
            complete_ns: self.time(row, self.completed)?.unwrap_or(0),
            queue_index: row.integer_or_zero(self.queue_index)?,
            signal: row.unless_rounded(self.signal)?.unwrap_or(0),
            grid_size: [
                row.integer_or_zero(x)?,
                row.optional_integer(y)?.unwrap_or(1),
                row.optional_integer(z)?.unwrap_or(1),
            ],
            workgroup_size: [
                row.integer_or_zero(width)?,
                row.optional_u32(height)?.unwrap_or(1),
                row.optional_u32(depth)?.unwrap_or(1),
            ],
            lds_size: row.optional_u32(self.lds)?,
            scratch_size: row.optional_u32(self.scratch)?,
            ..Dispatch::default()
        };
        if let Some(kernels) = &mut run.kernels_of_dispatches {
            kernels.insert((index, dispatch.id), dispatch.kernel);
        }
        Ok((index, dispatch))
    }

    fn span(&self, row: &Row) -> Result<Option<Span>> {
        let Some([start, end]) = self.times else {
            return Ok(None);
        };
        Ok(
            match (self.time(row, Some(start))?, self.time(row, Some(end))?) {
                (Some(0), Some(0)) => None,
                (Some(start), Some(end)) => Some(Span::new(start, end)),
                _ if row.is_empty(start) && row.is_empty(end) => None,
                _ if row.is_rounded(start) || row.is_rounded(end) => {
                    let (count, line) = self.rounded.get().unwrap_or((0, row.line()));
                    self.rounded.set(Some((count + 1, line)));
                    None
                }
                _ => return Err(row.error("only one of the two timestamps is there")),
            },
        )
    }

    fn time(&self, row: &Row, column: Option<usize>) -> Result<Option<u64>> {
        match (row.optional_integer(column), column) {
            (Err(_), Some(column)) if self.can_do_without_times && row.is_rounded(column) => {
                Ok(None)
            }
            (Err(error), Some(column)) if self.can_do_without_times => match row.real(column) {
                // rocprof-compute averages the times of its passes.
                Ok(time) if (0.0..u64::MAX as f64).contains(&time) => Ok(Some(time as u64)),
                _ => Err(error),
            },
            (time, _) => time,
        }
    }

    fn report(&self, path: &Path, context: &Context) {
        if let Some((count, line)) = self.rounded.get() {
            warn_of_rounded_times(path, line, count, context);
        }
    }

    /// The columns that hold a counter each. rocprof-compute repeats the others once per pass,
    /// with a number after the name.
    fn counters(&self, header: &Header) -> Vec<(usize, String)> {
        let passed_over = PASSED_OVER.iter().filter_map(|name| header.find(name));
        let known = self.describing.iter().chain(self.times.iter().flatten());
        let known: Vec<_> = known.copied().chain(passed_over).collect();
        let is_known = |name: &str| {
            header
                .find(name)
                .is_some_and(|column| known.contains(&column))
        };
        let is_repeat = |name: &str| {
            let parts = name.rsplit_once('_');
            parts.is_some_and(|(stem, pass)| pass.parse::<u32>().is_ok() && is_known(stem))
        };
        let is_counter = |name: &str| !(name.is_empty() || is_known(name) || is_repeat(name));
        let names = header.names().iter().cloned().enumerate();
        names.filter(|(_, name)| is_counter(name)).collect()
    }
}

pub(crate) fn warn_of_rounded_times(path: &Path, line: u64, count: u64, context: &Context) {
    let cause = format!(
        "timestamps were rounded to the form 1.07E+15, probably by a spreadsheet; {count} \
         dispatches keep their counters and have no times"
    );
    context.warn(path, Place::Line(line), cause);
}

/// A kernel trace. A row completes the dispatch that the run's counters have made, if there is one.
pub(crate) fn read_kernels(mut table: Table, run: &mut RunTables) -> Result<()> {
    let (mut columns, path) = (Columns::new(&mut table, false)?, table.path());
    let kind = table.header().find("Kind");
    table.for_each(&run.context.clone(), |row| {
        let is_other = |&kind: &usize| {
            !row.bytes(kind)
                .trim_ascii()
                .eq_ignore_ascii_case(b"KERNEL_DISPATCH")
        };
        if let Some(kind) = kind.filter(is_other) {
            return Err(row.bad_field(kind, "is not KERNEL_DISPATCH"));
        }
        let (index, mut dispatch) = columns.read(row, run)?;
        if columns.id.is_none() {
            dispatch.id = run.part(index).dispatches;
        }
        if run.counted.has_any {
            run.counted.add(index, true, dispatch)
        } else {
            run.part(index).out.push(dispatch)
        }
    })?;
    columns.report(path, &run.context);
    Ok(())
}

/// A row per dispatch and counter.
pub(crate) fn read_counters(mut table: Table, run: &mut RunTables) -> Result<()> {
    let (mut columns, path) = (Columns::new(&mut table, true)?, table.path());
    table.require("Dispatch_Id")?;
    let (name, value) = (
        table.require("Counter_Name")?,
        table.require("Counter_Value")?,
    );
    let last_describing = columns.describing.iter().max().copied().unwrap_or(0);
    // The number of a process, and the dispatch that the latest rows describe.
    let mut open = None::<(usize, Dispatch)>;
    // Dispatches list their counters in one order, so the next is tried before any is looked up.
    let mut next = 0;
    table.for_each(&run.context.clone(), |row| {
        let mut capacity = 0;
        if let Some((index, dispatch)) = open.take_if(|_| row.repeated() <= last_describing) {
            capacity = dispatch.counters.len();
            run.counted.add(index, false, dispatch)?;
        }
        let (index, dispatch) = match &mut open {
            Some(open) => open,
            None => open.insert(columns.read(row, run)?),
        };
        if row.is_empty(name) {
            return Err(row.bad_field(name, "is empty"));
        }
        let part = run.part(*index);
        let catalog = &mut part.out.catalog;
        let counter = match catalog.counters.get(next as usize) {
            Some(guess) if row.is_plainly(name, &guess.name) => next,
            _ => catalog.counter_named(&row.text(name)),
        };
        next = (counter + 1) % catalog.counters.len() as u32;
        dispatch.counters.reserve(capacity);
        dispatch
            .counters
            .push(counter_value(part, counter, row, value)?);
        Ok(())
    })?;
    if let Some((index, dispatch)) = open {
        run.counted.add(index, false, dispatch)?;
    }
    columns.report(path, &run.context);
    Ok(())
}

/// A row per dispatch, and a column per counter, if there are any.
pub(crate) fn read_wide(mut table: Table, run: &mut RunTables) -> Result<()> {
    let (mut columns, path) = (Columns::new(&mut table, true)?, table.path());
    let counters = columns.counters(table.header());
    if counters.is_empty() {
        return read_kernels(table, run);
    }
    // A column of remarks is no counter. For each column that starts with text, the line of that.
    let mut remarks = FxHashMap::<usize, Option<u64>>::default();
    let has_row_per_die = table.header().has("XCC_Index");
    let context = run.context.clone();
    table.for_each(&context, |row| {
        let (index, mut dispatch) = columns.read(row, run)?;
        let part = run.part(index);
        for (column, name) in counters.iter().filter(|(column, _)| !row.is_empty(*column)) {
            let remark = || row.real(*column).is_err().then(|| row.line());
            if let Some(line) = *remarks.entry(*column).or_insert_with(remark) {
                if remark().is_none() {
                    return Err(Error::line(path, line, format!("{name} is not a number")));
                }
                let cause = format!("the column {name} holds text, and is not read as a counter");
                context.warn(path, Place::Line(line), cause);
                continue;
            }
            let counter = part.out.catalog.counter_named(name);
            dispatch
                .counters
                .push(counter_value(part, counter, row, *column)?);
        }
        if has_row_per_die {
            return run.counted.add(index, false, dispatch);
        }
        rocprofiler_sdk::add_up_instances(&mut dispatch.counters);
        part.out.push(dispatch)
    })?;
    columns.report(path, &context);
    Ok(())
}

#[inline]
fn counter_value(part: &mut Part, counter: u32, row: &Row, column: usize) -> Result<CounterValue> {
    if let Some(whole) = row.digits(column) {
        let exact = NonZeroU64::new(whole).filter(|_| whole > LONGEST_EXACT);
        return Ok(CounterValue {
            counter,
            value: whole as f64,
            exact,
        });
    }
    let value = if row.is_empty(column) {
        f64::NAN
    } else {
        row.real(column)?
    };
    part.has_reals = part.has_reals || row.text(column).parse::<i128>().is_err();
    Ok(CounterValue::new(counter, value))
}
