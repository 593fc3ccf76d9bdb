// rocPRIM's device-wide sum and inclusive scan, checked on the host. The scan's workgroups wait
// for one another.
#include <hip/hip_runtime.h>

#include <numeric>
#include <rocprim/rocprim.hpp>
#include <vector>

#include "check.h"

int main() {
  const size_t n = 20000, bytes = n * sizeof(int); // several workgroups, the last one partly full
  std::vector<int> values(n), expected(n), got(n);
  for (size_t i = 0; i < n; i++) values[i] = int(i * 7919 % 1000) - 400;
  std::partial_sum(values.begin(), values.end(), expected.begin());

  int *in, *out, sum = 0;
  void *temporary;
  size_t reduce_bytes = 0, scan_bytes = 0;
  rocprim::plus<int> plus;
  CHECK(hipMalloc(&in, bytes));
  CHECK(hipMalloc(&out, bytes));
  CHECK(hipMemcpy(in, values.data(), bytes, hipMemcpyHostToDevice));
  CHECK(rocprim::reduce(nullptr, reduce_bytes, in, out, 0, n, plus));
  CHECK(rocprim::inclusive_scan(nullptr, scan_bytes, in, out, n, plus));
  CHECK(hipMalloc(&temporary, std::max(reduce_bytes, scan_bytes)));

  CHECK(rocprim::reduce(temporary, reduce_bytes, in, out, 0, n, plus));
  CHECK(hipMemcpy(&sum, out, sizeof sum, hipMemcpyDeviceToHost));
  EXPECT(sum == expected.back());

  CHECK(rocprim::inclusive_scan(temporary, scan_bytes, in, out, n, plus));
  CHECK(hipMemcpy(got.data(), out, bytes, hipMemcpyDeviceToHost));
  EXPECT(got == expected);

  for (void *buffer : {(void *)in, (void *)out, temporary}) CHECK(hipFree(buffer));
  puts("PASS");
}
