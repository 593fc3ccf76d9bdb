// Work on streams and graphs of every kind, for the tests that tell where each kernel ran. A kernel's
// grid, and a copy's size, name the place that launched it.
#include <hip/hip_runtime.h>

#include <cstring>
#include <thread>

#include "check.h"

constexpr int STREAMS = 8, MIB = 1 << 20;

__global__ void at() {}

static void launch(int place, hipStream_t stream) { at<<<place, 1, 0, stream>>>(); }

// 31, then 32 and 33 side by side, then 34.
static hipGraphExec_t diamond(hipStream_t main, hipStream_t side) {
  hipEvent_t fork, join;
  hipGraph_t graph;
  hipGraphExec_t executable;
  CHECK(hipEventCreate(&fork));
  CHECK(hipEventCreate(&join));
  CHECK(hipStreamBeginCapture(main, hipStreamCaptureModeGlobal));
  launch(31, main);
  CHECK(hipEventRecord(fork, main));
  CHECK(hipStreamWaitEvent(side, fork, 0));
  launch(32, main);
  launch(33, side);
  CHECK(hipEventRecord(join, side));
  CHECK(hipStreamWaitEvent(main, join, 0));
  launch(34, main);
  CHECK(hipStreamEndCapture(main, &graph));
  CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  return executable;
}

// Calls whose arguments or results do not simply lie in registers.
static void odd_signatures() {
  hipChannelFormatDesc format = hipCreateChannelDesc(8, 16, 0, 32, hipChannelFormatKindUnsigned);
  EXPECT(format.x == 8 && format.y == 16 && format.w == 32 && format.f == hipChannelFormatKindUnsigned);
  char *memory;
  CHECK(hipHostMalloc(&memory, 64));
  memset(memory, 0, 64);
  CHECK(hipMemset3D(make_hipPitchedPtr(memory, 8, 8, 2), 7, make_hipExtent(8, 2, 3)));
  CHECK(hipDeviceSynchronize());
  EXPECT(memory[47] == 7 && memory[48] == 0);
}

int main() {
  char *device, *host;
  hipStream_t streams[STREAMS];
  CHECK(hipMalloc(&device, 2 * MIB));
  CHECK(hipHostMalloc(&host, 2 * MIB));
  for (int i = 0; i < STREAMS; i++) {
    CHECK(hipStreamCreate(&streams[i]));
    launch(1 + i, streams[i]);
    CHECK(hipMemcpyAsync(device, host, MIB + 1 + i, hipMemcpyHostToDevice, streams[i]));
  }
  launch(11, nullptr);
  CHECK(hipMemcpy(device, host, MIB + 11, hipMemcpyHostToDevice));
  launch(12, hipStreamPerThread);
  std::thread([] {
    launch(13, hipStreamPerThread);
    CHECK(hipStreamSynchronize(hipStreamPerThread));
  }).join();

  // HIP is likely to give the new stream the address of the old one.
  CHECK(hipStreamDestroy(streams[7]));
  CHECK(hipStreamCreate(&streams[7]));
  launch(14, streams[7]);
#if HIP_VERSION_MAJOR >= 7
  hipLaunchConfig_t configuration = {dim3(21), dim3(1), 0, streams[2]};
  void *no_arguments[1];
  CHECK(hipLaunchKernelExC(&configuration, (void *)at, no_arguments));
#else
  launch(21, streams[2]);
#endif

  for (int graph = 0; graph < 2; graph++) {
    hipGraphExec_t executable = diamond(streams[0], streams[1]);
    for (int i = 0; i < 3; i++) CHECK(hipGraphLaunch(executable, streams[3 + graph]));
    CHECK(hipDeviceSynchronize());
    CHECK(hipGraphExecDestroy(executable));
  }
  EXPECT(hipSetDevice(99) == hipErrorInvalidDevice);
  odd_signatures();
  puts("PASS");
}
