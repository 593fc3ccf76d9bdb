// One small kernel for each ordinary family of instructions, each checked against the host.
// Prints PASS, or a FAIL line on stderr for each family that differs.
//   hipcc -O2 --offload-arch=gfx90a families.hip -o families
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <vector>

#include "check.h"

#define BOTH __host__ __device__

// Not a multiple of the workgroup size, so that the last wave is partly idle.
constexpr unsigned ITEMS = 1000;
constexpr unsigned GROUP = 256;
constexpr unsigned GROUPS = (ITEMS + GROUP - 1) / GROUP;

static int failures = 0;

// A zeroed array in device memory.
template <class T> struct Buffer {
  T *data;
  size_t size;

  explicit Buffer(size_t size) : size(size) {
    CHECK(hipMalloc(&data, size * sizeof(T)));
    CHECK(hipMemset(data, 0, size * sizeof(T)));
  }
  Buffer(const Buffer &) = delete;
  ~Buffer() { CHECK(hipFree(data)); }

  // Compares each element with `want` of its index, to within a relative `tolerance`.
  template <class F> void expect(const char *family, F want, double tolerance = 0) const {
    std::vector<T> got(size);
    CHECK(hipGetLastError());
    CHECK(hipMemcpy(got.data(), data, size * sizeof(T), hipMemcpyDeviceToHost));
    for (unsigned i = 0; i < size; i++) {
      T wanted = want(i);
      double error = std::fabs(double(got[i]) - double(wanted));
      if (got[i] == wanted || error < tolerance * std::fabs(double(wanted))) continue;
      fprintf(stderr, "FAIL: %s: element %u is %.17g, not %.17g\n", family, i, double(got[i]),
              double(wanted));
      failures++;
      return;
    }
  }
};

// The `n`th input of work-item `i`: well-mixed bits.
BOTH uint64_t noise(unsigned i, unsigned n = 0) {
  uint64_t x = (i + 1) * 0x9E3779B97F4A7C15ull + n;
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9ull;
  x = (x ^ x >> 27) * 0x94D049BB133111EBull;
  return x ^ x >> 31;
}

// A number from 1 to 17.
template <class T> BOTH T real(unsigned i, unsigned n = 0) {
  return 1 + T(noise(i, n) >> 44) / 65536;
}

// Families in which each work-item computes a function of its index, as the host can too.

template <class Family, class T> __global__ void each(T *out) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < ITEMS) out[i] = Family::at(i);
}

template <class Family> void check(const char *family, double tolerance = 0) {
  Buffer<decltype(Family::at(0))> out(ITEMS);
  each<Family><<<GROUPS, GROUP>>>(out.data);
  out.expect(family, [](unsigned i) { return Family::at(i); }, tolerance);
}

struct IntegerDivision {
  BOTH static uint32_t at(unsigned i) {
    uint32_t a = noise(i), b = uint32_t(noise(i, 1)) >> i % 29 | 2;
    return a / b + 3 * (a % b) + 5u * (int(a) / -int(b >> 1)) + 7 * (a / 10);
  }
};

struct Arithmetic64 {
  BOTH static uint64_t at(unsigned i) {
    uint64_t a = noise(i), b = noise(i, 1) >> i % 61 | 2;
    return a * b + a / b + (a % b << i % 64) - int64_t(a) / int64_t(b >> 1) +
           (int64_t(a) >> i % 64);
  }
};

struct NarrowIntegers {
  BOTH static int at(unsigned i) {
    int16_t a = noise(i), b = noise(i, 1);
    uint8_t c = noise(i, 2), d = noise(i, 2) >> 8;
    return int16_t(a * b + c) + int8_t(c - d) * d + uint16_t(a >> (c & 7)) + (a < b ? c : d);
  }
};

struct Bits {
  BOTH static uint32_t at(unsigned i) {
    uint32_t a = noise(i), b = a >> i % 32 | 1 << i % 7;
    return __builtin_popcount(a) + (__builtin_clz(b) << 6) + (__builtin_ctz(b) << 12) +
           (__builtin_bswap32(a) ^ __builtin_bitreverse32(b) ^ __builtin_rotateleft32(a, i));
  }
};

