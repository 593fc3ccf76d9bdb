// Kernels whose work-items, waves and workgroups depend on one another or on their place.
#include "gpu.h"

static void barrier(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

KERNEL empty(void) {}

// Every work-item adds its coordinates to its own word of a 16 by 16 by 16 array.
KERNEL coordinates(u32 *out) {
  __attribute__((address_space(4))) u16 *packet = __builtin_amdgcn_dispatch_ptr();
  u32 x = __builtin_amdgcn_workgroup_id_x() * packet[2] + __builtin_amdgcn_workitem_id_x();
  u32 y = __builtin_amdgcn_workgroup_id_y() * packet[3] + __builtin_amdgcn_workitem_id_y();
  u32 z = __builtin_amdgcn_workgroup_id_z() * packet[4] + __builtin_amdgcn_workitem_id_z();
  out[x + 16 * y + 256 * z] += 1 + x + 16 * y + 256 * z;
}

// Sums the squares of 256 global ids. The first wave is slow to reach the barrier.
KERNEL reduce(u32 *out) {
  SHARED u32 sums[256];
  for (volatile int n = LOCAL_ID < 64 ? 100 : 0; n > 0; n--) {}
  sums[255 - LOCAL_ID] = GLOBAL_ID * GLOBAL_ID;
  for (u32 stride = 128; stride > 0; stride /= 2) {
    barrier();
    if (LOCAL_ID < stride) sums[LOCAL_ID] += sums[LOCAL_ID + stride];
  }
  if (LOCAL_ID == 0) out[GROUP_ID] = sums[0];
}

__attribute__((noinline)) static void bump(u32 *anywhere, u32 amount) { *anywhere += amount; }

// One flat instruction reaches private memory, LDS and global memory from different lanes.
KERNEL apertures(u32 *out) {
  SHARED u32 shared[64];
  u32 id = LOCAL_ID, private = 100;
  shared[id] = 200, out[id] = 300;
  bump(id % 3 == 0 ? &private : id % 3 == 1 ? (u32 *)&shared[id] : &out[id], id);
  out[id] += (private << 10) + (shared[id] << 20);
}

// Each workgroup waits for the next one's word, and stores one more.
KERNEL wait_for_next(u32 *words) {
  u32 next;
  while ((next = __atomic_load_n(&words[GROUP_ID + 1], __ATOMIC_ACQUIRE)) == 0) {}
  __atomic_store_n(&words[GROUP_ID], next + 1, __ATOMIC_RELEASE);
}

// The first lane of each wave takes a lock and holds it for more than one turn.
KERNEL locked_count(volatile u32 *words) {
  if (LOCAL_ID % 64 != 0) return;
  while (__atomic_exchange_n(&words[0], 1, __ATOMIC_ACQUIRE)) {}
  u32 count = words[1];
  __builtin_amdgcn_s_sleep(1);
  words[1] = count + 1;
  __atomic_store_n(&words[0], 0, __ATOMIC_RELEASE);
}

// More values are alive at once than there are vector registers.
KERNEL spill(volatile u32 *words) {
  u32 values[150], sum = 0;
#pragma unroll
  for (int n = 0; n < 150; n++) values[n] = words[64 + LOCAL_ID + n];
#pragma unroll
  for (int n = 0; n < 150; n++) sum = 3 * sum + values[149 - n] + words[64];
  words[LOCAL_ID] = sum;
}
