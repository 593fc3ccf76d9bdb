// launch_loop COUNT: the benchmark's HIP program. It launches COUNT empty kernels and waits once.
// The line `start` on stdout marks the end of set-up, which includes one warm-up launch.
#include <dlfcn.h>
#include <hip/hip_runtime.h>

#include "check.h"

__global__ void empty() {}

int main(int argc, char **argv) {
  if (argc != 2) {
    fputs("usage: launch_loop COUNT\n", stderr);
    return 2;
  }
  const long count = atol(argv[1]);

  empty<<<1, 64>>>();
  CHECK(hipGetLastError());
  CHECK(hipDeviceSynchronize());
  puts("start");
  fflush(stdout);
  if (void *start = dlsym(RTLD_DEFAULT, "stopwatch_start")) ((void (*)())start)();

  for (long i = 0; i < count; i++) empty<<<1, 64>>>();
  CHECK(hipGetLastError());
  CHECK(hipDeviceSynchronize());
}
