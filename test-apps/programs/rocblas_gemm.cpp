// rocBLAS: a matrix product at three sizes. Its kernels need matrix instructions, which the
// simulator does not execute, so only the status of each call is checked.
#include <hip/hip_runtime_api.h>
#include <rocblas/rocblas.h>

#include "../hip/check.h"

constexpr size_t BYTES = 256 * 256 * sizeof(float);

int main() {
  const float one = 1, zero = 0;
  float *input, *product;
  rocblas_handle handle;
  CHECK(rocblas_create_handle(&handle));
  CHECK(hipMalloc(&input, BYTES));
  CHECK(hipMalloc(&product, BYTES));
  CHECK(hipMemset(input, 0, BYTES));
  for (int n : {32, 128, 256})
    CHECK(rocblas_sgemm(handle, rocblas_operation_none, rocblas_operation_none, n, n, n, &one, input,
                        n, input, n, &zero, product, n));
  CHECK(hipDeviceSynchronize());
  CHECK(rocblas_destroy_handle(handle));
  puts("PASS");
}
