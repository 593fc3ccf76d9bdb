//! What rocprofv3's CSV, JSON and rocpd have in common.

use hsaprof_model::{AllocationKind, AllocationLevel, CounterValue};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

/// Reads an operation such as `MEMORY_ALLOCATION_VMEM_FREE` or `SCRATCH_MEMORY_ALLOC`.
pub(super) fn allocation(operation: &str) -> Option<(AllocationKind, AllocationLevel)> {
    let operation = operation.trim().to_ascii_uppercase();
    let kind = match operation.rsplit('_').next()? {
        "ALLOC" | "ALLOCATE" => AllocationKind::Allocate,
        "FREE" => AllocationKind::Free,
        "REALLOC" | "REALLOCATE" => AllocationKind::Reallocate,
        "RECLAIM" => AllocationKind::Reclaim,
        _ => return None,
    };
    let level = if operation.contains("SCRATCH") {
        AllocationLevel::Scratch
    } else if operation.contains("VMEM") || operation.contains("VIRTUAL") {
        AllocationLevel::Virtual
    } else {
        AllocationLevel::Real
    };
    Some((kind, level))
}

/// Tells `roctxThreadRangeA` from a marker's own text.
pub(super) fn is_roctx_function(name: &str) -> bool {
    let rest = name.strip_prefix("roctx").unwrap_or_default();
    rest.starts_with(char::is_uppercase) && rest.chars().all(char::is_alphabetic)
}

/// A graph and a node in it. AMD has 0 for both where there is no graph.
pub(super) fn graph(id: Option<u64>, node: Option<u64>) -> (Option<u64>, Option<u64>) {
    let id = id.filter(|&id| id != 0);
    (id, id.and(node))
}

/// Leaves one value for each counter, in their first order, and returns how many were added to
/// another. As in SQL, a blank adds nothing.
pub(super) fn add_up_instances(values: &mut Vec<CounterValue>) -> usize {
    if values.is_sorted_by(|a, b| a.counter < b.counter) {
        return 0;
    }
    let mut sums = IndexMap::<u32, CounterValue, FxBuildHasher>::default();
    let count = values.len();
    for value in values.drain(..) {
        let add = |sum: &mut CounterValue| {
            if sum.value.is_nan() {
                *sum = value;
            } else if !value.value.is_nan() {
                *sum = CounterValue::new(sum.counter, sum.value + value.value);
            }
        };
        sums.entry(value.counter).and_modify(add).or_insert(value);
    }
    values.extend(sums.into_values());
    count - values.len()
}

pub(super) const MARKER: &str = "MARKER_CORE_API";

/// rocprofv3's category for a function of HIP or HSA.
pub(super) fn call_category(name: &str) -> &'static str {
    match name {
        _ if name.starts_with("__hip") => "HIP_COMPILER_API",
        _ if name.starts_with("hsa_amd_") => "HSA_AMD_EXT_API",
        _ if name.starts_with("hsa_ext_") => "HSA_IMAGE_EXT_API",
        _ if name.starts_with("hsa_") => "HSA_CORE_API",
        _ => "HIP_RUNTIME_API",
    }
}

/// The state of a sampled wave. A wave that issued has a `stall_reason` too, which means nothing.
pub(crate) fn wave_state(has_issued: bool, stall_reason: &str) -> String {
    if has_issued {
        return "issued".into();
    }
    let reason = stall_reason.rsplit("_REASON_").next().unwrap_or_default();
    reason.trim().to_lowercase()
}
