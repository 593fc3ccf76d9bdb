//! The sources of queues that runtimes after ROCm 6.3 add. Neither can give an intercept queue, so
//! the program gets one of ours with the same settings. If that fails it gets the runtime's, whose
//! packets `foreign` counts.

// These are C entry points.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr::null_mut;

use crossbeam_utils::atomic::AtomicCell;
use hsa_sys::later::{ErrorCallback, HSA_QUEUE_INFO_USE_COUNT, LaterFunctions, QueueDescriptor};
use hsa_sys::table::Functions;
use hsa_sys::*;
use parking_lot::Mutex;

use super::{queue, registry, session};
use crate::guard::guard;
use crate::hsa::{self, Packet, call, status};

/// As in the runtime's own pool.
const COUNTED_QUEUE_PACKETS: u32 = 16_384;
/// Ours do not share hardware queues, of which a GPU has few.
const MOST_COUNTED_QUEUES_PER_GPU: usize = 16;

static ORIGINAL: AtomicCell<Option<&'static LaterFunctions>> = AtomicCell::new(None);
static COUNTED: Mutex<Vec<Counted>> = Mutex::new(Vec::new());

/// Stands in for a counted queue. Like the runtime's it outlives its release, with what it holds.
struct Counted {
    handle: usize,
    agent: u64,
    /// The priority, the callback and its data.
    settings: [usize; 3],
    is_acquired: bool,
}

pub fn install(Functions { amd, .. }: &mut Functions) {
    amd.hsa_amd_queue_get_info_fn = Some(get_info);
}

/// `functions`, with our hooks in the place of those that the runtime has.
pub fn install_later(functions: LaterFunctions) -> LaterFunctions {
    ORIGINAL.store(Some(Box::leak(Box::new(functions))));
    COUNTED.lock().clear();
    LaterFunctions {
        hsa_amd_counted_queue_acquire_fn: (functions.hsa_amd_counted_queue_acquire_fn)
            .and(Some(acquire)),
        hsa_amd_counted_queue_release_fn: (functions.hsa_amd_counted_queue_release_fn)
            .and(Some(release)),
        hsa_amd_queue_create_fn: functions.hsa_amd_queue_create_fn.and(Some(create_all)),
    }
}

fn original() -> LaterFunctions {
    ORIGINAL.load().copied().unwrap_or_default()
}

/// The runtime goes first, so that it alone decides what is a valid request.
unsafe extern "C" fn create_all(
    agent: hsa_agent_t,
    descriptors: *mut QueueDescriptor,
    count: u32,
) -> hsa_status_t {
    let session = session();
    let is_gpu = session.agent(agent).is_some_and(|it| it.record.is_gpu);
    let count_here = if is_gpu && !descriptors.is_null() {
        count
    } else {
        0
    };
    // SAFETY: all before one have this layout, and it is read further only if it has too.
    let known = Vec::from_iter((0..count_here as usize).map_while(|position| unsafe {
        let descriptor = descriptors.add(position);
        (descriptor.cast::<u16>().read() == QueueDescriptor::VERSION)
            .then(|| (descriptor, (&raw const (*descriptor).queue).read_volatile()))
    }));
    // SAFETY: the program's arguments, as they are.
    let created = unsafe {
        call!(
            original().hsa_amd_queue_create_fn,
            agent,
            descriptors,
            count
        )
    };
    for (descriptor, before) in known {
        // SAFETY: the runtime has made the queue that is replaced, and nobody has used it yet.
        unsafe {
            let descriptor = &mut *descriptor;
            // A call that fails may leave what the program had there.
            let is_new = created.is_ok() || descriptor.queue != before;
            if descriptor.engine == QueueDescriptor::COMPUTE_ENGINE
                && is_new
                && !descriptor.queue.is_null()
                && let Ok(ours) = create_like(agent, descriptor)
            {
                let theirs = std::mem::replace(&mut descriptor.queue, ours);
                let _ = call!(session.runtime.functions.core.hsa_queue_destroy_fn, theirs);
            }
        }
    }
    status(created)
}

unsafe fn create_like(
    agent: hsa_agent_t,
    wanted: &QueueDescriptor,
) -> hsa::Result<*mut hsa_queue_t> {
    let amd = &session().runtime.functions.amd;
    let mut handle = null_mut();
    // SAFETY: the pointers in the descriptor are the program's, and the queue is ours until we return.
    unsafe {
        let mut created = hsa::check(queue::create(
            agent,
            wanted.ring_bytes / size_of::<Packet>() as u32,
            wanted.kind,
            wanted.callback,
            wanted.callback_data,
            wanted.private_segment_size,
            u32::MAX,
            &mut handle,
        ));
        if created.is_ok() && wanted.priority != HSA_AMD_QUEUE_PRIORITY_NORMAL {
            created = call!(amd.hsa_amd_queue_set_priority_fn, handle, wanted.priority);
        }
        if created.is_ok() && wanted.cu_mask_bits > 0 {
            let (bits, mask) = (wanted.cu_mask_bits, wanted.cu_mask);
            created = call!(amd.hsa_amd_queue_cu_set_mask_fn, handle, bits, mask);
        }
        if created.is_err() && !handle.is_null() {
            queue::destroy(handle);
        }
        created.map(|()| handle)
    }
}

