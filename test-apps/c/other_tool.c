/* Stands in for rocprofiler-sdk, and treats queues as that does. It keeps a private copy of the tables,
 * makes intercept queues from it, and gives each kernel a new signal that falls from 0 to -1. The
 * program's signal moves to a barrier. At the end it prints the duration of each kernel that it saw.
 *
 * It gets the tables from OnLoad, or with WITH_REGISTER through rocprofiler-register. Debian's runtime
 * does not call that, so its OnLoad then makes the call of AMD's builds. */
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

#include "../hip/check.h"
#include "table.h"

enum { QUEUE_CREATE = 7 };
enum { SET_PROFILER = 2, DISPATCH_TIME = 4, ASYNC_HANDLER = 7 };

static __typeof__(hsa_queue_create) *intercept_create;
static intercept_register_t *intercept_register;
static __typeof__(hsa_amd_profiling_set_profiler_enabled) *set_profiler;
static __typeof__(hsa_amd_profiling_get_dispatch_time) *dispatch_time;
static __typeof__(hsa_amd_signal_async_handler) *async_handler;
static hsa_agent_t gpu;
static atomic_int in_flight;

static bool on_end(hsa_signal_value_t value, void *handle) {
  hsa_amd_profiling_dispatch_time_t time;
  uint64_t per_second;
  CHECK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &per_second));
  CHECK(dispatch_time(gpu, (hsa_signal_t){(uint64_t)handle}, &time));
  fprintf(stderr, "other tool: %lu ns\n", (time.end - time.start) * (1000000000 / per_second));
  CHECK(hsa_signal_destroy((hsa_signal_t){(uint64_t)handle}));
  in_flight--;
  return false;
}

static void on_packets(const void *packets, uint64_t count, uint64_t index, void *data, writer *write) {
  const hsa_kernel_dispatch_packet_t *in = packets;
  hsa_kernel_dispatch_packet_t out[2 * count], *next = out;
  for (const hsa_kernel_dispatch_packet_t *packet = in; packet < in + count; packet++) {
    hsa_kernel_dispatch_packet_t *copy = next++;
    *copy = *packet;
    if ((packet->header & 0xff) != HSA_PACKET_TYPE_KERNEL_DISPATCH) continue;
    hsa_signal_t *signal = &copy->completion_signal;
    CHECK(hsa_signal_create(1, 0, NULL, signal));
    hsa_signal_store_screlease(*signal, 0);
    in_flight++;
    CHECK(async_handler(*signal, HSA_SIGNAL_CONDITION_EQ, -1, on_end, (void *)signal->handle));
    uint16_t barrier = HSA_PACKET_TYPE_BARRIER_AND | 1 << HSA_PACKET_HEADER_BARRIER;
    if (packet->completion_signal.handle)
      *next++ = (hsa_kernel_dispatch_packet_t){.header = barrier, .completion_signal = packet->completion_signal};
  }
  write(out, next - out);
}

static void wait_for_handlers(void) {
  while (in_flight) usleep(1000);
}

static hsa_status_t create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                           void (*callback)(hsa_status_t, hsa_queue_t *, void *), void *data,
                           uint32_t private_size, uint32_t group_size, hsa_queue_t **queue) {
  gpu = agent;
  CHECK(intercept_create(agent, size, type, callback, data, private_size, group_size, queue));
  CHECK(set_profiler(*queue, true));
  atexit(wait_for_handlers);
  return intercept_register(*queue, on_packets, NULL);
}

static void take(struct table *root) {
  struct table *core = root->slots[0], *amd = root->slots[1];
  intercept_create = intercept_slots(root)[0], intercept_register = intercept_slots(root)[1];
  set_profiler = amd->slots[SET_PROFILER], dispatch_time = amd->slots[DISPATCH_TIME];
  async_handler = amd->slots[ASYNC_HANDLER];
  core->slots[QUEUE_CREATE] = create;
}

#ifdef WITH_REGISTER
int rocprofiler_register_library_api_table(const char *, void *, uint32_t, void **, uint64_t, uint64_t *);

/* Register looks for a client of the SDK, and then for the SDK. */
void *rocprofiler_configure(void) { return NULL; }

int rocprofiler_set_api_table(const char *name, uint64_t version, uint64_t instance, void **tables, uint64_t count) {
  take(tables[0]);
  return 0;
}

bool OnLoad(struct table *root, uint64_t version, uint64_t failures, const char *const *failed) {
  uint64_t id;
  CHECK(rocprofiler_register_library_api_table("hsa", take, 11800, (void *[]){root}, 1, &id));
  return true;
}
#else
bool OnLoad(struct table *root, uint64_t version, uint64_t failures, const char *const *failed) {
  take(root);
  return true;
}
#endif
