// A small solver with faults for the findings to name: the host prepares each batch while the GPU
// waits, one kernel runs as a single workgroup, and another keeps an array in scratch memory.
#include <hip/hip_runtime.h>

#include <chrono>
#include <thread>

#include "../../include/roctx.h"
#include "check.h"

constexpr int THREADS = 256, CELLS = 256 * THREADS, STEPS = 6;

__global__ void advect(const int *in, int *out) {
  int cell = blockIdx.x * THREADS + threadIdx.x;
  out[cell] = (in[cell] + in[(cell + 1) % CELLS]) / 2;
}

// An index that is known only at run time keeps the array out of the registers.
__global__ void limit_slopes(int *cells, int stride) {
  volatile int nearby[64];
  int cell = blockIdx.x * THREADS + threadIdx.x;
  for (int i = 0; i < 4; i++) nearby[i * stride] = cells[cell];
  cells[cell] = nearby[threadIdx.x % 4 * stride];
}

__global__ void total_mass(const int *cells, int *sum) {
  int own = 0;
  for (int cell = threadIdx.x; cell < 8 * CELLS; cell += THREADS) own += cells[cell % CELLS];
  atomicAdd(sum, own / 8);
}

int main() {
  int *batch, *in, *out, *sum;
  CHECK(hipHostMalloc(&batch, CELLS * sizeof(int)));
  CHECK(hipHostMalloc(&sum, sizeof(int)));
  CHECK(hipMalloc(&in, CELLS * sizeof(int)));
  CHECK(hipMalloc(&out, CELLS * sizeof(int)));
  for (int step = 1; step <= STEPS; step++) {
    roctxRangePush("load batch");
    std::this_thread::sleep_for(std::chrono::milliseconds(150));
    std::fill_n(batch, CELLS, step);
    roctxRangePop();

    roctxRangePush("solve");
    *sum = 0;
    CHECK(hipMemcpy(in, batch, CELLS * sizeof(int), hipMemcpyHostToDevice));
    advect<<<CELLS / THREADS, THREADS>>>(in, out);
    limit_slopes<<<CELLS / THREADS, THREADS>>>(out, 16);
    total_mass<<<1, THREADS>>>(out, sum);
    CHECK(hipDeviceSynchronize());
    roctxRangePop();
    EXPECT(*sum == step * CELLS);
  }
  puts("PASS");
}
