//! The sources of queues that runtimes after ROCm 6.3 add. Neither can give an intercept queue, so
//! the program gets one of ours with the same settings. If that fails it gets the runtime's, whose
//! packets `foreign` counts.

// These are C entry points.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr::null_mut;

use hsa_sys::later::{ErrorCallback, HSA_QUEUE_INFO_USE_COUNT, LaterFunctions, QueueDescriptor};
use hsa_sys::table::Functions;
use hsa_sys::*;

use super::shared_queues::Counted;
use super::{queue, registry, session};
use crate::sys::guard::guard;
use crate::sys::hsa::{self, Packet, call, status};

/// As in the runtime's own pool.
const COUNTED_QUEUE_PACKETS: u32 = 16_384;
/// Ours do not share hardware queues, of which a GPU has few.
const MOST_COUNTED_QUEUES_PER_GPU: usize = 16;

/// Only what the runtime has is replaced.
pub fn install(Functions { amd, later, .. }: &mut Functions) {
    amd.hsa_amd_queue_get_info_fn = Some(get_info);
    later.hsa_amd_counted_queue_acquire_fn =
        later.hsa_amd_counted_queue_acquire_fn.and(Some(acquire));
    later.hsa_amd_counted_queue_release_fn =
        later.hsa_amd_counted_queue_release_fn.and(Some(release));
    later.hsa_amd_queue_create_fn = later.hsa_amd_queue_create_fn.and(Some(create_all));
}

fn original() -> &'static LaterFunctions {
    &session().runtime.functions.later
}

/// The runtime goes first, so that it alone decides what is a valid request.
unsafe extern "C" fn create_all(
    agent: hsa_agent_t,
    descriptors: *mut QueueDescriptor,
    count: u32,
) -> hsa_status_t {
    let session = session();
    let may_replace = session.gpu(agent).is_some() && !descriptors.is_null();
    // SAFETY: all before one have this layout, and it is read further only if it has too.
    let read = |position| unsafe {
        let descriptor = descriptors.add(position);
        (descriptor.cast::<u16>().read() == QueueDescriptor::VERSION)
            .then(|| (descriptor, (&raw const (*descriptor).queue).read_volatile()))
    };
    let known: Vec<_> = (0..count as usize)
        .take_while(|_| may_replace)
        .map_while(read)
        .collect();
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
    let plain = queue::Wanted {
        agent,
        size: wanted.ring_bytes / size_of::<Packet>() as u32,
        kind: wanted.kind,
        callback: wanted.callback,
        data: wanted.callback_data,
        private_size: wanted.private_segment_size,
        group_size: u32::MAX,
    };
    let mut handle = null_mut();
    // SAFETY: the pointers in the descriptor are the program's, and the queue is ours until we return.
    unsafe {
        let mut created = queue::create(plain, false, &mut handle);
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
        && session().gpu(agent).is_some();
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
    let callback = wanted.callback.map_or(0, |callback| callback as usize);
    let settings = [wanted.priority as _, callback, wanted.callback_data as _];
    let counted = &session().shared_queues.counted;
    let mut all = counted.lock();
    let is_of_agent = |queue: &Counted| queue.agent == agent.handle;
    let fits =
        |queue: &Counted| is_of_agent(queue) && !queue.is_acquired && queue.settings == settings;
    if let Some(idle) = all.iter_mut().find(|queue| fits(queue)) {
        idle.is_acquired = true;
        return Some(idle.handle as _);
    }
    if all.iter().filter(|queue| is_of_agent(queue)).count() >= MOST_COUNTED_QUEUES_PER_GPU {
        return None;
    }
    drop(all);
    // SAFETY: by the caller's promise.
    let handle = unsafe { create_like(agent, wanted) }.ok()?;
    counted.lock().push(Counted {
        handle: handle as usize,
        agent: agent.handle,
        settings,
        is_acquired: true,
    });
    Some(handle)
}

unsafe extern "C" fn release(handle: *mut hsa_queue_t) -> hsa_status_t {
    if session().shared_queues.release_counted(handle) {
        return HSA_STATUS_SUCCESS;
    }
    // SAFETY: the program's argument, as it is.
    status(unsafe { call!(original().hsa_amd_counted_queue_release_fn, handle) })
}

unsafe extern "C" fn get_info(
    handle: *mut hsa_queue_t,
    attribute: hsa_queue_info_attribute_t,
    value: *mut c_void,
) -> hsa_status_t {
    let session = session();
    let is_acquired = |queue: &Counted| queue.handle == handle as usize && queue.is_acquired;
    // SAFETY: the program's arguments, as they are, and the attribute's type.
    unsafe {
        if attribute == HSA_QUEUE_INFO_USE_COUNT
            && !value.is_null()
            && session.shared_queues.counted.lock().iter().any(is_acquired)
        {
            *value.cast::<u32>() = 1;
            return HSA_STATUS_SUCCESS;
        }
        // Ringing the hardware's doorbell does not move an intercept queue. HIP does that only on
        // request, and takes the usual way if it is refused.
        if attribute == HSA_AMD_QUEUE_INFO_DOORBELL_ID && registry::by_handle(handle).is_some() {
            if std::env::var_os("DEBUG_CLR_DIRECT_DOORBELL").is_some_and(|value| value != "0") {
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
