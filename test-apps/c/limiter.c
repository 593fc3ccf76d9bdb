/* Preloaded. Gives the driver the profiler's request, as Linux has it from KFD 1.23 and AMD's own driver
 * before that, and prints what the peak TOPS limiter is set to. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <sys/ioctl.h>

#include "../hip/check.h"

enum { GET_VERSION = 1, VERSION = 2, LIMITER = 3 };

int on_ioctl(int file, unsigned long request, uint32_t *words) __asm__("ioctl");

int on_ioctl(int file, unsigned long request, uint32_t *words) {
  int (*next)(int, unsigned long, void *) = dlsym(RTLD_NEXT, "ioctl");
  const char *version = getenv("KFD_MINOR_VERSION");
  int minor = version ? atoi(version) : 23;
  if (_IOC_TYPE(request) != 'K') return next(file, request, words);
  /* The runtime opens the driver first, and the library opens it for itself. */
  static int runtime_file = -1;
  if (runtime_file < 0) runtime_file = file;
  if (file == runtime_file) return next(file, request, words);
  if (_IOC_NR(request) == GET_VERSION) return words[0] = 1, words[1] = minor, 0;

  EXPECT(_IOC_NR(request) == (minor >= 23 ? 0x28 : 0x86));
  /* AMD's union has a pointer in it, and so starts a word later. */
  uint32_t *arguments = words + (minor >= 23 ? 1 : 2);
  if (words[0] == VERSION) return arguments[0] = 1, 0;
  EXPECT(words[0] == LIMITER && arguments[0]);
  fprintf(stderr, "%#x: limiter %u\n", (int)_IOC_NR(request), arguments[1]);
  return 0;
}
