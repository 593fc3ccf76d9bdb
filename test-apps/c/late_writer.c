/* late_writer CODE_OBJECT: holds up a write of the profiler from before a copy until after hsa_shut_down.
 * The copy's signal is never destroyed. */
#define _GNU_SOURCE
#include <hsa/hsa_ext_amd.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "gpu.h"

static atomic_bool is_holding, is_held;
static atomic_int writes;

ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset) {
  char thread[16];
  prctl(PR_GET_NAME, thread);
  if (!strcmp(thread, "hsaprof-write")) {
    if (is_holding) is_held = true;
    AWAIT(!is_holding);
    writes++;
  }
  return syscall(SYS_pwrite64, file, bytes, count, offset);
}

static hsa_status_t note_pool(hsa_amd_memory_pool_t pool, void *result) {
  *(hsa_amd_memory_pool_t *)result = pool;
  return HSA_STATUS_INFO_BREAK;
}

int main(int argc, char **argv) {
  hsa_amd_memory_pool_t pool;
  char *memory;
  start_gpu(argv[1]);
  hsa_amd_agent_iterate_memory_pools(gpu, note_pool, &pool);
  CHECK(hsa_amd_memory_pool_allocate(pool, 8192, 0, (void **)&memory));
  is_holding = true;
  await(dispatch());
  AWAIT(is_held);
  hsa_signal_t signal = new_signal();
  CHECK(hsa_amd_memory_async_copy(memory, gpu, memory + 4096, gpu, 4096, 0, NULL, signal));
  await(signal);
  CHECK(hsa_shut_down());
  int before = writes;
  is_holding = false;
  /* The write that was held, and the next, which comes after the writer has looked at the copies. */
  AWAIT(writes >= before + 2);
}
