/* Loaded below the profiler, it hands the profiler's packet handler one batch per doorbell, as
 * ROCm 7.2 is reported to. Neither installed runtime ever passes more than one packet. */
#include <hsa/amd_hsa_queue.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/* A longer batch is what 7.2 is reported to overrun its buffer with. */
enum { MAX_BATCH = 256 };

#include "table.h"

typedef void writer(const void *packets, uint64_t count);
typedef void handler(const void *packets, uint64_t count, uint64_t index, void *data, writer *);

struct batch {
  amd_queue_t *queue;
  handler *above;
  void *data;
  uint64_t count;
  hsa_kernel_dispatch_packet_t packets[MAX_BATCH];
};

static hsa_status_t (*intercept_register)(hsa_queue_t *, handler *, void *data);
static uint64_t longest;

static void gather(const void *packet, uint64_t one, uint64_t index, void *data, writer *write) {
  struct batch *batch = data;
  if (batch->count == MAX_BATCH) abort();
  batch->packets[batch->count++] = *(const hsa_kernel_dispatch_packet_t *)packet;
  if (index + 1 < batch->queue->write_dispatch_id) return write(packet, 0);
  if (batch->count > longest) longest = batch->count;
  batch->above(batch->packets, batch->count, index + 1 - batch->count, batch->data, write);
  batch->count = 0;
}

static hsa_status_t register_batching(hsa_queue_t *queue, handler *above, void *data) {
  struct batch *batch = calloc(1, sizeof *batch);
  batch->queue = (amd_queue_t *)queue, batch->above = above, batch->data = data;
  return intercept_register(queue, gather, batch);
}

/* Below the profiler's, where the runtime orders tools by this. */
const uint32_t HSA_AMD_TOOL_PRIORITY = 0;

bool OnLoad(struct table *root, uint64_t version, uint64_t failures, const char *const *failed) {
  struct table *amd = root->slots[1];
  int slot = amd->bytes >= 456 ? 38 : 36; /* ROCm 5.6 inserted two slots before it */
  intercept_register = amd->slots[slot];
  amd->slots[slot] = register_batching;
  return true;
}

void OnUnload(void) { fprintf(stderr, "longest batch %lu\n", longest); }
