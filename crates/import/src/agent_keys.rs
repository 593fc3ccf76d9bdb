//! The keys of an agent's JSON in rocpd, in the order of the CSV's columns.

pub const TOPOLOGY: &str = "cpu_cores_count simd_count cpu_core_id_base simd_id_base \
    max_waves_per_simd lds_size_in_kb gds_size_in_kb num_gws wave_front_size num_xcc cu_count \
    array_count num_shader_banks simd_arrays_per_engine cu_per_simd_array simd_per_cu \
    max_slots_scratch_cu gfx_target_version vendor_id device_id location_id domain \
    drm_render_minor num_sdma_engines num_sdma_xgmi_engines num_sdma_queues_per_engine \
    num_cp_queues max_engine_clk_ccompute max_engine_clk_fcompute";

/// Those inside `capability`.
pub const CAPABILITIES: &str = "HotPluggable HSAMMUPresent SharedWithGraphics \
    QueueSizePowerOfTwo QueueSize32bit QueueIdleEvent VALimit WatchPointsSupported \
    WatchPointsTotalBits DoorbellType AQLQueueDoubleMap DebugTrapSupported \
    WaveLaunchTrapOverrideSupported WaveLaunchModeSupported PreciseMemoryOperationsSupported \
    DEPRECATED_SRAM_EDCSupport Mem_EDCSupport RASEventNotify ASICRevision SRAM_EDCSupport \
    SVMAPISupported CoherentHostAccess DebugSupportedFirmware PreciseALUOperationsSupported \
    PerQueueResetSupported";

pub const LIMITS: &str = "cu_per_engine max_waves_per_cu workgroup_max_size family_id \
    grid_max_size local_mem_size hive_id gpu_id";
