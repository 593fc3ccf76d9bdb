/* Preloaded, it makes the runtime of `probe` misbehave in the way that $BAD names, as the simulator's
 * own switches cannot. It puts itself first among the tools, and replaces slots of the API tables. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* hsa_api_trace.h is C++, so these give the start of its tables. */
typedef struct {
  uint32_t major, bytes, step, reserved;
  void *slots[];
} table_t;

typedef struct {
  uint32_t major, bytes, step, reserved;
  table_t *core, *amd;
} root_t;

enum { SYSTEM_INFO = 2, SIGNAL_STORE = 42, EXTENSION_TABLE = 98, AMD_SET_PROFILING = 2 };
enum { AMD_ENABLE_COPY_PROFILING = 3 };

static hsa_status_t (*real_info)(hsa_system_info_t, void *);
static hsa_status_t (*real_profiling)(hsa_queue_t *, int);
static hsa_status_t (*real_extension)(uint16_t, uint16_t, size_t, void *);
static void (*real_store)(hsa_signal_t, hsa_signal_value_t);
static hsa_queue_t *queue;

static bool is(const char *name) { return !strcmp(getenv("BAD"), name); }

static hsa_status_t system_info(hsa_system_info_t info, void *value) {
  hsa_status_t status = real_info(info, value);
  if (is("clock") && info == HSA_SYSTEM_INFO_TIMESTAMP) *(uint64_t *)value += 1000000000;
  return status;
}

static hsa_status_t set_profiling(hsa_queue_t *its_queue, int enable) {
  queue = its_queue;
  return real_profiling(queue, enable && !is("profiling-bit"));
}

static hsa_status_t extension(uint16_t id, uint16_t major, size_t bytes, void *table) {
  if (is("aqlprofile") && id == HSA_EXTENSION_AMD_AQLPROFILE) return HSA_STATUS_ERROR;
  return real_extension(id, major, bytes, table);
}

static void store(hsa_signal_t signal, hsa_signal_value_t index) {
  if (queue && signal.handle == queue->doorbell_signal.handle) {
    hsa_barrier_and_packet_t *ring = queue->base_address, *packet = &ring[index % queue->size];
    /* A barrier without the barrier bit waits for nothing. */
    if (is("barrier") && (packet->header & 0x1ff) == HSA_PACKET_TYPE_BARRIER_OR) {
      packet->header ^= HSA_PACKET_TYPE_BARRIER_OR ^ HSA_PACKET_TYPE_BARRIER_AND;
      memset(packet->dep_signal, 0, sizeof packet->dep_signal);
    }
    if (is("barrier") && (packet->header & 0x1ff) == HSA_PACKET_TYPE_BARRIER_AND)
      packet->dep_signal[0].handle = 0;
    /* Every barrier waits for all earlier packets. */
    if (is("barrier-bit") && (packet->header & 0xff) == HSA_PACKET_TYPE_BARRIER_AND)
      packet->header |= 1 << HSA_PACKET_HEADER_BARRIER;
    /* The first packet's end tick is written again, long after its decrement. */
    if (is("late-write") && index == 1) ((amd_signal_t *)ring->completion_signal.handle)->end_ts++;
  }
  real_store(signal, index);
}

static hsa_status_t do_nothing(bool enable) { return HSA_STATUS_SUCCESS; }

static void *replace(void **slot, void *with) {
  void *real = *slot;
  *slot = with;
  return real;
}

bool OnLoad(root_t *root) {
  while (is("hang")) pause();
  if (is("crash")) abort();
  if (is("table")) root->core->major = 99;
  if (is("copy-ticks")) replace(&root->amd->slots[AMD_ENABLE_COPY_PROFILING], do_nothing);
  real_info = replace(&root->core->slots[SYSTEM_INFO], system_info);
  real_store = replace(&root->core->slots[SIGNAL_STORE], store);
  real_extension = replace(&root->core->slots[EXTENSION_TABLE], extension);
  real_profiling = replace(&root->amd->slots[AMD_SET_PROFILING], set_profiling);
  return true;
}

__attribute__((constructor)) static void become_a_tool(void) {
  Dl_info us;
  char *list, *others = getenv("HSA_TOOLS_LIB");
  if (strcmp(program_invocation_short_name, "probe") || !dladdr(&queue, &us)) return;
  if (asprintf(&list, "%s %s", us.dli_fname, others ? others : "") > 0)
    setenv("HSA_TOOLS_LIB", list, 1);
}
