/* Loaded below the profiler, it sleeps before some of the doorbells that the profiler rings, as a
 * thread does that loses its core there. Meanwhile other producers go on publishing. */
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

#include "table.h"

enum { STORE_SCRELEASE_SLOT = 42 };

static __typeof__(hsa_signal_store_screlease) *store;
static atomic_uint calls;

static void store_late(hsa_signal_t signal, hsa_signal_value_t value) {
  if (calls++ % 3 == 0) usleep(300);
  store(signal, value);
}

/* Below the profiler's, where the runtime orders tools by this. */
const uint32_t HSA_AMD_TOOL_PRIORITY = 0;

bool OnLoad(struct table *root, uint64_t version, uint64_t failures, const char *const *failed) {
  struct table *core = root->slots[0];
  store = core->slots[STORE_SCRELEASE_SLOT];
  core->slots[STORE_SCRELEASE_SLOT] = store_late;
  return true;
}
