/* Stands for an installed libroctx64: it has that library's callback for tracers, and prints what
 * it is given. */
#include <stdint.h>
#include <stdio.h>

struct reported {
  const char *text;
  uint64_t range;
};

static int (*tracer)(uint32_t domain, uint32_t operation, struct reported *);
static int depth;

void roctxRegisterTracerCallback(void *callback) { tracer = callback; }

int roctxRangePushA(const char *text) {
  printf("pushed %s\n", text);
  if (tracer) tracer(6, 1, &(struct reported){text});
  return depth++;
}

int roctxRangePop(void) {
  if (tracer) tracer(6, 2, &(struct reported){0});
  return --depth;
}
