/* SPDX-License-Identifier: MIT OR Apache-2.0
 * ROCTx: marks and ranges on hsaprof's timeline. Link with -lroctx64, from `hsaprof lib-dir`.
 * Text is copied at once, up to 4096 bytes. Any thread may call these, also before HSA has started. */
#ifndef HSAPROF_ROCTX_H
#define HSAPROF_ROCTX_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ROCTX_VERSION_MAJOR 4
#define ROCTX_VERSION_MINOR 1

typedef uint64_t roctx_range_id_t;
typedef uint64_t roctx_thread_id_t;
struct hsa_agent_s;
struct ihipStream_t;

uint32_t roctx_version_major(void);
uint32_t roctx_version_minor(void);

/* Marks this moment. */
void roctxMarkA(const char *text);

/* Opens a range on this thread. Returns how many were open before. */
int roctxRangePushA(const char *text);
/* Closes this thread's innermost range. Returns how many stay open, or -1 if none was. */
int roctxRangePop(void);

/* Opens a range that any thread may close, in any order. */
roctx_range_id_t roctxRangeStartA(const char *text);
void roctxRangeStop(roctx_range_id_t range);

#define roctxMark(text) roctxMarkA(text)
#define roctxRangePush(text) roctxRangePushA(text)
#define roctxRangeStart(text) roctxRangeStartA(text)

/* The rest return 0 on success. */

/* Both act on the whole process, whatever the thread id. Pauses do not nest. */
int roctxProfilerPause(roctx_thread_id_t thread);
int roctxProfilerResume(roctx_thread_id_t thread);
int roctxGetThreadId(roctx_thread_id_t *thread);

/* Names the calling thread's track. */
int roctxNameOsThread(const char *name);
/* These three are accepted, and have no effect. */
int roctxNameHsaAgent(const char *name, const struct hsa_agent_s *agent);
int roctxNameHipDevice(const char *name, int device);
int roctxNameHipStream(const char *name, const struct ihipStream_t *stream);

#ifdef __cplusplus
}
#endif

#endif
