//! The hooks behind the memory and code callbacks. Only a tool's `hsa_intercepting` installs them.

// These are C entry points.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_void};
use std::ptr::null;

use hsa_sys::table::Functions;
use hsa_sys::*;
use hsaprof_capture::names;

use super::hsa_callbacks::report;
use super::observer::API;
use crate::dispatch::Session;
use crate::sys::guard::guard;
use crate::sys::hsa::{Executable, Result, call, status};

pub fn install(mut functions: Functions) -> Functions {
    API.wrapped.store(Some(Box::leak(Box::new(functions))));
    let Functions { core, amd, .. } = &mut functions;
    core.hsa_memory_allocate_fn = Some(region_allocate);
    core.hsa_memory_assign_agent_fn = Some(assign_agent);
    core.hsa_memory_copy_fn = Some(copy);
    core.hsa_executable_freeze_fn = Some(freeze);
    core.hsa_executable_destroy_fn = Some(destroy);
    amd.hsa_amd_memory_pool_allocate_fn = Some(pool_allocate);
    amd.hsa_amd_memory_pool_free_fn = Some(pool_free);
    amd.hsa_amd_agents_allow_access_fn = Some(allow_access);
    amd.hsa_amd_memory_async_copy_fn = Some(async_copy);
    functions
}

/// Calls the wrapped function of a slot.
macro_rules! forward {
    ($table:ident . $slot:ident ($($argument:expr),*)) => {
        // SAFETY: the program's arguments, as they are.
        unsafe { call!(API.wrapped.load().and_then(|wrapped| wrapped.$table.$slot), $($argument),*) }
    };
}

/// Reports a call that has succeeded.
fn then(result: Result, report: impl FnOnce(&Session)) -> hsa_status_t {
    if result.is_ok() {
        guard(|| Session::running().map(report));
    }
    status(result)
}

fn allocated(address: *const c_void, size: usize, [segment, flags]: [u32; 2], is_code: bool) {
    report(ROCPROFILER_HSA_CB_ID_ALLOCATE, |event| {
        event.allocate = rocprofiler_hsa_callback_data_t__bindgen_ty_1__bindgen_ty_1 {
            ptr: address,
            size,
            segment,
            global_flag: flags,
            is_code: is_code.into(),
        };
    });
}

fn granted(session: &Session, handle: hsa_agent_t, address: *const c_void) {
    let Some(agent) = session.agent(handle) else {
        return;
    };
    report(ROCPROFILER_HSA_CB_ID_DEVICE, |event| {
        event.device = rocprofiler_hsa_callback_data_t__bindgen_ty_1__bindgen_ty_2 {
            type_: if agent.record.is_gpu {
                HSA_DEVICE_TYPE_GPU
            } else {
                HSA_DEVICE_TYPE_CPU
            },
            id: session.platform.v1_agent_index(agent),
            agent: handle,
            ptr: address,
        };
    });
}

fn copied(dst: *const c_void, src: *const c_void, size: usize) {
    report(ROCPROFILER_HSA_CB_ID_MEMCOPY, |event| {
        event.memcopy =
            rocprofiler_hsa_callback_data_t__bindgen_ty_1__bindgen_ty_3 { dst, src, size };
    });
}

unsafe extern "C" fn region_allocate(
    region: hsa_region_t,
    size: usize,
    out: *mut *mut c_void,
) -> hsa_status_t {
    let result = forward!(core.hsa_memory_allocate_fn(region, size, out));
    then(result, |session| {
        let info = |attribute| {
            let (get, mut value) = (session.runtime.functions.core.hsa_region_get_info_fn, 0u32);
            // SAFETY: both attributes have four bytes.
            let _ = unsafe { call!(get, region, attribute, (&raw mut value).cast()) };
            value
        };
        let kind = [HSA_REGION_INFO_SEGMENT, HSA_REGION_INFO_GLOBAL_FLAGS].map(info);
        // SAFETY: the runtime has just written there.
        allocated(unsafe { *out }, size, kind, false);
    })
}

unsafe extern "C" fn pool_allocate(
    pool: hsa_amd_memory_pool_t,
    size: usize,
    flags: u32,
    out: *mut *mut c_void,
) -> hsa_status_t {
    let result = forward!(amd.hsa_amd_memory_pool_allocate_fn(pool, size, flags, out));
    then(result, |session| {
        // SAFETY: the runtime has just written there.
        let (runtime, address) = (&session.runtime, unsafe { *out });
        let attributes = [
            HSA_AMD_MEMORY_POOL_INFO_SEGMENT,
            HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS,
        ];
        allocated(
            address,
            size,
            attributes.map(|attribute| runtime.pool_info(pool, attribute)),
            false,
        );
        for agent in session.agents().iter().map(|agent| agent.handle) {
            if runtime.pool_access(agent, pool) == HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT {
                granted(session, agent, address);
            }
        }
    })
}

