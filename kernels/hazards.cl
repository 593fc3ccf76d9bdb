// Kernels for the end-to-end tests, which run on the simulated gfx90a. Each takes one work-item.

// Advances the counter only in its turn, so n dispatches reach n only if they run in order.
kernel void Step(global uint *counter, uint turn) {
  if (*counter == turn) *counter = turn + 1;
}

// Sets flags[0], then runs until the host sets flags[1].
kernel void WaitForHost(volatile global uint *flags) {
  flags[0] = 1;
  while (!flags[1]) __builtin_amdgcn_s_sleep(127);
}

kernel void StoreTo(global uint *address) { *address = 1; }

// No gfx90a instruction has this encoding.
kernel void Undefined(void) { __asm volatile(".long 0xffffffff"); }

// C++'s `shaped(int*, float)`, with 44 VGPRs, 12 AGPRs and, once rounded up, 48 SGPRs.
kernel void _Z6shapedPif(void) { __asm volatile("" ::: "v43", "a11", "s35"); }
