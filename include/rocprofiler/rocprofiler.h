/* SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * The rocprofiler v1 API as libhsaprof.so serves it. Types have the layout of AMD's API version
 * 8.0, so programs built against either header work with this library. Only the functions that
 * the library exports are declared.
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

/* Runs once per timed dispatch, after the kernel has ended. All handlers run on one thread of the
 * library. The group is all zero for a context without features. The result is ignored. */
typedef bool (*rocprofiler_handler_t)(rocprofiler_group_t group, void* arg);

typedef struct {
  hsa_queue_t* queue;
  uint32_t queue_depth;
  rocprofiler_handler_t handler;
  void* handler_arg;
} rocprofiler_properties_t;

/* Makes a context to hand back from a dispatch callback. Features and any mode but 0 are refused. */
hsa_status_t rocprofiler_open(hsa_agent_t agent, rocprofiler_feature_t* features,
                              uint32_t feature_count, rocprofiler_t** context, uint32_t mode,
                              rocprofiler_properties_t* properties);

/* Never waits. The handler of a dispatch that is in flight still runs. NULL is accepted. */
hsa_status_t rocprofiler_close(rocprofiler_t* context);

hsa_status_t rocprofiler_get_agent(rocprofiler_t* context, hsa_agent_t* agent);

/* A context has exactly one group. */
hsa_status_t rocprofiler_group_count(const rocprofiler_t* context, uint32_t* group_count);
hsa_status_t rocprofiler_get_group(rocprofiler_t* context, uint32_t group_index,
                                   rocprofiler_group_t* group);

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
 * ROCP_HSA_INTERCEPT is 1 (no times, so no handlers) or 2. */
hsa_status_t rocprofiler_set_queue_callbacks(rocprofiler_queue_callbacks_t callbacks,
                                             void* user_data);
hsa_status_t rocprofiler_remove_queue_callbacks(void);

/* Switch the dispatch callback alone. Dispatches in flight still reach their handlers. */
hsa_status_t rocprofiler_start_queue_callbacks(void);
hsa_status_t rocprofiler_stop_queue_callbacks(void);

#ifdef __cplusplus
}
#endif

#endif
