// One cooperative launch, then output that only exit() flushes.
#include <hip/hip_runtime.h>

#include "check.h"

__global__ void together() {}

int main() {
  CHECK(hipLaunchCooperativeKernel((void *)together, dim3(1), dim3(1), nullptr, 0, 0));
  CHECK(hipDeviceSynchronize());
  fputs("42\n", fopen("result.txt", "w"));
}
