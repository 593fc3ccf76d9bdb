//! The hook for `hsa_amd_memory_async_batch_copy`, which runtimes after ROCm 7.2 have.
//!
//! Each operation has one signal, and so one pair of times. It becomes one copy, with the ends of
//! its first entry and the bytes of all.

// This is a C entry point.
#![allow(unsafe_code)]

use hsa_sys::later::CopyOperation;
use hsa_sys::{hsa_agent_t, hsa_signal_t, hsa_status_t};

use super::copies::{End, follow};
use super::install::installed;
use super::{lose, tracer};
use crate::sys::guard::guard;
use crate::sys::hsa::{call, status};

pub unsafe extern "C" fn copy(
    operations: *const CopyOperation,
    count: u32,
    dependency_count: u32,
    dependencies: *const hsa_signal_t,
) -> hsa_status_t {
    let copy = installed().inner.later.hsa_amd_memory_async_batch_copy_fn;
    // SAFETY: the program's arguments, or a copy of its operations with signals of ours in it.
    unsafe {
        let Some(mut ours) = guard(|| read(operations, count)).flatten() else {
            let started = call!(copy, operations, count, dependency_count, dependencies);
            guard(|| started.map(|()| lose(count.into())));
            return status(started);
        };
        let mut followed = Vec::new();
        for operation in &mut ours {
            if let Some((from, to, bytes)) = describe(operation)
                && let Some(carried) = follow(from, to, bytes, operation.completion_signal)
            {
                operation.completion_signal = carried;
                followed.push(carried);
            }
        }
        let started = call!(copy, ours.as_ptr(), count, dependency_count, dependencies);
        for carried in followed.into_iter().filter(|_| started.is_err()) {
            guard(|| tracer().transfers.withdraw(carried));
        }
        status(started)
    }
}

/// `None` unless all have the layout that we know.
unsafe fn read(operations: *const CopyOperation, count: u32) -> Option<Vec<CopyOperation>> {
    // SAFETY: all before one have this layout, and it is read further only if it has too.
    let read = |position| unsafe {
        let operation = operations.wrapping_add(position);
        let version = operation.cast::<u16>().as_ref()?;
        (*version == CopyOperation::VERSION).then(|| operation.read())
    };
    (0..count as usize).map(read).collect()
}

/// `None` if a list is missing, which the runtime refuses.
unsafe fn describe(operation: &CopyOperation) -> Option<(End, End, u64)> {
    let (entries, is_broadcast) = (
        usize::from(operation.entries),
        operation.kind == CopyOperation::BROADCAST,
    );
    let list = |field: &u64, is_list: bool| {
        if !is_list {
            return Some(vec![*field]);
        }
        // SAFETY: the operation says that this is the address of that many words.
        (*field != 0)
            .then(|| unsafe { std::slice::from_raw_parts(*field as *const u64, entries) }.to_vec())
    };
    let has_many_sources = entries > 0 && !is_broadcast;
    let [source, sizes] =
        [&operation.source, &operation.size].map(|field| list(field, has_many_sources));
    let [destination, agents] = [&operation.destination, &operation.destination_agent]
        .map(|field| list(field, entries > 0));
    let times = match operation.kind {
        CopyOperation::BROADCAST => entries as u64,
        CopyOperation::SWAP => 2,
        _ => 1,
    };
    let bytes = sizes?
        .into_iter()
        .fold(0, u64::saturating_add)
        .saturating_mul(times);
    // An indirect copy holds only the addresses of its pointers.
    let address = |first: u64| {
        if operation.kind > CopyOperation::SWAP {
            0
        } else {
            first
        }
    };
    let from = (address(source?[0]) as _, operation.source_agent);
    let to = (
        address(destination?[0]) as _,
        hsa_agent_t { handle: agents?[0] },
    );
    Some((from, to, bytes))
}
