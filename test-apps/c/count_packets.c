/* An HSA tool that only counts kernel dispatch packets, as an independent check of the profiler.
 * Each process appends its count to the file that PACKET_COUNT_FILE names. */
#include <hsa/hsa.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "table.h"

static __typeof__(hsa_queue_create) *intercept_create;
static intercept_register_t *intercept_register;
static atomic_ulong kernels;

static void count(const void *packets, uint64_t length, uint64_t index, void *data, writer *write) {
  const hsa_kernel_dispatch_packet_t *packet = packets;
  for (uint64_t i = 0; i < length; i++)
    kernels += (packet[i].header & 0xff) == HSA_PACKET_TYPE_KERNEL_DISPATCH;
  write(packets, length);
}

static hsa_status_t create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                           void (*callback)(hsa_status_t, hsa_queue_t *, void *), void *data,
                           uint32_t private_size, uint32_t group_size, hsa_queue_t **queue) {
  hsa_status_t status =
      intercept_create(agent, size, type, callback, data, private_size, group_size, queue);
  return status ? status : intercept_register(*queue, count, NULL);
}

bool OnLoad(struct table *root, uint64_t version, uint64_t failures, const char *const *failed) {
  struct table *core = root->slots[0];
  intercept_create = intercept_slots(root)[0];
  intercept_register = intercept_slots(root)[1];
  core->slots[7] = create;
  return true;
}

/* Few programs shut the runtime down, so `OnUnload` would not do. */
__attribute__((destructor)) static void report(void) {
  FILE *file = fopen(getenv("PACKET_COUNT_FILE"), "a");
  fprintf(file, "%lu\n", kernels);
  fclose(file);
}
