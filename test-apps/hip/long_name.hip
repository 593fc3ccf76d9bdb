// Runs a kernel whose name is 64 KiB of `k`.
#include <hip/hip_runtime.h>

#include "check.h"

#define PASTE(a) a##a##a##a
#define X4(a) PASTE(a)
#define NAME X4(X4(X4(X4(X4(X4(X4(X4(k))))))))

extern "C" __global__ void NAME() {}

int main() {
  NAME<<<1, 1>>>();
  CHECK(hipDeviceSynchronize());
}
