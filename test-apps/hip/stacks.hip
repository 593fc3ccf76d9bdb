// Launches from many places. A comment says how many kernels each line launches.
#include <hip/hip_runtime.h>

#include <thread>
#include <vector>

#include "check.h"

__global__ void tick(int *count) { ++*count; }
__global__ void tock(int *count) { --*count; }

static int *count;

// PyTorch calls each operator through a function with such a name.
namespace at::_ops {
struct add__Tensor {
  __attribute__((noinline)) static void call() {
    tick<<<1, 1>>>(count);
    CHECK(hipGetLastError());
  }
};
}  // namespace at::_ops

namespace solver {
__attribute__((always_inline)) inline void inlined(hipStream_t stream) {
  tick<<<1, 1, 0, stream>>>(count);  // launches 8
}

__attribute__((noinline)) void capture(hipStream_t stream) {
  inlined(stream);
  tock<<<1, 1, 0, stream>>>(count);  // launches 3
  tick<<<1, 1, 0, stream>>>(count);  // launches 3
  CHECK(hipGetLastError());
}
}  // namespace solver

int main() {
  void *small, *large, *later;
  CHECK(hipMalloc(&count, sizeof *count));
  CHECK(hipMalloc(&small, 8 << 20));  // holds 8 MiB
  CHECK(hipMalloc(&large, 32 << 20));  // holds 32 MiB
  std::vector<char> data(8 << 20);
  CHECK(hipHostRegister(data.data(), data.size(), 0));
  CHECK(hipMemcpy(small, data.data(), data.size(), hipMemcpyHostToDevice));  // copies
  CHECK(hipFree(large));
  CHECK(hipMalloc(&later, 16 << 20));

  for (int i = 0; i < 5; i++) solver::inlined(nullptr);
  at::_ops::add__Tensor::call();  // launches 1
  std::thread([] {
    tock<<<1, 1>>>(count);  // launches 1
    CHECK(hipGetLastError());
  }).join();
  CHECK(hipDeviceSynchronize());

  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t executable;
  CHECK(hipStreamCreate(&stream));
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  solver::capture(stream);
  CHECK(hipStreamEndCapture(stream, &graph));
  CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  CHECK(hipGraphDestroy(graph));
  for (int i = 0; i < 3; i++) CHECK(hipGraphLaunch(executable, stream));  // replays
  CHECK(hipStreamSynchronize(stream));
}
