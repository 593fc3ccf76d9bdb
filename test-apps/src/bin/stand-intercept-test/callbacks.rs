//! The dispatch callback, which runs inside the doorbell store, and the handler, which runs on a
//! thread of the library once the kernel has ended.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::io::{Write, stdout};
use std::ptr;

use anyhow::{Context, Result, ensure};
use hsa_sys::*;

use crate::rocprofiler::Rocprofiler;
use crate::tally::Progress;

pub struct Profiler {
    pub api: Rocprofiler,
    pub progress: Progress,
}

/// What the handler needs to know of its dispatch. It belongs to the handler, so it is never freed
/// when the library takes no times.
struct Dispatch {
    profiler: &'static Profiler,
    context: *mut rocprofiler_t,
    data: rocprofiler_callback_data_t,
}

pub fn install(api: Rocprofiler) -> Result<&'static Profiler> {
    let profiler: &Profiler = Box::leak(Box::new(Profiler {
        api,
        progress: Progress::default(),
    }));
    let data = ptr::from_ref(profiler).cast_mut().cast();
    // SAFETY: `on_dispatch` takes a `Profiler`, and this one is never freed.
    unsafe { profiler.api.set_dispatch_callback(Some(on_dispatch), data) }?;
    Ok(profiler)
}

unsafe extern "C" fn on_dispatch(
    data: *const rocprofiler_callback_data_t,
    profiler: *mut c_void,
    group: *mut rocprofiler_group_t,
) -> hsa_status_t {
    // SAFETY: `profiler` comes from `install`, and the library's pointers last for the call.
    let (profiler, data, group) = unsafe { (&*profiler.cast::<Profiler>(), *data, &mut *group) };
    let dispatch = Box::into_raw(Box::new(Dispatch {
        profiler,
        context: ptr::null_mut(),
        data,
    }));
    // SAFETY: `on_complete` takes a boxed `Dispatch`, and cannot run before this callback returns.
    let opened = unsafe {
        let opened = profiler
            .api
            .open_group(data.agent, Some(on_complete), dispatch.cast());
        opened.map(|opened| {
            (*dispatch).context = opened.context;
            *group = opened;
        })
    };
    let status = if opened.is_ok() {
        HSA_STATUS_SUCCESS
    } else {
        HSA_STATUS_ERROR
    };
    profiler.progress.callback_ended(opened);
    status
}

unsafe extern "C" fn on_complete(_: rocprofiler_group_t, dispatch: *mut c_void) -> bool {
    // SAFETY: `on_dispatch` made the box for this call, which comes once.
    let Dispatch {
        profiler,
        context,
        data,
    } = *unsafe { Box::from_raw(dispatch.cast()) };
    // SAFETY: the name lasts for ever and the record is complete. The context is not used again.
    let outcome = unsafe {
        let name = CStr::from_ptr(data.kernel_name).to_string_lossy();
        report(&data, &name, data.record.as_ref()).and(profiler.api.close(context))
    };
    profiler.progress.handler_ended(outcome);
    false
}

fn report(
    data: &rocprofiler_callback_data_t,
    name: &str,
    record: Option<&rocprofiler_dispatch_record_t>,
) -> Result<()> {
    let record = record.with_context(|| format!("the handler of {name} ran without a record"))?;
    let times @ [dispatch, begin, end, complete] =
        [record.dispatch, record.begin, record.end, record.complete];
    writeln!(
        stdout(),
        "kernel-object({:#x}) name(\"{name}\"), gpu-id({}), time({dispatch},{begin},{end},{complete})",
        data.kernel_object,
        data.agent_index
    )?;
    ensure!(
        dispatch != 0 && times.is_sorted(),
        "the dispatch, begin, end and complete times of {name} are out of order: {times:?}"
    );
    Ok(())
}
