/* Prints how many instructions one clock_gettime(CLOCK_BOOTTIME) takes, by single-stepping it.
 * Callgrind cannot tell: it hides the vDSO, and counts a system call as one instruction. */
#include <signal.h>
#include <stdio.h>
#include <time.h>

static volatile long steps;

static void on_step(int signal) { steps++; }

static void nothing(void) {}

static void read_clock(void) {
  struct timespec time;
  clock_gettime(CLOCK_BOOTTIME, &time);
}

/* The least of several tries, since the vDSO starts again when a timer tick interrupts it. */
static long count(void (*volatile work)(void)) {
  long least = 1L << 30;
  for (int attempt = 0; attempt < 50; attempt++) {
    steps = 0;
    __asm__ volatile("pushf; orq $0x100, (%%rsp); popf" ::: "memory", "cc");
    work();
    __asm__ volatile("pushf; andq $~0x100, (%%rsp); popf" ::: "memory", "cc");
    if (steps < least) least = steps;
  }
  return least;
}

int main(void) {
  signal(SIGTRAP, on_step);
  printf("%ld\n", count(read_clock) - count(nothing));
}
