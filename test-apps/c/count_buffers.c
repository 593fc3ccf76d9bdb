/* An HSA tool that counts the allocations from memory pools of the tools that are loaded after it. */
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include "table.h"

int pool_allocations;
static __typeof__(hsa_amd_memory_pool_allocate) *original;

static hsa_status_t allocate(hsa_amd_memory_pool_t pool, size_t size, uint32_t flags, void **out) {
  hsa_status_t status = original(pool, size, flags, out);
  pool_allocations += status == HSA_STATUS_SUCCESS;
  return status;
}

bool OnLoad(struct table *root, uint64_t version, uint64_t failures, const char *const *failed) {
  struct table *amd = root->slots[1];
  original = amd->slots[13];
  amd->slots[13] = allocate;
  return true;
}
