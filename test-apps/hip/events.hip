// Times one kernel with events attached to its launch, and one with events recorded around it.
// Prints both times, in nanoseconds.
#include <hip/hip_runtime.h>
// This header needs the one above.
#include <hip/hip_ext.h>

#include "check.h"

__global__ void attached() {}
__global__ void surrounded() {}

void print_elapsed(hipEvent_t start, hipEvent_t stop) {
  float milliseconds;
  CHECK(hipEventSynchronize(stop));
  CHECK(hipEventElapsedTime(&milliseconds, start, stop));
  printf("%.0f\n", milliseconds * 1e6);
}

int main() {
  hipEvent_t events[4];
  for (hipEvent_t &event : events) CHECK(hipEventCreate(&event));

  hipExtLaunchKernelGGL(attached, dim3(1), dim3(64), 0, nullptr, events[0], events[1], 0);
  print_elapsed(events[0], events[1]);

  CHECK(hipEventRecord(events[2], nullptr));
  surrounded<<<1, 64>>>();
  CHECK(hipEventRecord(events[3], nullptr));
  print_elapsed(events[2], events[3]);
}
