// Runs kernels whose local arrays live in scratch memory: a small one twice, one that needs more, one
// so large that ROCr lends its scratch for a single dispatch, twice, and the small one again.
#include <hip/hip_runtime.h>

#include "check.h"

// An index that is known only at run time keeps the array out of the registers.
template <int N>
__global__ void spill(int *out, int stride) {
  volatile int local[N];
  for (int i = 0; i < 16; i++) local[i * stride] = i * threadIdx.x;
  out[threadIdx.x] = local[threadIdx.x % 16 * stride];
}

template <int N>
void run(int *out) {
  spill<N><<<1, 64>>>(out, N / 16);
  CHECK(hipGetLastError());
  CHECK(hipDeviceSynchronize());
  for (int lane = 0; lane < 64; lane++) {
    EXPECT(out[lane] == lane % 16 * lane);
    out[lane] = -1;
  }
}

int main() {
  int *out;
  CHECK(hipHostMalloc(&out, 64 * sizeof(int)));
  run<64>(out);
  run<64>(out);
  run<256>(out);
  run<4096>(out);
  run<4096>(out);
  run<64>(out);
  puts("PASS");
}
