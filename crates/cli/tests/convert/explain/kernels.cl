// Kernels with a flaw each, and their twins without it. They need no device library.

#define ID (__builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x())
#define UP_TO(size) __attribute__((amdgpu_flat_work_group_size(1, size)))

static inline __attribute__((always_inline)) void mix(global volatile float4 *data, int rounds) {
  float4 values[52];
#pragma unroll
  for (int i = 0; i < 52; i++) values[i] = data[ID];
  for (int round = 0; round < rounds; round++) {
#pragma unroll
    for (int i = 0; i < 52; i++) values[i] = values[i] * values[(i + 1) % 52] + 0.3f;
  }
#pragma unroll
  for (int i = 0; i < 52; i++) data[ID] = values[i];
}

kernel UP_TO(1024) void spills(global float4 *data, int rounds) { mix(data, rounds); }
kernel UP_TO(512) void spills_not(global float4 *data, int rounds) { mix(data, rounds); }

kernel void local_array(global int4 *data, int stride) {
  int bins[512];
  for (int i = 0; i < 512; i += stride) bins[i] = i;
  data[ID].x = bins[data[ID].x & data[ID].w];
}

kernel void local_array_not(global int4 *data) {
  int bins[4] = {data[ID].x, data[ID].y, data[ID].z, data[ID].w};
  data[ID].x = bins[0] * bins[1] + bins[2] * bins[3];
}

static inline float tenth(float value) {
  return value * 0.1; // stray_fp64
}

kernel void stray_fp64(global float *data) { data[ID] = tenth(data[ID]); }
kernel void stray_fp64_not(global float *data, global double *wide) { wide[ID] = data[ID] * 0.1f; }

kernel void emulated_atomics(global uint *product, global float *data) {
  uint old = *product;
  while (!__atomic_compare_exchange_n(product, &old, as_uint(as_float(old) * data[ID]), false, // emulated_atomics
                                      __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {}
}

kernel void emulated_atomics_not(global uint *counts, int rounds) {
  uint old = 0;
  __atomic_compare_exchange_n(counts, &old, 1, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  for (int i = 0; i < rounds; i++) __atomic_fetch_add(&counts[i], old, __ATOMIC_RELAXED);
}

kernel void narrow_loads(global ushort *data, global uint *out) {
  out[ID] = data[ID]; // narrow_loads
}

kernel void narrow_loads_not(global ushort8 *data, global ushort8 *out) { out[ID] = data[ID]; }
