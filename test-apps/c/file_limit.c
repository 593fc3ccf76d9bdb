/* file_limit exit|resume CODE_OBJECT: runs ten kernels while no file may grow. Then it exits with
 * five more in flight, or waits for the end of its input, lifts the limit and runs ten more. */
#include <string.h>
#include <sys/resource.h>

#include "gpu.h"

static void run_ten(void) {
  for (int i = 0; i < 10; i++) await(dispatch());
}

int main(int argc, char **argv) {
  struct rlimit limit;
  start_gpu(argv[2]);
  /* The journal learns the kernel's name. */
  await(dispatch());
  CHECK(getrlimit(RLIMIT_FSIZE, &limit));
  /* It is less than the capture has, and leaves room for messages. */
  CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){250, limit.rlim_max}));
  run_ten();
  if (!strcmp(argv[1], "exit")) {
    block_queue();
    for (int i = 0; i < 5; i++) dispatch();
    return 0;
  }
  getchar();
  CHECK(setrlimit(RLIMIT_FSIZE, &limit));
  run_ten();
}