unsafe extern "C" fn pool_free(address: *mut c_void) -> hsa_status_t {
    guard(|| allocated(address, 0, [0, 0], false));
    status(forward!(amd.hsa_amd_memory_pool_free_fn(address)))
}

unsafe extern "C" fn assign_agent(
    address: *mut c_void,
    agent: hsa_agent_t,
    access: hsa_access_permission_t,
) -> hsa_status_t {
    let result = forward!(core.hsa_memory_assign_agent_fn(address, agent, access));
    then(result, |session| granted(session, agent, address))
}

unsafe extern "C" fn allow_access(
    count: u32,
    agents: *const hsa_agent_t,
    flags: *const u32,
    address: *const c_void,
) -> hsa_status_t {
    let result = forward!(amd.hsa_amd_agents_allow_access_fn(count, agents, flags, address));
    then(result, |session| {
        // SAFETY: the runtime has just read that many.
        (0..count as usize).for_each(|n| granted(session, unsafe { *agents.add(n) }, address));
    })
}

unsafe extern "C" fn copy(to: *mut c_void, from: *const c_void, size: usize) -> hsa_status_t {
    let result = forward!(core.hsa_memory_copy_fn(to, from, size));
    then(result, |_| copied(to, from, size))
}

unsafe extern "C" fn async_copy(
    to: *mut c_void,
    to_agent: hsa_agent_t,
    from: *const c_void,
    from_agent: hsa_agent_t,
    size: usize,
    count: u32,
    dependencies: *const hsa_signal_t,
    done: hsa_signal_t,
) -> hsa_status_t {
    let result = forward!(amd.hsa_amd_memory_async_copy_fn(
        to,
        to_agent,
        from,
        from_agent,
        size,
        count,
        dependencies,
        done
    ));
    then(result, |_| copied(to, from, size))
}

unsafe extern "C" fn freeze(handle: hsa_executable_t, options: *const c_char) -> hsa_status_t {
    let result = forward!(core.hsa_executable_freeze_fn(handle, options));
    // SAFETY: it has just been frozen.
    then(result, |session| unsafe {
        report_code(session, handle, false)
    })
}

unsafe extern "C" fn destroy(handle: hsa_executable_t) -> hsa_status_t {
    // SAFETY: it is destroyed only afterwards. One that was never frozen lists no kernel objects.
    guard(|| Session::running().map(|session| unsafe { report_code(session, handle, true) }));
    status(forward!(core.hsa_executable_destroy_fn(handle)))
}

unsafe fn report_code(session: &Session, handle: hsa_executable_t, is_unload: bool) {
    // SAFETY: the callers' executable outlives this call.
    let executable = unsafe { Executable::new(&session.runtime, handle) };
    for (agent, object, storage) in executable.code_objects() {
        let uri = CString::new(object.uri).unwrap_or_default();
        report(ROCPROFILER_HSA_CB_ID_CODEOBJ, |event| {
            event.codeobj = rocprofiler_hsa_callback_data_t__bindgen_ty_1__bindgen_ty_6 {
                storage_type: storage.kind,
                storage_file: storage.file,
                memory_base: storage.memory_base,
                memory_size: storage.memory_size,
                load_base: object.load_base,
                load_size: object.load_size,
                load_delta: object.load_delta as u64,
                uri_length: uri.count_bytes() as u32,
                uri: uri.as_ptr().cast_mut(),
                unload: is_unload.into(),
            };
        });
        let kind = [
            HSA_AMD_SEGMENT_GLOBAL,
            HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED,
        ];
        let address = object.load_base as *const c_void;
        allocated(
            address,
            if is_unload {
                0
            } else {
                object.load_size as usize
            },
            kind,
            true,
        );
        if !is_unload {
            granted(session, agent, address);
        }
    }
    for (object, symbol) in executable.kernels() {
        let symbol = symbol.describe(&session.runtime).symbol;
        let name = (!is_unload).then(|| CString::new(names::v1_name(&symbol)).unwrap_or_default());
        report(ROCPROFILER_HSA_CB_ID_KSYMBOL, |event| {
            // SAFETY: it is a C string. AMD's own tool keeps the copy, and releases it with `free`.
            let name = name.map(|name| unsafe { libc::strdup(name.as_ptr()) });
            event.ksymbol = rocprofiler_hsa_callback_data_t__bindgen_ty_1__bindgen_ty_5 {
                object,
                name: name.map_or(null(), <*mut c_char>::cast_const),
                name_length: symbol.len() as u32,
                unload: is_unload.into(),
            };
        });
    }
}
