//! One file of counters of a workload, with a row for each dispatch or for each counter.

use hsaprof_model::{Catalog, CounterValue, Dispatch, Kernel, Place, Result, Sorter, Span};
use rustc_hash::FxHashMap;

use super::{Identity, Part};
use crate::csv::{Header, Row, Table};
use crate::reader::Emitter;
use crate::source::Source;

/// Every level is summed under this one name, so only its file tells which it is.
const ACCUMULATOR: &str = "SQ_ACCUM_PREV_HIRES";

/// Columns that are neither read nor counters.
const PASSED_OVER: [&str; 15] = [
    "pid",
    "tid",
    "queue-index",
    "sig",
    "obj",
    "fbar",
    "DispatchNs",
    "CompleteNs",
    "DurationNs",
    "Correlation_ID",
    "Kernel_ID",
    "XCC_Index",
    "GUID",
    "Node",
    "key",
];

pub(super) fn is_header(header: &Header) -> bool {
    header.has("Kernel_Name") && header.find_any(&["Dispatch_ID", "Index"]).is_some()
}

/// The level that a pass with this name accumulates, such as `SQ_LEVEL_WAVES`.
pub(super) fn level_in(pass: &str) -> Option<&str> {
    let level = pass.strip_prefix("pmc_perf_").unwrap_or(pass);
    let level = level.strip_suffix("_ACCUM").unwrap_or(level);
    (level.starts_with("SQ") && level.contains("_LEVEL") && !level.contains(char::is_lowercase))
        .then_some(level)
}

struct Columns {
    name: usize,
    id: Option<usize>,
    gpu: Option<usize>,
    queue: Option<usize>,
    start: Option<usize>,
    end: Option<usize>,
    grid: Option<usize>,
    workgroup: Option<usize>,
    lds: Option<usize>,
    scratch: Option<usize>,
    arch_vgprs: Option<usize>,
    accum_vgprs: Option<usize>,
    sgprs: Option<usize>,
    wave_size: Option<usize>,
    /// The name and the value, in a table with a row for each counter.
    counter: Option<(usize, usize)>,
    /// In any other table: each column of a counter, and that counter's index.
    counters: Vec<(usize, u32)>,
    /// What later releases call the accumulator of this file.
    accumulator: Option<String>,
    /// The names of columns that rocprof-compute does not write.
    unknown: Vec<String>,
}

impl Columns {
    fn new(table: &Table, level: Option<&str>, catalog: &mut Catalog) -> Result<Self> {
        let header = table.header();
        let name = table.require("Kernel_Name")?;
        let mut described: Vec<usize> = PASSED_OVER
            .iter()
            .filter_map(|name| header.find(name))
            .chain([name])
            .collect();
        let mut find = |names: &[&str]| {
            described.extend(names.iter().filter_map(|name| header.find(name)));
            header.find_any(names)
        };
        let mut columns = Self {
            name,
            id: find(&["Dispatch_ID", "Index"]),
            gpu: find(&["GPU_ID"]),
            queue: find(&["Queue_ID"]),
            start: find(&["Start_Timestamp", "BeginNs"]),
            end: find(&["End_Timestamp", "EndNs"]),
            grid: find(&["Grid_Size", "grd"]),
            workgroup: find(&["Workgroup_Size", "wgr"]),
            lds: find(&["LDS_Per_Workgroup", "lds"]),
            scratch: find(&["Scratch_Per_Workitem", "scr"]),
            arch_vgprs: find(&["Arch_VGPR", "vgpr"]),
            accum_vgprs: find(&["Accum_VGPR"]),
            sgprs: find(&["SGPR"]),
            wave_size: find(&["Wave_Size"]),
            counter: None,
            counters: Vec::new(),
            accumulator: level.map(|level| format!("{level}_ACCUM")),
            unknown: Vec::new(),
        };
        if header.has("Counter_Name") || header.has("Counter_Value") {
            columns.counter = Some((
                table.require("Counter_Name")?,
                table.require("Counter_Value")?,
            ));
            return Ok(columns);
        }
        for (column, name) in header.names().iter().enumerate() {
            // The join gives a column that several passes have the endings `_1`, `_2` and so on.
            let is_repeat = name.rsplit_once(['_', '.']).is_some_and(|(stem, number)| {
                number.parse::<u32>().is_ok() && (header.has(stem) || PASSED_OVER.contains(&stem))
            });
            if is_repeat || name.is_empty() || described.contains(&column) {
                continue;
            }
            // Every counter starts with its block, unlike a column that somebody has added.
            let is_counter = name
                .split_once('_')
                .is_some_and(|(block, _)| !block.is_empty() && !block.contains(char::is_lowercase));
            if is_counter {
                let counter = columns.counter_named(name, catalog);
                columns
                    .counters
                    .extend(counter.map(|counter| (column, counter)));
            } else {
                columns.unknown.push(name.clone());
            }
        }
        Ok(columns)
    }

    fn counter_named(&self, name: &str, catalog: &mut Catalog) -> Option<u32> {
        let name = if name == ACCUMULATOR {
            self.accumulator.as_deref()?
        } else {
            name
        };
        Some(catalog.counter_named(name))
    }

