/* Preloaded. Each write of the profiler's writer thread to a capture takes WRITE_MS. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset) {
  char thread[16];
  prctl(PR_GET_NAME, thread);
  if (!strcmp(thread, "hsaprof-write"))
    for (long ms = atol(getenv("WRITE_MS")); ms > 0; ms--) usleep(1000);
  return syscall(SYS_pwrite64, file, bytes, count, offset);
}