struct Branches {
  BOTH static unsigned at(unsigned i) {
    unsigned steps = 0;
    for (unsigned n = i + 1; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
    return steps;
  }
};

template <class T> struct Division {
  BOTH static T at(unsigned i) { return real<T>(i) / real<T>(i, 1); }
};

template <class T> struct SquareRoot {
  BOTH static T at(unsigned i) { return std::sqrt(real<T>(i)); }
};

template <class T> struct ExpLogPow {
  BOTH static T at(unsigned i) {
    T x = real<T>(i), y = real<T>(i, 1);
    return i % 3 == 0 ? std::exp(x) : i % 3 == 1 ? std::log(x) : std::pow(x, y);
  }
};

// Large angles take another path through the library than small ones.
template <class T> struct Trigonometry {
  BOTH static T at(unsigned i) {
    T x = std::ldexp(real<T>(i), int(i % 100));
    return i % 3 == 0 ? std::sin(x) : i % 3 == 1 ? std::cos(x) : std::atan(real<T>(i));
  }
};

struct Conversions {
  BOTH static int64_t at(unsigned i) {
    float f = float(int(noise(i))) / 4096;
    double d = double(noise(i, 1)) / 1024;
    return int(f) + int(std::floor(f)) + int(std::rint(f)) + unsigned(std::fabs(f)) +
           int64_t(d) + int64_t(float(d));
  }
};

// Indexed by data, so the array cannot stay in registers.
struct LocalArray {
  BOTH static unsigned at(unsigned i) {
    unsigned counts[100] = {}, sum = 0;
    for (unsigned n = 0; n < 40; n++) counts[noise(i, n) % 100] += n;
    for (unsigned n = 0; n < 100; n++) sum = 31 * sum + counts[n];
    return sum;
  }
};

__attribute__((noinline)) BOTH void sort(uint16_t *values, int count) {
  for (int n = 1; n < count; n++)
    for (int m = n; m > 0 && values[m] < values[m - 1]; m--) {
      uint16_t moved = values[m];
      values[m] = values[m - 1];
      values[m - 1] = moved;
    }
}

__attribute__((noinline)) BOTH uint16_t median(unsigned i) {
  uint16_t values[9];
  for (int n = 0; n < 9; n++) values[n] = noise(i, n);
  sort(values, 9);
  return values[4];
}

struct Calls {
  BOTH static unsigned at(unsigned i) { return median(i) + 2 * median(i + ITEMS); }
};

// Families that have no twin on the host.

// The operands are small integers, so every result is exact in half precision.
__global__ void halves(float *out) {
  unsigned i = threadIdx.x;
  __half a = __float2half(i % 32), b = __int2half_rn(i / 32 + 1);
  __half2 pair = __hfma2(__halves2half2(a, b), __half2half2(b), __halves2half2(b, a));
  out[i] = __low2float(pair) + 1000 * __high2float(pair) + __half2float(__hdiv(__hmul(a, b), b));
}

void check_halves() {
  Buffer<float> out(GROUP);
  halves<<<1, GROUP>>>(out.data);
  out.expect("half precision", [](unsigned i) {
    unsigned a = i % 32, b = i / 32 + 1;
    return a * b + b + 1000 * (b * b + a) + a;
  });
}

__global__ void reduce(uint64_t *out) {
  __shared__ uint64_t sums[GROUP];
  sums[threadIdx.x] = noise(blockIdx.x, threadIdx.x);
  for (unsigned stride = GROUP / 2; stride > 0; stride /= 2) {
    __syncthreads();
    if (threadIdx.x < stride) sums[threadIdx.x] += sums[threadIdx.x + stride];
  }
  if (threadIdx.x == 0) out[blockIdx.x] = sums[0];
}

void check_reduction() {
  Buffer<uint64_t> out(GROUPS);
  reduce<<<GROUPS, GROUP>>>(out.data);
  out.expect("shared-memory reduction", [](unsigned group) {
    uint64_t sum = 0;
    for (unsigned n = 0; n < GROUP; n++) sum += noise(group, n);
    return sum;
  });
}

constexpr unsigned TILE = 16, SIDE = 3 * TILE;

__global__ void transpose(float *out) {
  __shared__ float tile[TILE][TILE + 1];
  unsigned left = blockIdx.x * TILE, top = blockIdx.y * TILE;
  tile[threadIdx.y][threadIdx.x] = real<float>(top + threadIdx.y, left + threadIdx.x);
  __syncthreads();
  out[(left + threadIdx.y) * SIDE + top + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

void check_transpose() {
  Buffer<float> out(SIDE * SIDE);
  transpose<<<dim3(SIDE / TILE, SIDE / TILE), dim3(TILE, TILE)>>>(out.data);
  out.expect("shared-memory transpose", [](unsigned i) { return real<float>(i % SIDE, i / SIDE); });
}

// Keeps to groups of 32 lanes, so that the answer is the same for either wave size.
__global__ void shuffle(unsigned *out) {
  unsigned i = threadIdx.x, value = noise(i), sum = value;
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor(sum, distance, 32);
  unsigned odd = __ballot(value & 1) >> (i % warpSize & 32);
  out[i] = sum + 3 * __shfl(value, 5, 32) + 5 * __shfl_up(value, 1, 32) + 7 * odd;
}

void check_shuffles() {
  Buffer<unsigned> out(GROUP);
  shuffle<<<1, GROUP>>>(out.data);
  out.expect("shuffles and ballots", [](unsigned i) {
    unsigned first = i / 32 * 32, sum = 0, odd = 0;
    for (unsigned n = 0; n < 32; n++) sum += noise(first + n), odd |= (noise(first + n) & 1) << n;
    return sum + 3 * noise(first + 5) + 5 * noise(i == first ? i : i - 1) + 7 * odd;
  });
}

constexpr unsigned BINS = 16;

__global__ void histogram(unsigned *counts, unsigned long long *largest, float *sums) {
  __shared__ unsigned local[BINS];
  if (threadIdx.x < BINS) local[threadIdx.x] = 0;
  __syncthreads();
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x, bin = noise(i) % BINS;
  if (i < ITEMS) {
    atomicAdd(&local[bin], 1);
    atomicMax(&largest[bin], noise(i));
    atomicAdd(&sums[bin], float(i));
  }
  __syncthreads();
  if (threadIdx.x < BINS) atomicAdd(&counts[threadIdx.x], local[threadIdx.x]);
}

void check_atomics() {
  Buffer<unsigned> counts(BINS);
  Buffer<unsigned long long> largest(BINS);
  Buffer<float> sums(BINS);
  histogram<<<GROUPS, GROUP>>>(counts.data, largest.data, sums.data);
  std::vector<uint64_t> count(BINS), most(BINS), sum(BINS);
  for (unsigned i = 0; i < ITEMS; i++) {
    unsigned bin = noise(i) % BINS;
    count[bin]++, most[bin] = std::max(most[bin], noise(i)), sum[bin] += i;
  }
  counts.expect("atomic add", [&](unsigned bin) { return count[bin]; });
  largest.expect("64-bit atomic maximum", [&](unsigned bin) { return most[bin]; });
  sums.expect("float atomic add", [&](unsigned bin) { return sum[bin]; });
}

// The first work-item of each workgroup takes a lock, and adds without an atomic operation.
__global__ void locked_add(int *lock, volatile unsigned *total) {
  if (threadIdx.x != 0) return;
  while (atomicCAS(lock, 0, 1) != 0) {}
  __threadfence();
  *total = *total + blockIdx.x;
  __threadfence();
  atomicExch(lock, 0);
}

void check_lock() {
  Buffer<int> lock(1);
  Buffer<unsigned> total(1);
  locked_add<<<20, 64>>>(lock.data, total.data);
  total.expect("spin lock", [](unsigned) { return 19 * 20 / 2; });
}

__global__ void coordinates(unsigned *out) {
  unsigned x = blockIdx.x * blockDim.x + threadIdx.x, width = gridDim.x * blockDim.x;
  unsigned y = blockIdx.y * blockDim.y + threadIdx.y, height = gridDim.y * blockDim.y;
  unsigned z = blockIdx.z * blockDim.z + threadIdx.z;
  out[(z * height + y) * width + x] = x | y << 8 | z << 16;
}

void check_grid() {
  Buffer<unsigned> out(10 * 9 * 28);
  coordinates<<<dim3(2, 3, 4), dim3(5, 3, 7)>>>(out.data);
  out.expect("3-D grid", [](unsigned i) { return i % 10 | i / 10 % 9 << 8 | i / 90 << 16; });
}

// The runtime's own kernels, at addresses and lengths with no alignment.
void check_fill_and_copy() {
  Buffer<uint8_t> from(5000), to(5000);
  CHECK(hipMemset(from.data + 3, 0xA5, 4001));
  CHECK(hipMemcpy(to.data + 10, from.data + 1, 4500, hipMemcpyDeviceToDevice));
  to.expect("fill and copy", [](unsigned i) { return i >= 12 && i < 12 + 4001 ? 0xA5 : 0; });
}

int main() {
  check<IntegerDivision>("integer division");
  check<Arithmetic64>("64-bit arithmetic");
  check<NarrowIntegers>("8- and 16-bit integers");
  check<Bits>("bit operations");
  check<Branches>("divergent loops");
  check<Division<float>>("f32 division");
  check<Division<double>>("f64 division");
  check<SquareRoot<float>>("f32 square root", 2e-7);
  check<SquareRoot<double>>("f64 square root", 4e-16);
  check<ExpLogPow<float>>("f32 exp, log and pow", 1e-6);
  check<ExpLogPow<double>>("f64 exp, log and pow", 2e-15);
  check<Trigonometry<float>>("f32 trigonometry", 1e-6);
  check<Trigonometry<double>>("f64 trigonometry", 2e-15);
  check<Conversions>("conversions");
  check<LocalArray>("local array");
  check<Calls>("function calls");
  check_halves();
  check_reduction();
  check_transpose();
  check_shuffles();
  check_atomics();
  check_lock();
  check_grid();
  check_fill_and_copy();
  if (failures == 0) puts("PASS");
  return failures != 0;
}
