/* Ends once the profiler has no thread left after hsa_shut_down. One that stayed would keep alive a
 * process whose main thread calls pthread_exit. */
#include <glob.h>
#include <string.h>

#include "gpu.h"

static int profilers_threads(void) {
  glob_t all;
  int count = 0;
  CHECK(glob("/proc/self/task/*/comm", 0, NULL, &all));
  for (size_t i = 0; i < all.gl_pathc; i++) {
    char name[32] = "";
    int file = open(all.gl_pathv[i], O_RDONLY);
    if (read(file, name, sizeof name - 1) > 0)
      count += !strncmp(name, "hsaprof-", 8) && strcmp(name, "hsaprof-sim\n");
    close(file);
  }
  globfree(&all);
  return count;
}

int main(int argc, char **argv) {
  for (int life = 0; life < 2; life++) {
    start_gpu(argv[1]);
    /* The collector, the writer, and the one for the collection period. */
    AWAIT(profilers_threads() == 3);
    CHECK(hsa_queue_destroy(queue));
    CHECK(hsa_shut_down());
    AWAIT(profilers_threads() == 0);
  }
}
