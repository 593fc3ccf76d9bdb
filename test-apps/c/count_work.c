/* Preloaded. Prints how often the process has allocated, which stands in for its work. */
#include <stdatomic.h>
#include <stdio.h>

void *__libc_malloc(size_t size);
void *__libc_realloc(void *old, size_t size);

static atomic_long allocations;

void *malloc(size_t size) { return (void)allocations++, __libc_malloc(size); }
void *realloc(void *old, size_t size) { return (void)allocations++, __libc_realloc(old, size); }

__attribute__((destructor)) static void report(void) {
  fprintf(stderr, "allocations %ld\n", (long)allocations);
}
