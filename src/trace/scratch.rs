//! Scratch memory, which the runtime gives a queue when a kernel first needs it. From ROCm 6.1 it
//! tells tools through a table of six callbacks, on a thread of its own.

// The table and the events are the runtime's memory.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem::offset_of;

use crossbeam_utils::atomic::AtomicCell;
use hsa_sys::*;
use hsaprof_capture::tracing::{Allocation, Event, MemoryKind, Operation};

use super::{cause, emit};
use crate::guard::guard;
use crate::os::{now_ns, thread_id};
use crate::session::Session;
use crate::{hooks, mode};

type Callback = unsafe extern "C" fn(*const ScratchEvent) -> hsa_status_t;

#[repr(C)]
struct ToolsTable {
    version: ApiTableVersion,
    /// The start and the end of an allocation, of a free and of a reclaim.
    callbacks: [Option<Callback>; 6],
}

#[repr(C)]
struct ScratchEvent {
    /// The position of its callback, from 1.
    kind: u32,
    queue: *const hsa_queue_t,
    flags: u32,
    /// Only the end of an allocation has these.
    packet_index: u64,
    bytes: u64,
}

/// Those of a tool that was loaded before us.
static EARLIER: [AtomicCell<Option<Callback>>; 6] = [const { AtomicCell::new(None) }; 6];

thread_local! {
    static START_NS: Cell<u64> = const { Cell::new(0) };
}

/// # Safety
///
/// `root` is the runtime's table, and this runs inside `OnLoad`.
pub unsafe fn install(session: &Session, root: *mut HsaApiTable) {
    // SAFETY: each part is read only once a version and a size say that it is there.
    let table = unsafe {
        let version = (*root).version;
        let is_there =
            version.major_id >= 3 && version.minor_id as usize > offset_of!(HsaApiTable, tools_);
        let table = is_there.then(|| (*root).tools_.cast::<ToolsTable>());
        table.and_then(|table| {
            let version = *table.cast::<ApiTableVersion>().as_ref()?;
            (version.major_id == 1 && version.minor_id as usize >= size_of::<ToolsTable>())
                .then(|| &mut *table)
        })
    };
    let Some(table) = table else {
        let text = "scratch memory is not traced: only ROCm 6.1 and later tell of it";
        return session.recorder.notice(text.into());
    };
    for (slot, earlier) in table.callbacks.iter_mut().zip(&EARLIER) {
        // A restarted runtime may have kept ours.
        earlier.store(
            slot.replace(on_event)
                .filter(|&it| it as usize != on_event as Callback as usize),
        );
    }
}

unsafe extern "C" fn on_event(event: *const ScratchEvent) -> hsa_status_t {
    // SAFETY: every kind of event has the first three fields, and its queue is alive.
    unsafe {
        let (kind, flags) = ((*event).kind, (*event).flags);
        let operation = match kind {
            2 => Some((Operation::Allocate, (*event).bytes)),
            4 => Some((Operation::Free, 0)),
            6 => Some((Operation::Reclaim, 0)),
            _ => None,
        };
        let start_ns = START_NS.replace(now_ns());
        if let Some((operation, bytes)) = operation.filter(|_| !mode::is_paused()) {
            let queue = hooks::queue_by_handle((*event).queue);
            guard(|| {
                emit(Event::Allocation(Allocation {
                    operation: operation.into(),
                    memory: MemoryKind::Scratch.into(),
                    correlation_id: cause(),
                    thread_id: thread_id(),
                    start_ns,
                    duration_ns: START_NS.get() - start_ns,
                    bytes,
                    node_id: queue.map(|queue| queue.agent.record.node_id),
                    address: 0,
                    queue_id: queue.map(|queue| queue.id),
                    flags,
                }));
            });
        }
        let earlier = EARLIER
            .get((kind as usize).wrapping_sub(1))
            .and_then(AtomicCell::load);
        earlier.map_or(HSA_STATUS_SUCCESS, |earlier| earlier(event))
    }
}
