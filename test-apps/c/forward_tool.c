/* The benchmark's baseline: an HSA tool that intercepts queues and only forwards their packets. */
#include <hsa/hsa.h>
#include <stdbool.h>

#include "table.h"

static __typeof__(hsa_queue_create) *intercept_create;
static intercept_register_t *intercept_register;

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
  struct table *core = root->slots[0];
  intercept_create = intercept_slots(root)[0];
  intercept_register = intercept_slots(root)[1];
  core->slots[7] = create;
  return true;
}
