/* call_loop KIND COUNT: makes COUNT cheap calls of one kind. */
#include <dlfcn.h>
#include <hsa/hsa.h>
#include <roctx.h>
#include <string.h>
#include <time.h>

#include "../hip/check.h"

int hipGetDevice(int *device);

static void hip(void) { hipGetDevice(&(int){0}); }
static void hsa(void) { hsa_system_get_info(HSA_SYSTEM_INFO_VERSION_MAJOR, &(uint16_t){0}); }
static void mark(void) { roctxMark("a mark of ordinary length"); }
static void push(void) { roctxRangePush("a range of ordinary length"); }
static void pop(void) { roctxRangePop(); }
static void range(void) { push(), pop(); }
static void read_clock(void) {
  struct timespec time;
  clock_gettime(CLOCK_BOOTTIME, &time);
}
static void nothing(void) {}

static const struct {
  const char *name;
  void (*call)(void);
} KINDS[] = {{"hip", hip}, {"hsa", hsa},     {"mark", mark},        {"push", push},
             {"pop", pop}, {"range", range}, {"clock", read_clock}, {"nothing", nothing}};

/* The benchmark counts the instructions in here. */
__attribute__((noinline)) void call_many(void (*call)(void), long count) {
  while (count--) call();
}

int main(int argc, char **argv) {
  EXPECT(argc == 3);
  void (*call)(void) = NULL;
  for (size_t i = 0; i < sizeof KINDS / sizeof *KINDS; i++)
    if (!strcmp(argv[1], KINDS[i].name)) call = KINDS[i].call;
  EXPECT(call);
  CHECK(hsa_init());
  call();
  void (*start)(void) = dlsym(RTLD_DEFAULT, "stopwatch_start");
  if (start) start();
  call_many(call, atol(argv[2]));
}
