/* Preloaded into launch_loop. Once that is set up, it keeps the program idle for a while, and prints
 * how often any thread asked the driver to wait for events meanwhile. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { KFD_WAIT_EVENTS = 'K' << 8 | 0x0c };

static atomic_long waits;

int ioctl(int file, unsigned long request, void *argument) {
  int (*next)(int, unsigned long, void *) = dlsym(RTLD_NEXT, "ioctl");
  waits += (request & 0xffff) == KFD_WAIT_EVENTS;
  return next(file, request, argument);
}

void stopwatch_start(void) {
  long before = waits;
  usleep(300000);
  fprintf(stderr, "waits %ld %ld\n", before, waits - before);
}
