// Memory from a stream's pool, and one buffer that two GPUs reach at two addresses in turn.
#include <hip/hip_runtime.h>

#include "check.h"

__global__ void add(int *value, int amount) { *value += amount; }

int read(const int *value) {
  int result;
  CHECK(hipDeviceSynchronize());
  CHECK(hipMemcpy(&result, value, sizeof result, hipMemcpyDeviceToHost));
  return result;
}

void use_the_pool() {
  hipStream_t stream;
  CHECK(hipStreamCreate(&stream));
  // Together these are more than the GPU has.
  for (int round = 1; round <= 20; round++) {
    int *value;
    CHECK(hipMallocAsync(&value, size_t{1} << 30, stream));
    CHECK(hipMemsetAsync(value, 0, sizeof *value, stream));
    add<<<1, 1, 0, stream>>>(value, round);
    EXPECT(read(value) == round);
    CHECK(hipFreeAsync(value, stream));
    CHECK(hipStreamSynchronize(stream));
  }
}

void move_a_buffer() {
  constexpr size_t SIZE = 2 << 20;
  const hipMemAllocationProp properties = {.type = hipMemAllocationTypePinned,
                                           .location = {hipMemLocationTypeDevice, 0}};
  const hipMemAccessDesc access[] = {{{hipMemLocationTypeDevice, 0}, hipMemAccessFlagsProtReadWrite},
                                     {{hipMemLocationTypeDevice, 1}, hipMemAccessFlagsProtReadWrite}};
  hipMemGenericAllocationHandle_t buffer;
  CHECK(hipMemCreate(&buffer, SIZE, &properties, 0));
  int expected = 0;
  for (int place = 0; place < 2; place++) {
    void *address;
    CHECK(hipMemAddressReserve(&address, SIZE, 0, nullptr, 0));
    CHECK(hipMemMap(address, SIZE, 0, buffer, 0));
    CHECK(hipMemSetAccess(address, SIZE, access, 2));
    for (int gpu : {1, 0}) {
      CHECK(hipSetDevice(gpu));
      add<<<1, 1>>>(static_cast<int *>(address), 1);
      CHECK(hipDeviceSynchronize());
      expected++;
    }
    EXPECT(read(static_cast<int *>(address)) == expected);
    CHECK(hipMemUnmap(address, SIZE));
  }
  CHECK(hipMemRelease(buffer));
}

int main() {
  use_the_pool();
  move_a_buffer();
  puts("PASS");
}
