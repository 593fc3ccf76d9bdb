// launch_loop COUNT [NODES [WAIT_EVERY]]: the benchmark's HIP program. It launches COUNT empty
// kernels, and waits after every WAIT_EVERY or else once. Unless NODES is 0, they come from a graph
// of that many, one after another.
// The line `start` on stdout marks the end of set-up, which includes one warm-up launch.
#include <dlfcn.h>
#include <hip/hip_runtime.h>

#include "check.h"

__global__ void empty() {}

static hipGraphExec_t chain(long nodes) {
  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t executable;
  CHECK(hipStreamCreate(&stream));
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  for (long i = 0; i < nodes; i++) empty<<<1, 64, 0, stream>>>();
  CHECK(hipStreamEndCapture(stream, &graph));
  CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  return executable;
}

int main(int argc, char **argv) {
  if (argc < 2) {
    fputs("usage: launch_loop COUNT [NODES [WAIT_EVERY]]\n", stderr);
    return 2;
  }
  const long count = atol(argv[1]), nodes = argc > 2 ? atol(argv[2]) : 0;
  const long wait_every = argc > 3 ? atol(argv[3]) : count;
  hipGraphExec_t graph = nodes ? chain(nodes) : nullptr;

  empty<<<1, 64>>>();
  CHECK(hipGetLastError());
  CHECK(hipDeviceSynchronize());
  puts("start");
  fflush(stdout);
  if (void *start = dlsym(RTLD_DEFAULT, "stopwatch_start")) ((void (*)())start)();

  for (long done = 0; done < count; done += wait_every) {
    if (graph) {
      for (long i = 0; i < wait_every; i += nodes) CHECK(hipGraphLaunch(graph, nullptr));
    } else {
      for (long i = 0; i < wait_every; i++) empty<<<1, 64>>>();
    }
    CHECK(hipGetLastError());
    CHECK(hipDeviceSynchronize());
  }
}
