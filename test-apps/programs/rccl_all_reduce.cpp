// RCCL: one process sums a buffer across all GPUs, three times over, and passes the sums around a ring.
#include <rccl/rccl.h>

#include <vector>

#include "../hip/check.h"

constexpr size_t COUNT = 1024, BYTES = COUNT * sizeof(float);

int main() {
  int gpus;
  CHECK(hipGetDeviceCount(&gpus));
  EXPECT(gpus > 1);
  std::vector<ncclComm_t> communicators(gpus);
  std::vector<hipStream_t> streams(gpus);
  std::vector<void *> buffers(gpus);
  for (int gpu = 0; gpu < gpus; gpu++) {
    std::vector<float> values(COUNT, gpu + 1);
    CHECK(hipSetDevice(gpu));
    CHECK(hipStreamCreate(&streams[gpu]));
    CHECK(hipMalloc(&buffers[gpu], BYTES));
    CHECK(hipMemcpy(buffers[gpu], values.data(), BYTES, hipMemcpyHostToDevice));
  }
  CHECK(ncclCommInitAll(communicators.data(), gpus, nullptr));

  for (int round = 0; round < 3; round++) {
    CHECK(ncclGroupStart());
    for (int gpu = 0; gpu < gpus; gpu++)
      CHECK(ncclAllReduce(buffers[gpu], buffers[gpu], COUNT, ncclFloat, ncclSum, communicators[gpu],
                          streams[gpu]));
    CHECK(ncclGroupEnd());
    for (hipStream_t stream : streams) CHECK(hipStreamSynchronize(stream));
  }

  std::vector<void *> received(gpus);
  for (int gpu = 0; gpu < gpus; gpu++) {
    CHECK(hipSetDevice(gpu));
    CHECK(hipMalloc(&received[gpu], BYTES));
  }
  CHECK(ncclGroupStart());
  for (int gpu = 0; gpu < gpus; gpu++) {
    int next = (gpu + 1) % gpus, previous = (gpu + gpus - 1) % gpus;
    CHECK(ncclSend(buffers[gpu], COUNT, ncclFloat, next, communicators[gpu], streams[gpu]));
    CHECK(ncclRecv(received[gpu], COUNT, ncclFloat, previous, communicators[gpu], streams[gpu]));
  }
  CHECK(ncclGroupEnd());
  for (hipStream_t stream : streams) CHECK(hipStreamSynchronize(stream));

  // The first round gives 1 + 2 + … + gpus, and each later one multiplies that by their number.
  const std::vector<float> expected(COUNT, gpus * (gpus + 1) / 2 * gpus * gpus);
  for (int gpu = 0; gpu < gpus; gpu++) {
    std::vector<float> sums(COUNT);
    CHECK(hipMemcpy(sums.data(), received[gpu], BYTES, hipMemcpyDeviceToHost));
    EXPECT(sums == expected);
    CHECK(ncclCommDestroy(communicators[gpu]));
  }
  puts("PASS");
}
