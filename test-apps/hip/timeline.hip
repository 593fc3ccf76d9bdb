// A little of everything that is traced, in marker ranges: allocations, copies, launches from two
// threads and from a graph, a stream callback, and a kernel that needs scratch memory.
#include <hip/hip_runtime.h>

#include <thread>

#include "../../include/roctx.h"
#include "check.h"

constexpr int COUNT = 1 << 18, BYTES = COUNT * sizeof(int), ROW = 4096, LEAKED = 3 << 20;

__global__ void add(int *data) { data[threadIdx.x] += 1; }
__global__ void worker(int *data) { data[threadIdx.x] += 10; }
__global__ void node(int *data) { data[threadIdx.x] += 100; }

__global__ void spill(int *data, int stride) {
  volatile int local[64];
  for (int i = 0; i < 16; i++) local[i * stride] = 1000;
  data[threadIdx.x] += local[threadIdx.x % 16 * stride];
}

struct Range {
  Range(const char *text) { roctxRangePush(text); }
  ~Range() { roctxRangePop(); }
};

int main() {
  Range all("main");
  int *host, *device, *leaked, callbacks = 0;
  hipStream_t stream;
  CHECK(hipHostMalloc(&host, BYTES));
  CHECK(hipMalloc(&device, BYTES));
  CHECK(hipMalloc(&leaked, LEAKED));
  CHECK(hipStreamCreate(&stream));
  for (int i = 0; i < COUNT; i++) host[i] = i;
  {
    Range range("upload");
    CHECK(hipMemcpyAsync(device, host, BYTES, hipMemcpyHostToDevice, stream));
  }
  for (int step = 0; step < 3; step++) {
    Range range("step");
    add<<<1, 64, 0, stream>>>(device);
    auto count = [](hipStream_t, hipError_t, void *callbacks) { ++*(int *)callbacks; };
    CHECK(hipStreamAddCallback(stream, count, &callbacks, 0));
  }
  CHECK(hipStreamSynchronize(stream));

  std::thread([&] {
    roctxNameOsThread("helper");
    worker<<<1, 64, 0, stream>>>(device);
  }).join();

  hipGraph_t graph;
  hipGraphExec_t executable;
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  for (int i = 0; i < 2; i++) node<<<1, 64, 0, stream>>>(device);
  CHECK(hipStreamEndCapture(stream, &graph));
  CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  for (int i = 0; i < 2; i++) CHECK(hipGraphLaunch(executable, stream));
  spill<<<1, 64, 0, stream>>>(device, 4);
  CHECK(hipStreamSynchronize(stream));

  roctxMark("computed");
  CHECK(hipMemcpy2D(host, ROW, device, 2 * ROW, ROW, 64, hipMemcpyDeviceToHost));
  EXPECT(host[5] == 5 + 1413 && host[ROW / sizeof(int)] == 2 * ROW / sizeof(int));
  EXPECT(callbacks == 3);
  CHECK(hipFree(device));
  CHECK(hipHostFree(host));
  puts("PASS");
}
