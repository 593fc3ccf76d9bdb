//! Our header against the sizes, offsets and values of AMD's rocprofiler v1 on x86-64.
//! The bindings themselves assert that Rust and C agree.

use std::mem::{offset_of, size_of};

use hsa_sys::*;

macro_rules! assert_layout {
    ($type:ty, $size:literal, $($offset:literal $($field:ident).+),+) => {
        assert_eq!(size_of::<$type>(), $size, stringify!($type));
        $(assert_eq!(offset_of!($type, $($field).+), $offset, stringify!($type, $($field).+));)+
    };
}

#[test]
fn structs_match_amd() {
    assert_layout!(rocprofiler_parameter_t, 8, 0 parameter_name, 4 value);
    assert_layout!(rocprofiler_data_t, 32, 0 kind,
        8 __bindgen_anon_1.result_int64, 8 __bindgen_anon_1.result_bytes.ptr,
        16 __bindgen_anon_1.result_bytes.size, 20 __bindgen_anon_1.result_bytes.instance_count,
        24 __bindgen_anon_1.result_bytes.copy);
    assert_layout!(rocprofiler_feature_t, 72, 0 kind, 8 __bindgen_anon_1.name,
        8 __bindgen_anon_1.counter.block, 16 __bindgen_anon_1.counter.event,
        24 parameters, 32 parameter_count, 40 data);
    assert_layout!(rocprofiler_group_t, 32, 0 index, 8 features, 16 feature_count, 24 context);
    assert_layout!(rocprofiler_properties_t, 32, 0 queue, 8 queue_depth, 16 handler, 24 handler_arg);
    assert_layout!(rocprofiler_dispatch_record_t, 32, 0 dispatch, 8 begin, 16 end, 24 complete);
    assert_layout!(rocprofiler_callback_data_t, 96, 0 agent, 8 agent_index, 16 queue,
        24 queue_index, 32 queue_id, 40 completion_signal, 48 packet, 56 kernel_name,
        64 kernel_object, 72 kernel_code, 80 thread_id, 88 record);
    assert_layout!(rocprofiler_queue_callbacks_t, 24, 0 dispatch, 8 create, 16 destroy);
    assert_layout!(rocprofiler_settings_t, 56, 0 intercept_mode, 4 code_obj_tracking,
        8 memcopy_tracking, 12 trace_size, 16 trace_local, 24 timeout, 32 timestamp_on,
        36 hsa_intercepting, 40 k_concurrent, 44 opt_mode, 48 obj_dumping);
    assert_layout!(rocprofiler_info_query_t, 8, 0 info_kind, 0 trace_parameter.trace_name);
    assert_layout!(rocprofiler_info_data_t, 56, 0 agent_index, 4 kind,
        8 __bindgen_anon_1.metric.name, 16 __bindgen_anon_1.metric.instances,
        24 __bindgen_anon_1.metric.expr, 32 __bindgen_anon_1.metric.description,
        40 __bindgen_anon_1.metric.block_name, 48 __bindgen_anon_1.metric.block_counters,
        16 __bindgen_anon_1.trace.description, 24 __bindgen_anon_1.trace.parameter_count,
        8 __bindgen_anon_1.trace_parameter.code, 32 __bindgen_anon_1.trace_parameter.description);
    assert_layout!(rocprofiler_pool_entry_t, 16, 0 context, 8 payload);
    assert_layout!(rocprofiler_pool_properties_t, 24, 0 num_entries, 4 payload_bytes, 8 handler,
        16 handler_arg);
    assert_layout!(rocprofiler_hsa_callbacks_t, 48, 0 allocate, 8 device, 16 memcopy, 24 submit,
        32 ksymbol, 40 codeobj);
    assert_layout!(rocprofiler_hsa_callback_data_t, 72, 8 __bindgen_anon_1.allocate.size,
        16 __bindgen_anon_1.allocate.segment, 20 __bindgen_anon_1.allocate.global_flag,
        24 __bindgen_anon_1.allocate.is_code, 4 __bindgen_anon_1.device.id,
        8 __bindgen_anon_1.device.agent, 16 __bindgen_anon_1.device.ptr,
        16 __bindgen_anon_1.memcopy.size, 8 __bindgen_anon_1.submit.kernel_name,
        16 __bindgen_anon_1.submit.queue, 28 __bindgen_anon_1.submit.device_id,
        16 __bindgen_anon_1.ksymbol.name_length, 20 __bindgen_anon_1.ksymbol.unload,
        4 __bindgen_anon_1.codeobj.storage_file, 40 __bindgen_anon_1.codeobj.load_delta,
        48 __bindgen_anon_1.codeobj.uri_length, 56 __bindgen_anon_1.codeobj.uri,
        64 __bindgen_anon_1.codeobj.unload);
}

#[test]
fn constants_match_amd() {
    assert_eq!(
        (ROCPROFILER_VERSION_MAJOR, ROCPROFILER_VERSION_MINOR),
        (8, 0)
    );
    let features = [
        ROCPROFILER_FEATURE_KIND_METRIC,
        ROCPROFILER_FEATURE_KIND_TRACE,
        ROCPROFILER_FEATURE_KIND_SPM_MOD,
        ROCPROFILER_FEATURE_KIND_PCSMP_MOD,
    ];
    assert_eq!(features, [0, 1, 2, 4]);
    let data = [
        ROCPROFILER_DATA_KIND_UNINIT,
        ROCPROFILER_DATA_KIND_INT32,
        ROCPROFILER_DATA_KIND_INT64,
        ROCPROFILER_DATA_KIND_FLOAT,
        ROCPROFILER_DATA_KIND_DOUBLE,
        ROCPROFILER_DATA_KIND_BYTES,
    ];
    assert_eq!(data, [0, 1, 2, 3, 4, 5]);
    let modes = [
        ROCPROFILER_MODE_STANDALONE,
        ROCPROFILER_MODE_CREATEQUEUE,
        ROCPROFILER_MODE_SINGLEGROUP,
    ];
    assert_eq!(modes, [1, 2, 4]);
}

#[test]
fn aqlprofile_structs_match_amd() {
    assert_layout!(hsa_ven_amd_aqlprofile_event_t, 12, 0 block_name, 4 block_index, 8 counter_id);
    assert_layout!(hsa_ven_amd_aqlprofile_profile_t, 80, 0 agent, 8 type_, 16 events,
        24 event_count, 32 parameters, 40 parameter_count, 48 output_buffer, 64 command_buffer);
    assert_layout!(hsa_ven_amd_aqlprofile_id_query_t, 16, 0 name, 8 id, 12 instance_count);
}
