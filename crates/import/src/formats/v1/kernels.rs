//! With counters and HIP tracing both on, rocprof records each kernel twice: as a dispatch and as
//! an operation. This finds the pairs, so that each counts once.

use hsaprof_model::{Result, Text, kernel_display_name};
use rustc_hash::FxHashMap;

use crate::list::{self, Item, SpooledList};
use crate::v1::{Log, Operation, OperationKind, Row};

/// Positions among the sorted dispatches, each with that of the same kernel among the operations.
pub(super) type Pairs = SpooledList<(usize, usize)>;

pub(super) fn pair(log: &Log, pid_of: impl Fn(&Row) -> u32) -> Result<Pairs> {
    let mut pairs = Pairs::default();
    if log.operations.is_empty() || log.dispatches.sorted.is_empty() {
        return Ok(pairs);
    }
    join(
        log,
        &mut pairs,
        |row| Some((pid_of(row), row.times?.span.start_ns)),
        |operation| Some((operation.pid?, operation.span.start_ns)),
    )?;
    if pairs.len() == log.dispatches.sorted.len() {
        return Ok(pairs);
    }
    // The two sides spell names differently, and need not have the same times.
    let mut plain_names = FxHashMap::default();
    let mut numbers = FxHashMap::<Text, usize>::default();
    let names = log
        .operations
        .iter()
        .map(|operation| operation.kernel_or_name());
    for name in log.dispatches.rows.iter().map(|row| row.name).chain(names) {
        numbers.entry(name).or_insert_with(|| {
            let next = plain_names.len();
            *plain_names
                .entry(kernel_display_name(&log.strings[name]))
                .or_insert(next)
        });
    }
    join(
        log,
        &mut pairs,
        |row| Some((pid_of(row), numbers[&row.name])),
        |operation| Some((operation.pid?, numbers[&operation.kernel_or_name()])),
    )?;
    // The kernels of a graph have no name of their own.
    let is_unnamed =
        |operation: &Operation| log.strings[operation.kernel_or_name()] == *"KernelExecution";
    join(
        log,
        &mut pairs,
        |row| Some(pid_of(row)),
        |operation| operation.pid.filter(|_| is_unnamed(operation)),
    )?;
    Ok(pairs)
}

/// Pairs the rows and kernel operations that are left and have the same key, in order.
fn join<K: Item + Ord>(
    log: &Log,
    pairs: &mut Pairs,
    row_key: impl Fn(&Row) -> Option<K>,
    operation_key: impl Fn(&Operation) -> Option<K>,
) -> Result<()> {
    let rows = log
        .dispatches
        .sorted
        .numbered()
        .zip(list::by_position(pairs.iter())?);
    let rows = rows.filter(|(_, twin)| twin.is_none());
    let operations = unpaired_kernels(log, pairs)?;
    let found = list::pair_in_order(
        rows.filter_map(|((joined, position), _)| Some((row_key(&joined.row)?, position))),
        operations.filter_map(|(operation, position)| Some((operation_key(&operation)?, position))),
    )?;
    found.iter().try_for_each(|pair| pairs.push(&pair))
}

/// The operations that are kernels and have no row, with their positions.
pub(super) fn unpaired_kernels<'a>(
    log: &'a Log,
    pairs: &Pairs,
) -> Result<impl Iterator<Item = (Operation, usize)> + use<'a>> {
    let rows = list::by_position(pairs.iter().map(|(row, operation)| (operation, row)))?;
    let operations = log.operations.numbered().zip(rows);
    Ok(operations
        .filter(|((operation, _), row)| operation.kind == OperationKind::Kernel && row.is_none())
        .map(|(numbered, _)| numbered))
}
