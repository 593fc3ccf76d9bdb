// Kernels whose work and flaws are known, for `hsaprof run --roofline`. Each checks its result.
#include <hip/hip_runtime.h>

#include "check.h"

constexpr int M = 32, N = 48, K = 64, ITEMS = 4096, TILE = 32;
using Sums = float __attribute__((ext_vector_type(4)));

__global__ void vector_gemm(const float *a, const float *b, float *c, int depth) {
  int row = blockIdx.y * 8 + threadIdx.y, column = blockIdx.x * 8 + threadIdx.x;
  float sum = 0;
#pragma nounroll
  for (int k = 0; k < depth; k++) sum = fmaf(a[row * K + k], b[k * N + column], sum);
  c[row * N + column] = sum;
}

// A wave makes a tile of 16 by 16.
__global__ void matrix_gemm(const float *a, const float *b, float *c) {
#if __HIP_DEVICE_COMPILE__
  int top = blockIdx.y * 16, left = blockIdx.x * 16, within = threadIdx.x % 16, part = threadIdx.x / 16;
  Sums sums = 0;
  for (int k = part; k < K; k += 4)
    sums = __builtin_amdgcn_mfma_f32_16x16x4f32(a[(top + within) * K + k], b[k * N + left + within], sums, 0, 0, 0);
  for (int i = 0; i < 4; i++) c[(top + 4 * part + i) * N + left + within] = sums[i];
#endif
}

template <int PADDING>
__global__ void transpose(const float *in, float *out) {
  __shared__ float tile[TILE][TILE + PADDING];
  int first = blockIdx.x * TILE * TILE + threadIdx.y * TILE + threadIdx.x;
  tile[threadIdx.y][threadIdx.x] = in[first];
  __syncthreads();
  out[first] = tile[threadIdx.x][threadIdx.y];
}

__global__ void gather(const float *in, float *out, int stride) {
  int item = blockIdx.x * 64 + threadIdx.x;
  out[item] = in[item * stride % ITEMS] * 0.3;
}

__global__ void all_reduce_step(float *out) { out[threadIdx.x] = 1; }

float *filled(int count) {
  float *values;
  CHECK(hipHostMalloc(&values, count * sizeof(float)));
  for (int i = 0; i < count; i++) values[i] = i % 13 - 6;
  return values;
}

void check_product(const float *a, const float *b, float *c) {
  CHECK(hipDeviceSynchronize());
  for (int i = 0; i < M * N; i++) {
    for (int k = 0; k < K; k++) c[i] -= a[i / N * K + k] * b[k * N + i % N];
    EXPECT(c[i] == 0);
  }
}

int main() {
  float *a = filled(M * K), *b = filled(K * N), *in = filled(ITEMS), *out = filled(ITEMS);
  vector_gemm<<<dim3(N / 8, M / 8), dim3(8, 8)>>>(a, b, out, K);
  check_product(a, b, out);
  matrix_gemm<<<dim3(N / 16, M / 16), 64>>>(a, b, out);
  check_product(a, b, out);
  transpose<0><<<4, dim3(TILE, TILE)>>>(in, out);
  transpose<1><<<4, dim3(TILE, TILE)>>>(in, out);
  CHECK(hipDeviceSynchronize());
  EXPECT(out[1] == in[TILE]);
  all_reduce_step<<<1, 64>>>(out);
  // Enough that later launches no longer take turns, and then a new shape.
  for (int i = 0; i < 300; i++) gather<<<1, 64>>>(in, out, 1);
  gather<<<8, 64>>>(in, out, 32);
  CHECK(hipDeviceSynchronize());
  EXPECT(out[1] == float(in[32] * 0.3));
  puts("PASS");
}
