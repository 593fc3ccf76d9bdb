//! With counters and HIP tracing both on, rocprof records each kernel twice: as a dispatch and as
//! an operation. This finds the pairs, so that each counts once.

use std::collections::VecDeque;
use std::hash::Hash;

use hsaprof_model::{Text, kernel_display_name};
use rustc_hash::FxHashMap;

use crate::v1::{Log, OperationKind};

/// For each operation, the row of the same dispatch. `pid_of` takes a row.
pub(super) fn pair(log: &Log, pid_of: impl Fn(usize) -> u32) -> Vec<Option<usize>> {
    let (rows, operations) = (&log.dispatches.rows, log.operations());
    let mut pairs = Pairs {
        log,
        rows: vec![None; operations.len()],
        free: log.dispatches.sorted(),
    };
    pairs.join(
        |row| Some((pid_of(row), rows[row].times?.span.start_ns)),
        |position| {
            Some((
                operations[position].pid?,
                operations[position].span.start_ns,
            ))
        },
    );
    // The two sides spell names differently, and need not have the same times.
    let mut plain_names = FxHashMap::default();
    let mut numbers = FxHashMap::<Text, usize>::default();
    let names = operations.iter().map(|operation| log.name_of(operation));
    for name in rows.iter().map(|row| row.name).chain(names) {
        numbers.entry(name).or_insert_with(|| {
            let next = plain_names.len();
            *plain_names
                .entry(kernel_display_name(&log.strings[name]))
                .or_insert(next)
        });
    }
    pairs.join(
        |row| Some((pid_of(row), numbers[&rows[row].name])),
        |position| {
            Some((
                operations[position].pid?,
                numbers[&log.name_of(&operations[position])],
            ))
        },
    );
    // The kernels of a graph have no name of their own.
    let is_unnamed =
        |position: usize| log.strings[log.name_of(&operations[position])] == *"KernelExecution";
    pairs.join(
        |row| Some(pid_of(row)),
        |position| operations[position].pid.filter(|_| is_unnamed(position)),
    );
    pairs.rows
}

struct Pairs<'a> {
    log: &'a Log,
    rows: Vec<Option<usize>>,
    /// The rows that have no operation yet.
    free: Vec<usize>,
}

impl Pairs<'_> {
    /// Pairs the rows and kernel operations that are left and have the same key, in order.
    fn join<K: Hash + Eq>(
        &mut self,
        row_key: impl Fn(usize) -> Option<K>,
        operation_key: impl Fn(usize) -> Option<K>,
    ) {
        let mut waiting = FxHashMap::<_, VecDeque<_>>::default();
        for (position, operation) in self.log.operations().iter().enumerate() {
            let is_left = operation.kind == OperationKind::Kernel && self.rows[position].is_none();
            if let Some(key) = operation_key(position).filter(|_| is_left) {
                waiting.entry(key).or_default().push_back(position);
            }
        }
        self.free.retain(|&row| {
            let operation = row_key(row).and_then(|key| waiting.get_mut(&key)?.pop_front());
            operation
                .inspect(|&position| self.rows[position] = Some(row))
                .is_none()
        });
    }
}
