//! Scratch memory, which the runtime gives a queue when a kernel first needs it. From ROCm 6.1 it
//! tells tools through a table of six callbacks, on a thread of its own.

// The table and the events are the runtime's memory.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem::offset_of;

use hsa_sys::*;
use hsaprof_capture::tracing::{Allocation, Event, MemoryKind, Operation};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::install::installed;
use super::{correlation_id, emit};
use crate::dispatch::Session;
use crate::dispatch::hooks;
use crate::sys::guard::guard;
use crate::sys::mode;
use crate::sys::os::{now_ns, thread_id};

type Callback = unsafe extern "C" fn(*const ScratchEvent) -> hsa_status_t;

/// For the start and the end of an allocation, of a free and of a reclaim.
pub type Callbacks = [Option<Callback>; 6];

#[repr(C)]
struct ToolsTable {
    version: ApiTableVersion,
    callbacks: Callbacks,
}

#[repr(C)]
pub struct ScratchEvent {
    /// The position of its callback, from 1.
    kind: u32,
    queue: *const hsa_queue_t,
    flags: u32,
    /// Only the end of an allocation has these.
    packet_index: u64,
    bytes: u64,
}

/// The queues that have had scratch, by handle. The last free comes while a queue is being
/// destroyed, when the library has forgotten it.
#[derive(Default)]
pub struct Owners(Mutex<FxHashMap<usize, Owner>>);

#[derive(Clone, Copy)]
struct Owner {
    node_id: u32,
    queue_id: u32,
}

impl Owners {
    fn of(&self, handle: *const hsa_queue_t) -> Option<Owner> {
        let mut owners = self.0.lock();
        // SAFETY: the runtime keeps a queue alive while it tells of its scratch.
        if let Some(queue) = unsafe { hooks::queue_by_handle(handle) } {
            let (node_id, queue_id) = (queue.agent.record.node_id, queue.id);
            owners.insert(handle as usize, Owner { node_id, queue_id });
        }
        owners.get(&(handle as usize)).copied()
    }
}

thread_local! {
    /// Of each kind of event. ROCr 7 reports a free in the middle of the allocation that causes it.
    static TIMES_NS: Cell<[u64; 8]> = const { Cell::new([0; 8]) };
}

/// The runtime's callbacks, if it has them.
///
/// # Safety
///
/// `root` is the runtime's table, and the result is used only inside `OnLoad`.
pub unsafe fn table<'a>(session: &Session, root: *mut HsaApiTable) -> Option<&'a mut Callbacks> {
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
    if table.is_none() {
        let text = "scratch memory is not traced: only ROCm 6.1 and later tell of it";
        session.recorder.notice(text.into());
    }
    Some(&mut table?.callbacks)
}

/// A restarted runtime may have kept ours.
pub fn of_earlier_tool(callbacks: &Callbacks) -> Callbacks {
    callbacks
        .map(|slot| slot.filter(|&callback| callback as usize != on_event as Callback as usize))
}

pub fn install(callbacks: &mut Callbacks) {
    callbacks.fill(Some(on_event));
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
        let (mut times_ns, end_ns) = (TIMES_NS.get(), now_ns());
        times_ns[kind as usize % 8] = end_ns;
        TIMES_NS.set(times_ns);
        let start_ns = times_ns[kind.wrapping_sub(1) as usize % 8];
        let owner = guard(|| installed().scratch_owners.of((*event).queue)).flatten();
        if let Some((operation, bytes)) = operation.filter(|_| !mode::is_paused()) {
            guard(|| {
                emit(Event::Allocation(Allocation {
                    operation: operation.into(),
                    memory: MemoryKind::Scratch.into(),
                    correlation_id: correlation_id(),
                    thread_id: thread_id(),
                    start_ns,
                    duration_ns: end_ns - start_ns,
                    bytes,
                    node_id: owner.map(|owner| owner.node_id),
                    address: 0,
                    queue_id: owner.map(|owner| owner.queue_id),
                    flags,
                    stack_id: 0,
                }));
            });
        }
        let earlier = installed()
            .earlier_scratch
            .get((kind as usize).wrapping_sub(1))
            .copied()
            .flatten();
        earlier.map_or(HSA_STATUS_SUCCESS, |earlier| earlier(event))
    }
}