unsafe extern "C" fn acquire(
    agent: hsa_agent_t,
    kind: hsa_queue_type32_t,
    priority: hsa_amd_queue_priority_t,
    callback: ErrorCallback,
    data: *mut c_void,
    flags: u64,
    out: *mut *mut hsa_queue_t,
) -> hsa_status_t {
    let wanted = QueueDescriptor {
        ring_bytes: COUNTED_QUEUE_PACKETS * size_of::<Packet>() as u32,
        kind,
        priority,
        callback,
        callback_data: data,
        ..QueueDescriptor::default()
    };
    let is_usual = kind == HSA_QUEUE_TYPE_MULTI
        && priority <= HSA_AMD_QUEUE_PRIORITY_HIGH
        && flags == 0
        && session().agent(agent).is_some_and(|it| it.record.is_gpu);
    let original = original().hsa_amd_counted_queue_acquire_fn;
    // SAFETY: the program's arguments, as they are.
    unsafe {
        if is_usual
            && !out.is_null()
            && let Some(handle) = stand_in(agent, &wanted)
        {
            *out = handle;
            return HSA_STATUS_SUCCESS;
        }
        status(call!(
            original, agent, kind, priority, callback, data, flags, out
        ))
    }
}

unsafe fn stand_in(agent: hsa_agent_t, wanted: &QueueDescriptor) -> Option<*mut hsa_queue_t> {
    let callback = wanted.callback.map_or(0, |it| it as usize);
    let settings = [wanted.priority as _, callback, wanted.callback_data as _];
    let mut all = COUNTED.lock();
    let mut of_agent = Vec::from_iter(all.iter_mut().filter(|it| it.agent == agent.handle));
    if let Some(idle) = (of_agent.iter_mut()).find(|it| !it.is_acquired && it.settings == settings)
    {
        idle.is_acquired = true;
        return Some(idle.handle as _);
    }
    if of_agent.len() >= MOST_COUNTED_QUEUES_PER_GPU {
        return None;
    }
    drop(all);
    // SAFETY: by the caller's promise.
    let handle = unsafe { create_like(agent, wanted) }.ok()?;
    COUNTED.lock().push(Counted {
        handle: handle as usize,
        agent: agent.handle,
        settings,
        is_acquired: true,
    });
    Some(handle)
}

unsafe extern "C" fn release(handle: *mut hsa_queue_t) -> hsa_status_t {
    if release_stand_in(handle) {
        return HSA_STATUS_SUCCESS;
    }
    // SAFETY: the program's argument, as it is.
    status(unsafe { call!(original().hsa_amd_counted_queue_release_fn, handle) })
}

/// False if it is no such queue.
pub fn release_stand_in(handle: *mut hsa_queue_t) -> bool {
    let mut all = COUNTED.lock();
    let counted = all.iter_mut().find(|it| it.handle == handle as usize);
    counted.map(|it| it.is_acquired = false).is_some()
}

unsafe extern "C" fn get_info(
    handle: *mut hsa_queue_t,
    attribute: hsa_queue_info_attribute_t,
    value: *mut c_void,
) -> hsa_status_t {
    let session = session();
    let is_acquired = |it: &Counted| it.handle == handle as usize && it.is_acquired;
    // SAFETY: the program's arguments, as they are, and the attribute's type.
    unsafe {
        if attribute == HSA_QUEUE_INFO_USE_COUNT
            && !value.is_null()
            && COUNTED.lock().iter().any(is_acquired)
        {
            *value.cast::<u32>() = 1;
            return HSA_STATUS_SUCCESS;
        }
        // Ringing the hardware's doorbell does not move an intercept queue. HIP does that only on
        // request, and takes the usual way if it is refused.
        if attribute == HSA_AMD_QUEUE_INFO_DOORBELL_ID && registry::by_handle(handle).is_some() {
            if std::env::var_os("DEBUG_CLR_DIRECT_DOORBELL").is_some_and(|it| it != "0") {
                return HSA_STATUS_ERROR_INVALID_ARGUMENT;
            }
            let text = "the program asked for a queue's hardware doorbell; under a profiler, \
                        packets that it rings only there do not run";
            guard(|| session.recorder.notice(text.into()));
        }
        let original = session.runtime.functions.amd.hsa_amd_queue_get_info_fn;
        status(call!(original, handle, attribute, value))
    }
}
