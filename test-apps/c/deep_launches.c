/* deep_launches CODE_OBJECT FRAMES: launches empty kernels from under that many frames, and prints
 * the nanoseconds of a launch in the median batch. As a library, it does so for deep_launches.py. */
#include <time.h>

#include "gpu.h"

#ifndef BATCHES
#define BATCHES 2001
#endif
enum { BATCH = 50 };

static double now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static int compare(const void *a, const void *b) {
  return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

void time_launches(const char *code_object) {
  static double times[BATCHES];
  start_gpu(code_object);
  hsa_kernel_dispatch_packet_t packet = dummy_packet();
  hsa_barrier_and_packet_t end = {.completion_signal = packet.completion_signal};
  packet.completion_signal.handle = 0;
  for (int batch = 0; batch < BATCHES; batch++) {
    double start = now_ns();
    for (int i = 0; i < BATCH; i++) submit(HSA_PACKET_TYPE_KERNEL_DISPATCH, &packet);
    times[batch] = (now_ns() - start) / BATCH;
    hsa_signal_store_screlease(end.completion_signal, 1);
    submit(HSA_PACKET_TYPE_BARRIER_AND, &end);
    await(end.completion_signal);
  }
  qsort(times, BATCHES, sizeof *times, compare);
  printf("%.1f\n", times[BATCHES / 2]);
}

/* Each level has a return address of its own, as in a real program. */
#define LEVEL(n) case n: descend(code_object, frames - 1); returned = n; break;
#define FOUR(n) LEVEL(n) LEVEL(n + 1) LEVEL(n + 2) LEVEL(n + 3)
#define SIXTEEN(n) FOUR(n) FOUR(n + 4) FOUR(n + 8) FOUR(n + 12)

static volatile int returned;

__attribute__((noinline)) static void descend(const char *code_object, int frames) {
  switch (frames) {
    SIXTEEN(2) SIXTEEN(18)
    default: time_launches(code_object); returned = 0;
  }
}

int main(int argc, char **argv) { descend(argv[1], atoi(argv[2])); }
