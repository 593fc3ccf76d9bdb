/* odd_stacks CODE_OBJECT: launches through HSA from frames that are hard to walk, in a process
 * that claims to be a Python of the future. */
#include <alloca.h>
#include <ucontext.h>

#include "gpu.h"

const char *Py_GetVersion(void) { return "3.99.0 (main)"; }

static volatile int size = 100;

/* GCC realigns its stack, and finds its caller through a saved pointer. */
__attribute__((noinline)) static void realigned(void) {
  volatile char aligned[64] __attribute__((aligned(64))), *more = alloca(size);
  aligned[0] = more[0] = 1;
  await(dispatch());
  size += aligned[0];
}

static void on_fiber(void) { await(dispatch()); }

int main(int argc, char **argv) {
  start_gpu(argv[1]);
  realigned();

  ucontext_t home, fiber;
  CHECK(getcontext(&fiber));
  fiber.uc_stack = (stack_t){.ss_sp = malloc(1 << 20), .ss_size = 1 << 20};
  fiber.uc_link = &home;
  makecontext(&fiber, on_fiber, 0);
  CHECK(swapcontext(&home, &fiber));
}
