// rocBLAS: matrix products of floats and doubles at three sizes, against those of the host.
#include <hip/hip_runtime_api.h>
#include <rocblas/rocblas.h>

#include <vector>

#include "../hip/check.h"

// The elements are small whole numbers, so every order of summing gives the same result.
template <typename T, typename Gemm>
void check(rocblas_handle handle, Gemm gemm, int n) {
  const T one = 1, zero = 0;
  const size_t count = n * n;
  std::vector<T> host(3 * count);
  for (size_t i = 0; i < 2 * count; i++) host[i] = int(i * i % 11) - 5;
  T *device;
  CHECK(hipMalloc(&device, host.size() * sizeof(T)));
  CHECK(hipMemcpy(device, host.data(), host.size() * sizeof(T), hipMemcpyHostToDevice));
  CHECK(gemm(handle, rocblas_operation_none, rocblas_operation_none, n, n, n, &one, device, n,
             device + count, n, &zero, device + 2 * count, n));
  CHECK(hipMemcpy(host.data(), device, host.size() * sizeof(T), hipMemcpyDeviceToHost));
  CHECK(hipFree(device));
  const T *a = host.data(), *b = a + count, *c = b + count;
  for (size_t i = 0; i < count; i++) {
    T sum = 0;
    for (int k = 0; k < n; k++) sum += a[i % n + k * n] * b[k + i / n * n];
    EXPECT(c[i] == sum);
  }
}

int main() {
  rocblas_handle handle;
  CHECK(rocblas_create_handle(&handle));
  for (int n : {32, 128, 256}) {
    check<float>(handle, rocblas_sgemm, n);
    check<double>(handle, rocblas_dgemm, n);
  }
  CHECK(rocblas_destroy_handle(handle));
  puts("PASS");
}
