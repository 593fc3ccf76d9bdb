// rocRAND's Philox4x32-10, checked against an implementation on the host, which is checked against
// the algorithm's published answer for a zero key and counter. The kernels come from the library.
#include <hip/hip_runtime_api.h>
#include <rocrand/rocrand.h>

#include <array>
#include <cstdint>
#include <vector>

#include "check.h"

using Block = std::array<uint32_t, 4>;

static Block philox(Block x, uint32_t k0, uint32_t k1) {
  for (int round = 0; round < 10; round++, k0 += 0x9E3779B9, k1 += 0xBB67AE85) {
    uint64_t p = 0xD2511F53ull * x[0], q = 0xCD9E8D57ull * x[2];
    x = {uint32_t(q >> 32) ^ x[1] ^ k0, uint32_t(q), uint32_t(p >> 32) ^ x[3] ^ k1, uint32_t(p)};
  }
  return x;
}

int main() {
  const Block published = {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8};
  EXPECT(philox({}, 0, 0) == published);

  const uint32_t n = 4096, seed = 2024;
  std::vector<uint32_t> got(n);
  uint32_t *numbers;
  rocrand_generator generator;
  CHECK(hipMalloc((void **)&numbers, n * sizeof *numbers));
  CHECK(rocrand_create_generator(&generator, ROCRAND_RNG_PSEUDO_PHILOX4_32_10));
  CHECK(rocrand_set_seed(generator, seed));
  CHECK(rocrand_generate(generator, numbers, n));
  CHECK(hipMemcpy(got.data(), numbers, n * sizeof *numbers, hipMemcpyDeviceToHost));
  CHECK(rocrand_destroy_generator(generator));
  CHECK(hipFree(numbers));

  for (uint32_t i = 0; i < n; i++) EXPECT(got[i] == philox({i / 4, 0, 0, 0}, seed, 0)[i % 4]);
  puts("PASS");
}
