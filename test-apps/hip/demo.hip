// A small image pipeline: blur three times, transpose, then count the pixels of each shade. Every
// stage is checked on the host.
#include <hip/hip_runtime.h>

#include <vector>

#include "check.h"

constexpr int SIDE = 128, PIXELS = SIDE * SIDE, TILE = 16, SHADES = 256, BLURS = 3;

using Image = std::vector<int>;

__host__ __device__ int shade(int x, int y) { return (x * x + 3 * y * y + x * y) % SHADES; }

// The mean of a pixel and its neighbours, where the image wraps round at its edges.
__host__ __device__ int mean(const int *image, int x, int y) {
  int sum = 0;
  for (int dy = -1; dy <= 1; dy++)
    for (int dx = -1; dx <= 1; dx++)
      sum += image[(y + dy + SIDE) % SIDE * SIDE + (x + dx + SIDE) % SIDE];
  return sum / 9;
}

__global__ void paint(int *image) {
  int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
  image[y * SIDE + x] = shade(x, y);
}

__global__ void blur(const int *in, int *out) {
  int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
  out[y * SIDE + x] = mean(in, x, y);
}

__global__ void transpose(const int *in, int *out) {
  __shared__ int tile[TILE][TILE + 1];
  int left = blockIdx.x * TILE, top = blockIdx.y * TILE;
  tile[threadIdx.y][threadIdx.x] = in[(top + threadIdx.y) * SIDE + left + threadIdx.x];
  __syncthreads();
  out[(left + threadIdx.y) * SIDE + top + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

// A workgroup has one thread per shade.
__global__ void histogram(const int *image, int *counts) {
  __shared__ int local[SHADES];
  local[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&local[image[blockIdx.x * SHADES + threadIdx.x]], 1);
  __syncthreads();
  atomicAdd(&counts[threadIdx.x], local[threadIdx.x]);
}

template <typename Pixel> Image make_image(Pixel pixel) {
  Image image(PIXELS);
  for (int i = 0; i < PIXELS; i++) image[i] = pixel(i % SIDE, i / SIDE);
  return image;
}

std::vector<int> download(const int *source, size_t count) {
  std::vector<int> values(count);
  CHECK(hipGetLastError());
  CHECK(hipMemcpy(values.data(), source, count * sizeof(int), hipMemcpyDeviceToHost));
  return values;
}

int main() {
  const dim3 grid(SIDE / TILE, SIDE / TILE), block(TILE, TILE);
  int *image, *spare, *counts;
  CHECK(hipMalloc(&image, PIXELS * sizeof(int)));
  CHECK(hipMalloc(&spare, PIXELS * sizeof(int)));
  CHECK(hipMalloc(&counts, SHADES * sizeof(int)));

  paint<<<grid, block>>>(image);
  Image expected = make_image(shade);
  EXPECT(download(image, PIXELS) == expected);

  for (int i = 0; i < BLURS; i++) {
    blur<<<grid, block>>>(image, spare);
    std::swap(image, spare);
    expected = make_image([&](int x, int y) { return mean(expected.data(), x, y); });
  }
  EXPECT(download(image, PIXELS) == expected);

  transpose<<<grid, block>>>(image, spare);
  expected = make_image([&](int x, int y) { return expected[x * SIDE + y]; });
  EXPECT(download(spare, PIXELS) == expected);

  CHECK(hipMemset(counts, 0, SHADES * sizeof(int)));
  histogram<<<PIXELS / SHADES, SHADES>>>(spare, counts);
  std::vector<int> expected_counts(SHADES);
  for (int pixel : expected) expected_counts[pixel]++;
  EXPECT(download(counts, SHADES) == expected_counts);

  for (int *buffer : {image, spare, counts}) CHECK(hipFree(buffer));
  puts("PASS");
}
