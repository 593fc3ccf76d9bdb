//! Names that rocprofv3 uses in both its CSV and its JSON.

use crate::{AllocationKind, AllocationLevel};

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
