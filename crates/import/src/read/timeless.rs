//! Tells whether two processes are one run where times cannot, as in many counter runs.

use hsaprof_capture::names::display_name;

use crate::{Agent, CounterValue, Process};

/// Equal for any two forms of one run, and quick to make.
pub(super) type Outline<'a> = (usize, u32, &'a str);

/// The number of dispatches and their first thread. Without any records, the guid.
pub(super) fn outline(process: &Process) -> Option<Outline<'_>> {
    let threads = process.dispatches.iter().map(|it| it.thread_id);
    match threads.min() {
        Some(thread) => Some((process.dispatches.len(), thread, "")),
        None => {
            let is_empty = process.spans().all(|it| it.start_ns == 0) && !process.guid.is_empty();
            is_empty.then_some((0, 0, &process.guid))
        }
    }
}

/// For processes with one outline: whether they ran the same kernels, in the same shapes, on the
/// same GPUs, with the same counter values.
pub(super) fn are_alike(one: &Process, other: &Process) -> bool {
    let (names, other_names) = (names(one), names(other));
    in_order(one).zip(in_order(other)).all(|(at, other_at)| {
        let (a, b) = (&one.dispatches[at], &other.dispatches[other_at]);
        // An export may have named the kernel after its marker range.
        let is_renamed = one.strings[a.label] == *other.kernel_name(b)
            || other.strings[b.label] == *one.kernel_name(a);
        let (values, other_values) = (values(one, at), values(other, other_at));
        let mut pairs = values.iter().zip(&other_values);
        (names[a.kernel as usize] == other_names[b.kernel as usize] || is_renamed)
            && (a.grid_items(), a.workgroup_items()) == (b.grid_items(), b.workgroup_items())
            && may_be_one_gpu(one.agent(a.agent), other.agent(b.agent))
            && values.len() == other_values.len()
            && pairs.all(|(a, b)| a.0 == b.0 && is_close(a.1, b.1))
    })
}

fn names(process: &Process) -> Vec<String> {
    let names = process.kernels.iter().map(|it| &process.strings[it.name]);
    let plain = |name: &str| display_name(name.trim_end_matches(" [clone .kd]").as_bytes());
    names.map(plain).collect()
}

/// Formats differ in the order of rows.
fn in_order(process: &Process) -> impl Iterator<Item = usize> {
    let mut order = Vec::from_iter(0..process.dispatches.len());
    order.sort_by_key(|&at| process.dispatches[at].id);
    order.into_iter()
}

fn values(process: &Process, dispatch: usize) -> Vec<(&str, f64)> {
    let named = |it: &CounterValue| (&*process.counters[it.counter as usize].name, it.value);
    let given = process.values_of(dispatch).iter();
    let mut values = Vec::from_iter(given.filter(|it| !it.value.is_nan()).map(named));
    values.sort_by_key(|&(name, _)| name);
    values
}

/// Formats differ in how many digits of a fraction they keep, and the fewest is six.
fn is_close(a: f64, b: f64) -> bool {
    let has_fraction = a.fract() != 0.0 || b.fract() != 0.0;
    a == b || has_fraction && (a - b).abs() <= 1e-6 * a.abs().max(1.0)
}

/// A format may keep only one of a GPU's three numbers, and not its architecture.
fn may_be_one_gpu(a: Option<&Agent>, b: Option<&Agent>) -> bool {
    let (Some(a), Some(b)) = (a, b) else {
        return true;
    };
    let shares_a_number = a.node_id == b.node_id
        || a.logical_index == b.logical_index
        || a.type_index == b.type_index;
    let names = [&*a.name, &*b.name];
    names.contains(&"unknown") || shares_a_number && (a.name == b.name || names.contains(&""))
}
