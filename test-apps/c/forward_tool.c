/* The benchmark's baseline: an HSA tool that intercepts queues and only forwards their packets. */
#include <hsa/hsa.h>
#include <stdbool.h>

#include "table.h"

typedef void writer(const void *packets, uint64_t count);
typedef void handler(const void *packets, uint64_t count, uint64_t index, void *data, writer *);

static __typeof__(hsa_queue_create) *intercept_create;
static hsa_status_t (*intercept_register)(hsa_queue_t *, handler *, void *data);

static void forward(const void *packets, uint64_t count, uint64_t index, void *data, writer *write) {
  write(packets, count);
}

static hsa_status_t create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                           void (*callback)(hsa_status_t, hsa_queue_t *, void *), void *data,
                           uint32_t private_size, uint32_t group_size, hsa_queue_t **queue) {
  hsa_status_t status =
      intercept_create(agent, size, type, callback, data, private_size, group_size, queue);
  return status ? status : intercept_register(*queue, forward, NULL);
}

bool OnLoad(struct table *root, uint64_t version, uint64_t failures, const char *const *failed) {
  struct table *core = root->slots[0], *amd = root->slots[1];
  int slot = amd->bytes >= 456 ? 37 : 35; /* ROCm 5.6 inserted two slots before it */
  intercept_create = amd->slots[slot];
  intercept_register = amd->slots[slot + 1];
  core->slots[7] = create;
  return true;
}
