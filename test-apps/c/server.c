/* server CODE_OBJECT: does what each line of its input says, and then prints `done`.
 *
 *   serve REQUESTS KERNELS [SLEEP_MS]   ranges called `request N`, each with so many kernels
 *   range TEXT                          an empty range
 *   block, unblock                      a kernel that stays in flight, and its end
 *   die                                 SIGKILL
 */
#include <rocprofiler-sdk-roctx/roctx.h>
#include <signal.h>
#include <string.h>

#include "gpu.h"

static hsa_kernel_dispatch_packet_t packet;

/* Waits for the last one. */
static void kernels(int count) {
  hsa_kernel_dispatch_packet_t silent = packet;
  silent.completion_signal.handle = 0;
  hsa_signal_store_relaxed(packet.completion_signal, 1);
  for (int left = count; left > 0; left--) {
    while (hsa_queue_load_write_index_relaxed(queue) - hsa_queue_load_read_index_scacquire(queue) >=
           queue->size) {
    }
    submit(HSA_PACKET_TYPE_KERNEL_DISPATCH, left > 1 ? &silent : &packet);
  }
  await(packet.completion_signal);
}

static void serve(int requests, int kernels_in_each, int sleep_ms) {
  static int number;
  char name[32];
  while (requests--) {
    sprintf(name, "request %d", number++);
    roctxRangePush(name);
    kernels(kernels_in_each);
    if (sleep_ms) usleep(1000 * sleep_ms);
    roctxRangePop();
  }
}

int main(int argc, char **argv) {
  char line[256];
  hsa_signal_t blocker = {0}, blocked = {0};
  start_gpu(argv[1]);
  CHECK(hsa_queue_create(gpu, 4096, HSA_QUEUE_TYPE_MULTI, NULL, NULL, UINT32_MAX, UINT32_MAX, &queue));
  packet = dummy_packet();
  while (fgets(line, sizeof line, stdin)) {
    int count, each, sleep_ms = 0;
    if (sscanf(line, "serve %d %d %d", &count, &each, &sleep_ms) >= 2) serve(count, each, sleep_ms);
    if (!strncmp(line, "range ", 6)) roctxRangePush(line + 6), roctxRangePop();
    if (!strcmp(line, "block\n")) blocker = block_queue(), blocked = dispatch();
    if (!strcmp(line, "unblock\n")) hsa_signal_store_screlease(blocker, 0), await(blocked);
    if (!strcmp(line, "die\n")) raise(SIGKILL);
    puts("done");
    fflush(stdout);
  }
}
