/* What programs link where AMD's ROCTx is not installed. It records nothing and needs nothing of
 * hsaprof. Under `hsaprof run` the preloaded library's functions come before these. */
#include <roctx.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Thread_local int depth;
static _Atomic roctx_range_id_t last_range;

uint32_t roctx_version_major(void) { return ROCTX_VERSION_MAJOR; }
uint32_t roctx_version_minor(void) { return ROCTX_VERSION_MINOR; }

void roctxMarkA(const char *text) {}
int roctxRangePushA(const char *text) { return depth++; }
int roctxRangePop(void) { return depth ? --depth : -1; }
roctx_range_id_t roctxRangeStartA(const char *text) { return ++last_range; }
void roctxRangeStop(roctx_range_id_t range) {}

int roctxProfilerPause(roctx_thread_id_t thread) { return 0; }
int roctxProfilerResume(roctx_thread_id_t thread) { return 0; }

int roctxGetThreadId(roctx_thread_id_t *thread) {
  if (!thread) return -1;
  *thread = syscall(SYS_gettid);
  return 0;
}

int roctxNameOsThread(const char *name) { return 0; }
int roctxNameHsaAgent(const char *name, const struct hsa_agent_s *agent) { return 0; }
int roctxNameHipDevice(const char *name, int device) { return 0; }
int roctxNameHipStream(const char *name, const struct ihipStream_t *stream) { return 0; }
