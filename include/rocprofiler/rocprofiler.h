/* SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * The rocprofiler v1 API as libhsaprof.so serves it. Types have the layout of AMD's API version
 * 8.0, so programs built against either header work with this library. Thread trace is the one
 * part that is missing.
 *
 * A function that fails returns an HSA error and leaves a message for rocprofiler_error_string. */
#ifndef HSAPROF_ROCPROFILER_H
#define HSAPROF_ROCPROFILER_H

#include <hsa/amd_hsa_kernel_code.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ven_amd_aqlprofile.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ROCPROFILER_VERSION_MAJOR 8
#define ROCPROFILER_VERSION_MINOR 0

#ifdef __cplusplus
extern "C" {
#endif

uint32_t rocprofiler_version_major(void);
uint32_t rocprofiler_version_minor(void);

/* The calling thread's last message, or "". It is valid until that thread's next failure. */
hsa_status_t rocprofiler_error_string(const char** message);

/* ---- Tool libraries ---- */

/* The library that ROCP_TOOL_LIB names is loaded inside hsa_init. It exports
 *
 *   void OnLoadTool(void);    or    void OnLoadToolProp(rocprofiler_settings_t* settings);
 *   void OnUnloadTool(void);        runs in the last hsa_shut_down, and not at exit
 *
 * Settings without a comment have no effect. */
typedef struct {
  uint32_t intercept_mode;
  uint32_t code_obj_tracking;
  uint32_t memcopy_tracking;
  uint32_t trace_size;
  uint32_t trace_local;
  uint64_t timeout;
  uint32_t timestamp_on;     /* whether dispatches get a record */
  uint32_t hsa_intercepting; /* enables the HSA callbacks other than `submit` */
  uint32_t k_concurrent;     /* turns timestamps on; counted kernels still run one at a time */
  uint32_t opt_mode;         /* the dispatch callback gets no record, thread or kernel_* fields */
  uint32_t obj_dumping;
} rocprofiler_settings_t;

/* ---- Features: what a context collects besides times ---- */

typedef enum {
  ROCPROFILER_FEATURE_KIND_METRIC = 0,
  ROCPROFILER_FEATURE_KIND_TRACE = 1,
  ROCPROFILER_FEATURE_KIND_SPM_MOD = 2,
  ROCPROFILER_FEATURE_KIND_PCSMP_MOD = 4
} rocprofiler_feature_kind_t;

typedef enum {
  ROCPROFILER_DATA_KIND_UNINIT = 0,
  ROCPROFILER_DATA_KIND_INT32 = 1,
  ROCPROFILER_DATA_KIND_INT64 = 2,
  ROCPROFILER_DATA_KIND_FLOAT = 3,
  ROCPROFILER_DATA_KIND_DOUBLE = 4,
  ROCPROFILER_DATA_KIND_BYTES = 5
} rocprofiler_data_kind_t;

typedef hsa_ven_amd_aqlprofile_parameter_t rocprofiler_parameter_t;

typedef struct {
  rocprofiler_data_kind_t kind; /* selects the member below */
  union {
    uint32_t result_int32;
    uint64_t result_int64;
    float result_float;
    double result_double;
    struct {
      void* ptr;
      uint32_t size;
      uint32_t instance_count;
      bool copy;
    } result_bytes;
  };
} rocprofiler_data_t;

/* A metric's name is NAME, NAME[instance], BLOCK:event or BLOCK[instance]:event. A hardware counter
 * without an instance is the sum of all. Hardware counters give INT64, derived metrics DOUBLE. */
typedef struct {
  rocprofiler_feature_kind_t kind;
  union {
    const char* name;
    struct {
      const char* block;
      uint32_t event;
    } counter;
  };
  const rocprofiler_parameter_t* parameters;
  uint32_t parameter_count;
  rocprofiler_data_t data;
} rocprofiler_feature_t;

typedef void rocprofiler_feature_set_t;

/* ---- Contexts ---- */

typedef void rocprofiler_t;

/* `features` are the hardware counters: the program's own entries for those that it named, and the
 * library's for the other inputs of its metrics. They last until the context is closed. */
typedef struct {
  unsigned index;
  rocprofiler_feature_t** features;
  uint32_t feature_count;
  rocprofiler_t* context;
} rocprofiler_group_t;

typedef enum {
  ROCPROFILER_MODE_STANDALONE = 1,
  ROCPROFILER_MODE_CREATEQUEUE = 2,
  ROCPROFILER_MODE_SINGLEGROUP = 4
} rocprofiler_mode_t;

/* Runs once per timed or counted dispatch, after the kernel has ended. All handlers run on one
 * thread of the library.
 * The group is all zero for a context without features. The result is ignored. */
typedef bool (*rocprofiler_handler_t)(rocprofiler_group_t group, void* arg);

typedef struct {
  hsa_queue_t* queue;
  uint32_t queue_depth;
  rocprofiler_handler_t handler;
  void* handler_arg;
} rocprofiler_properties_t;

/* Mode 0 makes a context to hand back from a dispatch callback. Any other mode includes STANDALONE,
 * and uses properties->queue, which CREATEQUEUE creates. The features are borrowed until the context
 * is closed, and results are written into them. If they need several passes, the call prints a
 * split on stdout and fails. */
hsa_status_t rocprofiler_open(hsa_agent_t agent, rocprofiler_feature_t* features,
                              uint32_t feature_count, rocprofiler_t** context, uint32_t mode,
                              rocprofiler_properties_t* properties);

/* Does not wait for a dispatch. The handler of a dispatch that is in flight still runs. NULL is accepted. */
hsa_status_t rocprofiler_close(rocprofiler_t* context);

hsa_status_t rocprofiler_get_agent(rocprofiler_t* context, hsa_agent_t* agent);

/* A context has exactly one group. */
hsa_status_t rocprofiler_group_count(const rocprofiler_t* context, uint32_t* group_count);
hsa_status_t rocprofiler_get_group(rocprofiler_t* context, uint32_t group_index,
                                   rocprofiler_group_t* group);

/* Standalone contexts only: put that packet on the context's queue, and return at once. Counts are
 * totals since the start. Stopping also reads. One context of a GPU can be started at a time. */
hsa_status_t rocprofiler_start(rocprofiler_t* context, uint32_t group_index);
hsa_status_t rocprofiler_stop(rocprofiler_t* context, uint32_t group_index);
hsa_status_t rocprofiler_read(rocprofiler_t* context, uint32_t group_index);

/* Waits for the context's last dispatch, read or stop, and fills the hardware counters. Inside a
 * handler it gives those of that handler's dispatch. */
hsa_status_t rocprofiler_get_data(rocprofiler_t* context, uint32_t group_index);

/* After rocprofiler_get_data: fills the derived metrics. */
hsa_status_t rocprofiler_get_metrics(const rocprofiler_t* context);

/* Readies a context for another dispatch, which here it always is. */
hsa_status_t rocprofiler_reset(rocprofiler_t* context, uint32_t group_index);

hsa_status_t rocprofiler_group_start(rocprofiler_group_t* group);
hsa_status_t rocprofiler_group_stop(rocprofiler_group_t* group);
hsa_status_t rocprofiler_group_read(rocprofiler_group_t* group);
hsa_status_t rocprofiler_group_get_data(rocprofiler_group_t* group);

/* No context has a trace feature, so the callback is never called. */
typedef hsa_ven_amd_aqlprofile_data_callback_t rocprofiler_trace_data_callback_t;
hsa_status_t rocprofiler_iterate_trace_data(rocprofiler_t* context,
                                            rocprofiler_trace_data_callback_t callback, void* data);

/* ---- Clocks ---- */

typedef enum {
  ROCPROFILER_TIME_ID_CLOCK_REALTIME = 0,
  ROCPROFILER_TIME_ID_CLOCK_REALTIME_COARSE = 1,
  ROCPROFILER_TIME_ID_CLOCK_MONOTONIC = 2,
  ROCPROFILER_TIME_ID_CLOCK_MONOTONIC_COARSE = 3,
  ROCPROFILER_TIME_ID_CLOCK_MONOTONIC_RAW = 4
} rocprofiler_time_id_t;

/* Moves a record's time onto a Linux clock, by an offset measured once. Outputs may be NULL. */
hsa_status_t rocprofiler_get_time(rocprofiler_time_id_t time_id, uint64_t timestamp,
                                  uint64_t* value_ns, uint64_t* error_ns);

/* ---- Queue callbacks ---- */

/* Nanoseconds on the HSA system clock. The library takes each record from malloc, writes
 * `complete` last, and never touches it again: it is the program's to free. */
typedef struct {
  uint64_t dispatch;
  uint64_t begin;
  uint64_t end;
  uint64_t complete;
} rocprofiler_dispatch_record_t;

/* This struct and `packet` last until the callback returns, `kernel_name` for ever. */
typedef struct {
  hsa_agent_t agent;
  uint32_t agent_index; /* the position among GPUs; from ROCm 5.4, the driver's node id */
  const hsa_queue_t* queue;
  uint64_t queue_index;
  uint32_t queue_id;              /* counts intercepted queues from 0 */
  hsa_signal_t completion_signal; /* the program's own; may be 0 */
  const hsa_kernel_dispatch_packet_t* packet;
  const char* kernel_name;
  uint64_t kernel_object;
  const amd_kernel_code_t* kernel_code;
  uint32_t thread_id;
  const rocprofiler_dispatch_record_t* record; /* NULL unless ROCP_HSA_INTERCEPT is 2 */
} rocprofiler_callback_data_t;

/* Runs inside the doorbell store, before the GPU sees the packet. To profile the dispatch, fill
 * `group` with rocprofiler_get_group and return success. */
typedef hsa_status_t (*rocprofiler_callback_t)(const rocprofiler_callback_data_t* callback_data,
                                               void* user_data, rocprofiler_group_t* group);

/* Any member may be NULL. A failure of `create` or `destroy` fails the HSA call. */
typedef struct {
  rocprofiler_callback_t dispatch;
  hsa_status_t (*create)(hsa_queue_t* queue, void* user_data);
  hsa_status_t (*destroy)(hsa_queue_t* queue, void* user_data);
} rocprofiler_queue_callbacks_t;

/* Installs and starts the callbacks. It may be called before hsa_init. They run only when
 * ROCP_HSA_INTERCEPT is 1 (no times, so handlers only for contexts with features) or 2. */
hsa_status_t rocprofiler_set_queue_callbacks(rocprofiler_queue_callbacks_t callbacks,
                                             void* user_data);
hsa_status_t rocprofiler_remove_queue_callbacks(void);

/* Switch the dispatch callback alone. Dispatches in flight still reach their handlers. */
hsa_status_t rocprofiler_start_queue_callbacks(void);
hsa_status_t rocprofiler_stop_queue_callbacks(void);

/* hsa_queue_create, for a queue whose dispatches are offered and timed whatever ROCP_HSA_INTERCEPT
 * says. The runtime must have loaded the library as a tool. */
hsa_status_t rocprofiler_queue_create_profiled(
    hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
    void (*callback)(hsa_status_t status, hsa_queue_t* source, void* data), void* data,
    uint32_t private_segment_size, uint32_t group_segment_size, hsa_queue_t** queue);

/* ---- What can be collected ---- */

typedef enum {
  ROCPROFILER_INFO_KIND_METRIC = 0,
  ROCPROFILER_INFO_KIND_METRIC_COUNT = 1,
  ROCPROFILER_INFO_KIND_TRACE = 2,
  ROCPROFILER_INFO_KIND_TRACE_COUNT = 3,
  ROCPROFILER_INFO_KIND_TRACE_PARAMETER = 4,
  ROCPROFILER_INFO_KIND_TRACE_PARAMETER_COUNT = 5
} rocprofiler_info_kind_t;

typedef union {
  rocprofiler_info_kind_t info_kind;
  struct {
    const char* trace_name;
  } trace_parameter;
} rocprofiler_info_query_t;

/* Its strings last for ever. */
typedef struct {
  uint32_t agent_index;
  rocprofiler_info_kind_t kind;
  union {
    struct {
      const char* name;
      uint32_t instances;
      const char* expr; /* NULL for a hardware counter */
      const char* description;
      const char* block_name; /* NULL for a derived metric */
      uint32_t block_counters;
    } metric;
    struct {
      const char* name;
      const char* description;
      uint32_t parameter_count;
    } trace;
    struct {
      uint32_t code;
      const char* trace_name;
      const char* parameter_name;
      const char* description;
    } trace_parameter;
  };
} rocprofiler_info_data_t;

/* Writes a uint32_t: for METRIC_COUNT the number of metrics, with each instance and each constant,
 * and for TRACE_COUNT 1. */
hsa_status_t rocprofiler_get_info(const hsa_agent_t* agent, rocprofiler_info_kind_t kind,
                                  void* data);

/* Lists METRIC or TRACE, for all GPUs if `agent` is NULL. HSA_STATUS_INFO_BREAK ends a GPU's list. */
hsa_status_t rocprofiler_iterate_info(const hsa_agent_t* agent, rocprofiler_info_kind_t kind,
                                      hsa_status_t (*callback)(const rocprofiler_info_data_t info,
                                                               void* data),
                                      void* data);

/* Always fails, as AMD's does. */
hsa_status_t rocprofiler_query_info(const hsa_agent_t* agent, rocprofiler_info_query_t query,
                                    hsa_status_t (*callback)(const rocprofiler_info_data_t info,
                                                             void* data),
                                    void* data);

/* ---- Pools: rings of contexts that share one array of features ---- */

typedef void rocprofiler_pool_t;

typedef struct {
  rocprofiler_t* context;
  void* payload; /* aligned to 64 bytes, and zeroed once */
} rocprofiler_pool_entry_t;

/* Handlers run one at a time, in the order of fetching. The entry is reused once it returns. */
typedef bool (*rocprofiler_pool_handler_t)(const rocprofiler_pool_entry_t* entry, void* arg);

typedef struct {
  uint32_t num_entries;
  uint32_t payload_bytes;
  rocprofiler_pool_handler_t handler;
  void* handler_arg;
} rocprofiler_pool_properties_t;

hsa_status_t rocprofiler_pool_open(hsa_agent_t agent, rocprofiler_feature_t* features,
                                   uint32_t feature_count, rocprofiler_pool_t** pool, uint32_t mode,
                                   rocprofiler_pool_properties_t* properties);

/* Closes all its contexts. No handler runs afterwards. */
hsa_status_t rocprofiler_pool_close(rocprofiler_pool_t* pool);

/* Gives the next entry, and waits while all are in use. Its context must go to a dispatch. */
hsa_status_t rocprofiler_pool_fetch(rocprofiler_pool_t* pool, rocprofiler_pool_entry_t* entry);

/* Has the handlers run for the dispatches that have completed. It does not wait for others. */
hsa_status_t rocprofiler_pool_flush(rocprofiler_pool_t* pool);

/* ---- HSA callbacks ---- */

typedef enum {
  ROCPROFILER_HSA_CB_ID_ALLOCATE = 0,
  ROCPROFILER_HSA_CB_ID_DEVICE = 1,
  ROCPROFILER_HSA_CB_ID_MEMCOPY = 2,
  ROCPROFILER_HSA_CB_ID_SUBMIT = 3,
  ROCPROFILER_HSA_CB_ID_KSYMBOL = 4,
  ROCPROFILER_HSA_CB_ID_CODEOBJ = 5
} rocprofiler_hsa_cb_id_t;

/* Valid during the callback. */
typedef struct {
  union {
    struct {
      const void* ptr;
      size_t size; /* 0 when it is freed */
      hsa_amd_segment_t segment;
      hsa_amd_memory_pool_global_flag_t global_flag;
      int is_code;
    } allocate;
    struct { /* an agent has gained access to `ptr` */
      hsa_device_type_t type;
      uint32_t id;
      hsa_agent_t agent;
      const void* ptr;
    } device;
    struct {
      const void* dst;
      const void* src;
      size_t size;
    } memcopy;
    struct {
      const void* packet;
      const char* kernel_name; /* NULL unless it is a kernel dispatch */
      hsa_queue_t* queue;
      uint32_t device_type;
      uint32_t device_id;
    } submit;
    struct {
      uint64_t object;
      const char* name;     /* demangled, and the program's to free; NULL on unload */
      uint32_t name_length; /* of the mangled name */
      int unload;
    } ksymbol;
    struct {
      uint32_t storage_type;
      int storage_file;
      uint64_t memory_base;
      uint64_t memory_size;
      uint64_t load_base;
      uint64_t load_size;
      uint64_t load_delta;
      uint32_t uri_length;
      char* uri;
      int unload;
    } codeobj;
  };
} rocprofiler_hsa_callback_data_t;

/* The result is ignored. HSA calls made inside one raise no further callbacks. */
typedef hsa_status_t (*rocprofiler_hsa_callback_fun_t)(rocprofiler_hsa_cb_id_t id,
                                                       const rocprofiler_hsa_callback_data_t* data,
                                                       void* arg);

typedef struct {
  rocprofiler_hsa_callback_fun_t allocate;
  rocprofiler_hsa_callback_fun_t device;
  rocprofiler_hsa_callback_fun_t memcopy;
  rocprofiler_hsa_callback_fun_t submit;
  rocprofiler_hsa_callback_fun_t ksymbol;
  rocprofiler_hsa_callback_fun_t codeobj;
} rocprofiler_hsa_callbacks_t;

/* `submit` sees each packet of an intercepted queue. The others need settings->hsa_intercepting. */
hsa_status_t rocprofiler_set_hsa_callbacks(rocprofiler_hsa_callbacks_t callbacks, void* arg);

#ifdef __cplusplus
}
#endif

#endif
