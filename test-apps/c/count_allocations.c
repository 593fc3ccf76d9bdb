/* Preloaded in place of the stopwatch. Prints how often libhsaprof.so has allocated on the thread
 * that started it. The runtime's own allocations, such as one per blocking wait, are left out. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static __thread __attribute__((tls_model("initial-exec"))) void *library;
static long allocations;

static void *library_of(void *address) {
  Dl_info info;
  return dladdr(address, &info) ? info.dli_fbase : NULL;
}

#define COUNT() (library && library_of(__builtin_return_address(0)) == library && allocations++)

void *malloc(size_t size) { return (void)COUNT(), __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return (void)COUNT(), __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return (void)COUNT(), __libc_realloc(old, size); }

int posix_memalign(void **out, size_t alignment, size_t size) {
  (void)COUNT();
  return (*out = __libc_memalign(alignment, size)) ? 0 : ENOMEM;
}

static void report(void) { fprintf(stderr, "allocations %ld\n", allocations); }

void stopwatch_start(void) {
  library = library_of(dlsym(RTLD_DEFAULT, "rocprofiler_open"));
  atexit(report);
}
