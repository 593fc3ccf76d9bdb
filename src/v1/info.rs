//! Lists what can be collected.

// These are C entry points. Each pointer is null or what the header says it is.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_void};
use std::ptr::null;

use hsa_sys::*;
use hsaprof_metrics::Entry;

use super::{Result, entry, gpu, output, platform};
use crate::counters::Gpu;

type Info = rocprofiler_info_data_t;
type Callback = Option<unsafe extern "C" fn(Info, *mut c_void) -> hsa_status_t>;

/// A string that lasts for ever. Null for an empty one, unless `is_required`.
fn static_text(text: &str, is_required: bool) -> *const c_char {
    if text.is_empty() && !is_required {
        return null();
    }
    let (text, mut texts) = (
        CString::new(text).unwrap_or_default(),
        super::API.texts.lock(),
    );
    texts.insert(text.clone());
    texts.get(&text).map_or(null(), |kept| kept.as_ptr())
}

fn metric(gpu: Gpu, entry: &Entry) -> Info {
    let limits = (!entry.block.is_empty()).then(|| gpu.limits(&entry.block));
    let limits = limits.flatten();
    let mut info = Info::default();
    info.__bindgen_anon_1.metric = rocprofiler_info_data_t__bindgen_ty_1__bindgen_ty_1 {
        name: static_text(&entry.name, true),
        instances: limits.map_or(1, |limits| limits.instances),
        expr: static_text(&entry.expression, false),
        description: static_text(&entry.description, true),
        block_name: static_text(&entry.block, false),
        block_counters: limits.map_or(0, |limits| limits.slots),
    };
    info
}

fn trace() -> Info {
    let mut info = Info::default();
    info.__bindgen_anon_1.trace = rocprofiler_info_data_t__bindgen_ty_1__bindgen_ty_2 {
        name: c"TT".as_ptr(),
        description: c"Thread trace, which this library cannot collect".as_ptr(),
        parameter_count: 5,
    };
    info
}

/// A hardware counter counts once for each instance of its block.
fn metric_count(gpu: Gpu) -> Result<u32> {
    let dictionary = gpu.dictionary()?;
    gpu.platform.aqlprofile()?;
    let names = |entry: &Entry| match (!entry.block.is_empty()).then(|| gpu.limits(&entry.block)) {
        Some(Some(limits)) => limits.instances,
        _ => 1,
    };
    Ok(dictionary.entries().map(names).sum::<u32>() + dictionary.constant_count() as u32)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_get_info(
    agent: Option<&hsa_agent_t>,
    kind: rocprofiler_info_kind_t,
    data: *mut c_void,
) -> hsa_status_t {
    entry(|| {
        let (gpu, out) = (gpu(*agent.ok_or("the agent is NULL")?)?, output(data)?);
        let count = match kind {
            ROCPROFILER_INFO_KIND_METRIC_COUNT => metric_count(gpu)?,
            ROCPROFILER_INFO_KIND_TRACE_COUNT => 1,
            _ => return Err("the kind must be METRIC_COUNT or TRACE_COUNT".into()),
        };
        // SAFETY: for both kinds it is the caller's place for a u32.
        unsafe { out.cast().write(count) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_iterate_info(
    agent: Option<&hsa_agent_t>,
    kind: rocprofiler_info_kind_t,
    callback: Callback,
    data: *mut c_void,
) -> hsa_status_t {
    let mut refusal = None;
    let status = entry(|| {
        let callback = callback.ok_or("the callback is NULL")?;
        let gpus = match agent {
            Some(&agent) => vec![gpu(agent)?],
            None => platform()?.gpus().collect(),
        };
        for gpu in gpus {
            let infos = match kind {
                ROCPROFILER_INFO_KIND_METRIC => {
                    gpu.platform.aqlprofile()?;
                    gpu.dictionary()?
                        .entries()
                        .map(|entry| metric(gpu, entry))
                        .collect()
                }
                ROCPROFILER_INFO_KIND_TRACE => vec![trace()],
                _ => return Err("the kind must be METRIC or TRACE".into()),
            };
            for mut info in infos {
                (info.kind, info.agent_index) = (kind, gpu.platform.v1_agent_index(gpu.agent()));
                // SAFETY: the client gave the callback for this call.
                match unsafe { callback(info, data) } {
                    HSA_STATUS_SUCCESS => {}
                    HSA_STATUS_INFO_BREAK => break,
                    status => {
                        refusal = Some(status);
                        return Err("the callback failed".into());
                    }
                }
            }
        }
        Ok(())
    });
    refusal.unwrap_or(status)
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_query_info(
    _agent: Option<&hsa_agent_t>,
    _query: rocprofiler_info_query_t,
    _callback: Callback,
    _data: *mut c_void,
) -> hsa_status_t {
    entry(|| Err("no query is defined; use rocprofiler_iterate_info".into()))
}
