/* Any of the API tables that the runtime gives a tool. */
#pragma once

#include <hsa/hsa.h>
#include <stdint.h>

struct table {
  uint32_t major, bytes, step, reserved;
  void *slots[];
};

/* The interface of intercept queues, which AMD's public headers leave out. */
typedef void writer(const void *packets, uint64_t count);
typedef void handler(const void *packets, uint64_t count, uint64_t index, void *data, writer *);
typedef hsa_status_t intercept_register_t(hsa_queue_t *, handler *, void *data);

/* The slots of hsa_amd_queue_intercept_create and, after it, hsa_amd_queue_intercept_register. */
static inline void **intercept_slots(struct table *root) {
  struct table *amd = root->slots[1];
  return &amd->slots[amd->bytes >= 456 ? 37 : 35]; /* ROCm 5.6 inserted two slots before them */
}
