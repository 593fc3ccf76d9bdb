// Kernels whose counts are known, for the simulated gfx90a. Each takes workgroups of one wave.

kernel void DummyKernel(void) {}

// With the load of its argument, each wave executes 1 SMEM, 1 SALU, 1 branch, 1 LDS, 2 VALU (of 64 and
// 16 lanes), a load of the first 256 bytes, and a store of the 64 bytes from 1024 on.
kernel void Known(global uint *data) {
  __asm volatile(
      "v_lshlrev_b32 v1, 2, v0\n"
      "global_load_dword v2, v1, %0\n"
      "s_waitcnt vmcnt(0)\n"
      "ds_swizzle_b32 v2, v2\n"
      "s_waitcnt lgkmcnt(0)\n"
      "s_mov_b64 exec, 0xffff\n"
      "v_add_u32 v2, 1, v2\n"
      "s_branch 0\n"
      "global_store_dword v1, v2, %0 offset:1024\n"
      :
      : "s"(data)
      : "v1", "v2", "memory");
}
