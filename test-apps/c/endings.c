/* endings HOW CODE_OBJECT: waits for 300 kernels, then ends in a way that runs no exit handlers, or
 * takes away what a profiler may be relying on. */
#define _GNU_SOURCE
#include <errno.h>
#include <roctx.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "gpu.h"

#define IS(way) !strcmp(argv[1], way)

static void run_kernels(void) {
  for (int i = 0; i < 300; i++) await(dispatch());
}

static void exit_with_7(int signal) { _exit(7); }

/* The handler interrupts whatever the thread is doing for a launch, or for memory. */
static void exit_in_handler(void) {
  signal(SIGALRM, exit_with_7);
  ualarm(20000, 0);
  for (;;) await(dispatch()), free(malloc(100000));
}

/* As a daemon does. Its own files then get every number that it has closed. */
static void reuse_descriptors(void) {
  int mine = open("mine", O_CREAT | O_WRONLY, 0600);
  for (int descriptor = 3; descriptor < 1000; descriptor++) {
    char link[32], target[4096] = "";
    sprintf(link, "/proc/self/fd/%d", descriptor);
    if (readlink(link, target, sizeof target - 1) < 0) continue;
    if (strstr(target, "/out/") || strstr(target, "/journals/")) EXPECT(dup2(mine, descriptor) == descriptor);
  }
  EXPECT(write(mine, "mine", 4) == 4);
  CHECK(create_queue(&queue));
  run_kernels();
}

int main(int argc, char **argv) {
  char *arguments[] = {"sh", "-c", "exit 7", NULL}, *variables[] = {"STATUS=7", NULL};
  start_gpu(argv[2]);
  roctxRangePush("whole");
  run_kernels();
  if (IS("_exit")) _exit(7);
  if (IS("_Exit")) _Exit(7);
  if (IS("quick_exit")) quick_exit(7);
  if (IS("execv")) execv("/bin/sh", arguments);
  if (IS("execvp")) execvp("sh", arguments);
  if (IS("execve")) execve("/bin/sh", arguments, variables);
  if (IS("fexecve")) fexecve(open("/bin/sh", O_RDONLY), arguments, variables);
  if (IS("execlp")) execlp("sh", "sh", "-c", "exit $5", "0", "1", "2", "3", "4", "7", NULL);
  if (IS("execle")) execle("/bin/sh", "sh", "-c", "exit $STATUS", "0", "1", "2", NULL, variables);
  if (IS("handler")) exit_in_handler();
  if (IS("sigkill")) roctxRangePush("inner"), usleep(500000), puts("open"), fflush(stdout), pause();
  if (IS("shut-down")) CHECK(hsa_shut_down());
  if (IS("descriptors")) reuse_descriptors();
  if (IS("failed-exec")) {
    hsa_signal_t gate = block_queue(), held = dispatch();
    EXPECT(execl("/no/such/file", "file", NULL) == -1 && errno == ENOENT);
    hsa_signal_store_screlease(gate, 0);
    await(held);
    run_kernels();
  }
  if (IS("vfork")) {
    for (int i = 0; i < 2; i++) {
      pid_t child = vfork();
      if (!child) execv(i ? "/bin/true" : "/no/such/file", arguments), _exit(0);
      EXPECT(waitpid(child, NULL, 0) == child);
    }
    run_kernels();
  }
  roctxRangePop();
  return 7;
}
