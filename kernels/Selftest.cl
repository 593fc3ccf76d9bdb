// The kernels of the hardware checks. They need no device library.

// A nap takes about 8,000 cycles.
static void nap(uint naps) {
  while (naps--) __builtin_amdgcn_s_sleep(127);
}

kernel void Empty(void) {}

kernel void Nap(global uint *output, uint naps) {
  nap(naps);
  *output = naps;
}

// For one workgroup. Says in flags[0] that round number `round` has started, and runs until the host
// puts that number in flags[1]. Its last act is to write the number to both buffers, with no fence.
// It gives up after about a minute, so that a host that has gone leaves no GPU busy.
kernel void Hold(global uint *flags, global uint *host, global uint *device, uint round) {
  __atomic_store_n(&flags[0], round, __ATOMIC_RELAXED);
  for (uint naps = 0; __atomic_load_n(&flags[1], __ATOMIC_RELAXED) != round; naps++) {
    if (naps == 1 << 24) return;
    nap(1);
  }
  host[__builtin_amdgcn_workitem_id_x()] = round;
  device[__builtin_amdgcn_workitem_id_x()] = round;
}

// For workgroups of 256. Each work-item reads four bytes, does 16 multiply-adds, and writes four.
kernel void Stream(global const float *input, global float *output) {
  uint item = 256 * __builtin_amdgcn_workgroup_id_x() + __builtin_amdgcn_workitem_id_x();
  float value = input[item];
#pragma unroll
  for (int i = 0; i < 16; i++) value = __builtin_fmaf(value, value, 0.5f);
  output[item] = value;
}
