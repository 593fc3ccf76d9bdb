/* SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * Hardware counters and derived metrics for each kernel dispatch, from libhsaprof.so.
 *
 * The runtime must load the library as a tool, through HSA_TOOLS_LIB or LD_PRELOAD, and hsa_init
 * must have returned. Handles end with the last hsa_shut_down. Any thread may call any function. */
#ifndef HSAPROF_H
#define HSAPROF_H

#include <hsa/hsa.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  HSAPROF_SUCCESS = 0,
  HSAPROF_ERROR = 1, /* any other cause, such as a missing aqlprofile library */
  HSAPROF_ERROR_INVALID_ARGUMENT = 2,
  HSAPROF_ERROR_NOT_LOADED = 3,
  HSAPROF_ERROR_COUNTER_NOT_FOUND = 4,
  HSAPROF_ERROR_EXCEEDS_HARDWARE_LIMIT = 5,
  HSAPROF_ERROR_PROFILE_NOT_FOUND = 6,
  HSAPROF_ERROR_CONTEXT_NOT_FOUND = 7,
  HSAPROF_ERROR_CONTEXT_INVALID = 8,
  HSAPROF_ERROR_CONTEXT_CONFLICT = 9
} hsaprof_status_t;

/* Explains the calling thread's last failure. It is valid until that thread's next one. */
const char* hsaprof_error_string(void);

/* ---- Profiles: a GPU, and metrics that fit one pass on it ---- */

typedef struct {
  uint64_t handle;
} hsaprof_profile_t;

/* Everything is checked here, and nothing inside a dispatch. Names are those of `hsaprof counters`.
 * A hardware counter is the sum of its instances, and NAME[3] is one of them. */
hsaprof_status_t hsaprof_create_profile(hsa_agent_t agent, const char* const* names, size_t count,
                                        hsaprof_profile_t* profile);

/* Contexts that were configured with it keep it. */
hsaprof_status_t hsaprof_destroy_profile(hsaprof_profile_t profile);

/* ---- Contexts: a profile and a callback for each GPU, started and stopped together ---- */

typedef struct {
  uint64_t handle;
} hsaprof_context_t;

/* Valid during the callback. Later releases may add members at the end. */
typedef struct {
  uint64_t dispatch_id; /* counts the dispatches of the process from 0 */
  hsa_agent_t agent;
  uint32_t queue_id;  /* counts its queues from 0 */
  uint32_t thread_id; /* of the submitter */
  const char* kernel_name;
  uint64_t kernel_object;
  uint32_t grid_size[3]; /* in work-items */
  uint32_t workgroup_size[3];
  uint64_t begin_ns; /* on CLOCK_BOOTTIME; both are 0 if the GPU gave no times */
  uint64_t end_ns;
  hsaprof_profile_t profile;
  size_t value_count;       /* that of the profile's names, or 0 if `error` is set */
  const char* const* names; /* as the profile was given them */
  const double* values;
  const char* error; /* NULL, or why this dispatch has no values */
} hsaprof_dispatch_t;

/* Runs once for each dispatch, after it has ended, on one thread of the library. */
typedef void (*hsaprof_dispatch_callback_t)(const hsaprof_dispatch_t* dispatch, void* user_data);

hsaprof_status_t hsaprof_create_context(hsaprof_context_t* context);

/* Stops it, and delivers the dispatches that have completed. Its callbacks do not run afterwards,
 * so their data may be freed. */
hsaprof_status_t hsaprof_destroy_context(hsaprof_context_t context);

/* Counts `profile` for each dispatch on its GPU, in place of what the context had for that GPU.
 * A profile may serve many contexts. Under `hsaprof run` the values also go into the capture, so the
 * callback may be NULL. Gives CONTEXT_INVALID while the context is started. */
hsaprof_status_t hsaprof_configure_dispatch(hsaprof_context_t context, hsaprof_profile_t profile,
                                            hsaprof_dispatch_callback_t callback, void* user_data);

/* Affects dispatches that are submitted from now on. Each of its GPUs then runs one kernel at a
 * time. Gives CONTEXT_CONFLICT while another context counts, as that of `hsaprof run --pmc` does,
 * and CONTEXT_INVALID if it has no profile. Starting or stopping it twice has no effect. */
hsaprof_status_t hsaprof_start_context(hsaprof_context_t context);

/* Does not wait. Dispatches in flight still reach their callbacks. */
hsaprof_status_t hsaprof_stop_context(hsaprof_context_t context);

/* Returns once the callbacks of all dispatches that have completed have run. */
hsaprof_status_t hsaprof_flush(void);

#ifdef __cplusplus
}
#endif

#endif
