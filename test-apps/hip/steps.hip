// steps WORKGROUPS LAUNCHES WAIT_US: twenty marked steps, each of some launches and a wait on the host.
#include <hip/hip_runtime.h>
#include <unistd.h>

#include "../../include/roctx.h"
#include "check.h"

__global__ void layer(float *values) { values[threadIdx.x] += 1; }

int main(int, char **arguments) {
  int workgroups = atoi(arguments[1]), launches = atoi(arguments[2]), wait_us = atoi(arguments[3]);
  float *values;
  CHECK(hipMalloc(&values, 64 * sizeof(float)));
  for (int step = 0; step < 20; step++) {
    roctxRangePush("step");
    for (int launch = 0; launch < launches; launch++) layer<<<workgroups, 64>>>(values);
    CHECK(hipDeviceSynchronize());
    usleep(wait_us);
    roctxRangePop();
  }
}
