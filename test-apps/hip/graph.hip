// Replays a graph of 10 kernels 300 times, with no wait between replays.
#include <hip/hip_runtime.h>

#include "check.h"

constexpr int NODES = 10, REPLAYS = 300;

__global__ void node(int *count) { ++*count; }

int main() {
  int *count, total = 0;
  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t executable;
  CHECK(hipMalloc(&count, sizeof total));
  CHECK(hipMemcpy(count, &total, sizeof total, hipMemcpyHostToDevice));
  CHECK(hipStreamCreate(&stream));

  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  for (int i = 0; i < NODES; i++) node<<<1, 1, 0, stream>>>(count);
  CHECK(hipStreamEndCapture(stream, &graph));
  CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));

  for (int i = 0; i < REPLAYS; i++) CHECK(hipGraphLaunch(executable, stream));
  CHECK(hipStreamSynchronize(stream));
  CHECK(hipMemcpy(&total, count, sizeof total, hipMemcpyDeviceToHost));
  EXPECT(total == NODES * REPLAYS);
  puts("PASS");
}
