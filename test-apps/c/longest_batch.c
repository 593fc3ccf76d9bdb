/* Loaded below the profiler, it reports the most packets that the runtime has handed to the
 * profiler's packet handler at once. */
#include <stdbool.h>
#include <stdio.h>

#include "table.h"

static intercept_register_t *intercept_register;
static handler *profilers_handler;
static uint64_t longest;

static void measure(const void *packets, uint64_t count, uint64_t index, void *data, writer *write) {
  if (count > longest) longest = count;
  profilers_handler(packets, count, index, data, write);
}

static hsa_status_t register_measuring(hsa_queue_t *queue, handler *above, void *data) {
  profilers_handler = above;
  return intercept_register(queue, measure, data);
}

/* Below the profiler's, where the runtime orders tools by this. */
const uint32_t HSA_AMD_TOOL_PRIORITY = 0;

bool OnLoad(struct table *root, uint64_t version, uint64_t failures, const char *const *failed) {
  intercept_register = intercept_slots(root)[1];
  intercept_slots(root)[1] = register_measuring;
  return true;
}

void OnUnload(void) { fprintf(stderr, "longest batch %lu\n", longest); }
