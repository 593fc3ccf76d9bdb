// Overwrites HSA_TOOLS_LIB before the runtime starts, then runs one kernel. Prints the value of
// HSA_TOOLS_ROCPROFILER_V1_TOOLS.
#include <hip/hip_runtime.h>

#include "check.h"

__global__ void only() {}

// This priority comes before the constructor that registers the kernel with HIP.
__attribute__((constructor(101))) static void overwrite() { setenv("HSA_TOOLS_LIB", "", 1); }

int main() {
  only<<<1, 64>>>();
  CHECK(hipDeviceSynchronize());
  const char *value = getenv("HSA_TOOLS_ROCPROFILER_V1_TOOLS");
  printf("HSA_TOOLS_ROCPROFILER_V1_TOOLS=%s\n", value ? value : "unset");
}