    fn dispatch(&self, row: &Row, catalog: &mut Catalog) -> Result<Dispatch> {
        let kernel = Kernel {
            name: catalog.strings.intern(&row.text(self.name)),
            arch_vgprs: row.optional_u32(self.arch_vgprs)?,
            accum_vgprs: row.optional_u32(self.accum_vgprs)?,
            sgprs: row.optional_u32(self.sgprs)?,
            wave_size: row.integer_or_zero(self.wave_size)?,
            ..Kernel::default()
        };
        Ok(Dispatch {
            id: row.integer_or_zero(self.id)?,
            kernel: catalog.add_kernel(kernel),
            agent: row
                .optional_u32(self.gpu)?
                .map(|node| catalog.agent_with_node(node)),
            queue_id: row.integer_or_zero(self.queue)?,
            span: time(row, self.start)?
                .zip(time(row, self.end)?)
                .map(|(start, end)| Span::new(start, end)),
            grid_size: [row.integer_or_zero(self.grid)?, 1, 1],
            workgroup_size: [row.integer_or_zero(self.workgroup)?, 1, 1],
            lds_size: row.optional_u32(self.lds)?,
            scratch_size: row.optional_u32(self.scratch)?,
            ..Dispatch::default()
        })
    }
}

/// `None` if it is missing, or was rounded as by a spreadsheet. A mean of passes can have a fraction.
fn time(row: &Row, column: Option<usize>) -> Result<Option<u64>> {
    let Some(column) = column.filter(|&column| !row.is_empty(column) && !row.is_rounded(column))
    else {
        return Ok(None);
    };
    row.integer(column)
        .map(Some)
        .or_else(|error| match row.real(column) {
            Ok(time) if (0.0..u64::MAX as f64).contains(&time) => Ok(Some(time.round() as u64)),
            _ => Err(error),
        })
}

/// Gives `parts` what the file has of each dispatch. Returns whether all its values are written as
/// integers.
pub(super) fn read(
    source: &Source,
    file: usize,
    out: &mut Emitter,
    parts: &mut Sorter<Identity, Part>,
) -> Result<bool> {
    let (path, catalog) = (source.path(), &mut out.catalog);
    let pass = super::stem(path).map(|stem| stem.strip_prefix("results_").unwrap_or(stem));
    let mut table = Table::open(path, source.open()?, is_header)?;
    let columns = Columns::new(&table, pass.and_then(level_in), catalog)?;
    table.free_text(columns.name);
    if let Some(first) = columns.unknown.first() {
        let count = columns.unknown.len();
        let cause = format!(
            "columns that are not named like the counter SQ_WAVES are passed over: {count}, such as {first:?}"
        );
        out.context.warn(path, Place::Whole, cause);
    }

    let (mut has_only_integers, mut rounded) = (true, None);
    let mut launches = FxHashMap::<_, u64>::default();
    let mut pending: Option<(Identity, Part)> = None;
    table.for_each(&out.context, |row| {
        let mut dispatch = columns.dispatch(row, catalog)?;
        if columns.start.is_some_and(|start| row.is_rounded(start)) {
            rounded.get_or_insert(row.line());
        }
        let (name, grid) = (
            catalog.kernel(&dispatch).display_name,
            dispatch.grid_size[0],
        );
        let mut add = |dispatch: &mut Dispatch, column, counter| {
            if !row.is_empty(column) {
                has_only_integers &= row.digits(column).is_some();
                dispatch
                    .counters
                    .push(CounterValue::new(counter, row.real(column)?));
            }
            Result::<()>::Ok(())
        };
        let Some((name_column, value_column)) = columns.counter else {
            for &(column, counter) in &columns.counters {
                add(&mut dispatch, column, counter)?;
            }
            // These passes number dispatches differently, so launches of a kernel are counted.
            let launch = launches.entry((name, grid)).or_default();
            *launch += 1;
            return parts.push(
                (*launch, name, grid),
                &Part {
                    file,
                    dispatch,
                    rows: 0,
                },
            );
        };
        let identity = (dispatch.id, name, grid);
        if let Some((identity, part)) = pending
            .take_if(|(other, part)| (*other, part.dispatch.span) != (identity, dispatch.span))
        {
            parts.push(identity, &part)?;
        }
        let (_, part) = pending.get_or_insert((
            identity,
            Part {
                file,
                dispatch,
                rows: 0,
            },
        ));
        part.rows += 1;
        let counter = columns.counter_named(&row.text(name_column), catalog);
        counter.map_or(Ok(()), |counter| {
            add(&mut part.dispatch, value_column, counter)
        })
    })?;
    if let Some((identity, part)) = pending {
        parts.push(identity, &part)?;
    }
    if let Some(line) = rounded.filter(|_| file == 0) {
        let cause =
            "the timestamps were rounded, as by a spreadsheet, so the dispatches count as untimed";
        out.context.warn(path, Place::Line(line), cause);
    }
    Ok(has_only_integers)
}
