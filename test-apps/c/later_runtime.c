/* A tool library that shows the library in $TOOL the real runtime in the shape of a later one: a
 * longer AMD table with new sources of queues, and hardware that takes new vendor packets. */
#include <dlfcn.h>
#include <string.h>

#include "../hip/check.h"
#include "later.h"

struct table {
  uint32_t major, bytes, step, reserved;
  void *slots[128];
};

enum { CORE_CREATE = 7, CORE_DESTROY = 9 };
enum {
  SET_MASK = 10, COPY = 15, INTERCEPT_CREATE = 37, INTERCEPT_REGISTER = 38, SET_PRIORITY = 39, GET_INFO = 68,
  ACQUIRE = 76, RELEASE = 77, BATCH_COPY = 78, CREATE = 86, SLOTS = 93,
};

/* The AMD table as the runtime filled it, and as the tool leaves it. */
static struct table real, shown;
static __typeof__(hsa_queue_create) *real_create;
static __typeof__(hsa_queue_destroy) *real_destroy;
static void *tool;
static facts_t all_facts[64];

int later_live_queues;
void (*later_on_packet)(const extended_t *);

#define CALL(table, slot, like) ((__typeof__(like) *)table.slots[slot])

facts_t *later_facts(hsa_queue_t *queue) {
  for (int i = 0; i < 64; i++)
    if (all_facts[i].queue == queue) return &all_facts[i];
  FAIL("%p is no queue", (void *)queue);
  return NULL;
}

static void note(hsa_queue_t *queue, bool is_intercepted) {
  *later_facts(NULL) = (facts_t){queue, is_intercepted, HSA_AMD_QUEUE_PRIORITY_NORMAL};
  later_live_queues++;
}

static hsa_status_t destroy(hsa_queue_t *queue) {
  later_facts(queue)->queue = NULL;
  later_live_queues--;
  return real_destroy(queue);
}

static hsa_status_t set_priority(hsa_queue_t *queue, hsa_amd_queue_priority_t priority) {
  later_facts(queue)->priority = priority;
  return CALL(real, SET_PRIORITY, set_priority)(queue, priority);
}

static hsa_status_t set_mask(hsa_queue_t *queue, uint32_t bits, const uint32_t *mask) {
  later_facts(queue)->cu_mask = *mask;
  return CALL(real, SET_MASK, set_mask)(queue, bits, mask);
}

static hsa_status_t get_info(hsa_queue_t *queue, uint32_t attribute, void *value) {
  memset(value, 0xff, attribute == DOORBELL_ID ? 8 : 4);
  return HSA_STATUS_SUCCESS;
}

static hsa_queue_t *plain_queue(hsa_agent_t agent, uint32_t size) {
  hsa_queue_t *queue;
  CHECK(real_create(agent, size, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue));
  note(queue, false);
  return queue;
}

hsa_queue_t *later_unknown_queue(hsa_agent_t agent) { return plain_queue(agent, 64); }

static hsa_status_t create(hsa_agent_t agent, descriptor_t *all, uint32_t count) {
  hsa_status_t first_error = HSA_STATUS_SUCCESS;
  for (descriptor_t *it = all; it < all + count; it++) {
    if (!it->ring_bytes) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    it->queue = NULL;
    if (it->version != 1 || it->cu_mask_bits % 32) {
      first_error = HSA_STATUS_ERROR_INVALID_ARGUMENT;
      continue;
    }
    it->queue = plain_queue(agent, it->ring_bytes / 64);
    if (it->engine == DMA) it->queue->features = 0;
  }
  return first_error;
}

static hsa_status_t acquire(hsa_agent_t agent, uint32_t type, uint32_t priority,
                            error_callback *callback, void *data, uint64_t flags, hsa_queue_t **out) {
  if (type != HSA_QUEUE_TYPE_MULTI) return HSA_STATUS_ERROR_INVALID_QUEUE_CREATION;
  *out = plain_queue(agent, 16384);
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t release(hsa_queue_t *queue) {
  return later_facts(queue)->is_intercepted ? HSA_STATUS_ERROR : HSA_STATUS_SUCCESS;
}

/* Only the first entry of each is copied, which gives its signal the times of a copy. */
static hsa_status_t batch_copy(const copy_t *all, uint32_t count, uint32_t waits, const hsa_signal_t *after) {
  for (const copy_t *copy = all; copy < all + count; copy++) {
    bool has_sources = copy->entries && copy->type != BROADCAST;
    CHECK(CALL(real, COPY, hsa_amd_memory_async_copy)(
        copy->entries ? *(void **)copy->destination : copy->destination,
        copy->entries ? *copy->destination_agents : copy->destination_agent,
        has_sources ? *(void **)copy->source : copy->source, copy->source_agent,
        has_sources ? *copy->sizes : copy->size, waits, after, copy->signal));
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t later_batch_copy(const copy_t *all, uint32_t count, uint32_t waits, const hsa_signal_t *after) {
  return CALL(shown, BATCH_COPY, batch_copy)(all, count, waits, after);
}

typedef void writer(const void *packets, uint64_t count);

/* Turns the new packets into what the simulated GPU knows. */
static void lower(const extended_t *packets, uint64_t count, uint64_t index, void *data,
                  writer *write) {
  hsa_kernel_dispatch_packet_t out[count];
  memcpy(out, packets, sizeof out);
  for (uint64_t i = 0; i < count; i++) {
    const extended_t *it = &packets[i];
    if (later_on_packet) later_on_packet(it);
    if ((it->header & 0xff) != HSA_PACKET_TYPE_VENDOR_SPECIFIC) continue;
    if (it->format == PM4) continue;
    if (it->format == EXTENDED_DISPATCH) {
      out[i].header |= HSA_PACKET_TYPE_KERNEL_DISPATCH;
      out[i].setup = it->setup;
      out[i].grid_size_x = it->clusters_x * it->cluster[0] * it->workgroup[0];
      out[i].grid_size_y = it->clusters_y * it->cluster[1] * it->workgroup[1];
      out[i].grid_size_z = it->clusters_z * it->cluster[2] * it->workgroup[2];
    } else {
      out[i] = (hsa_kernel_dispatch_packet_t){.header = it->header | HSA_PACKET_TYPE_BARRIER_AND,
                                              .completion_signal = it->completion_signal};
    }
  }
  write(out, count);
}

static hsa_status_t intercept_create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                                     error_callback *callback, void *data, uint32_t private_size,
                                     uint32_t group_size, hsa_queue_t **queue) {
  hsa_status_t intercept_register(hsa_queue_t *, __typeof__(lower) *, void *);
  CHECK(CALL(real, INTERCEPT_CREATE, intercept_create)(agent, size, type, callback, data,
                                                       private_size, group_size, queue));
  note(*queue, true);
  return CALL(real, INTERCEPT_REGISTER, intercept_register)(*queue, lower, NULL);
}

hsa_status_t later_queue_create(hsa_agent_t agent, descriptor_t *all, uint32_t count) {
  return CALL(shown, CREATE, create)(agent, all, count);
}

hsa_status_t later_queue_acquire(hsa_agent_t agent, uint32_t type, uint32_t priority,
                                 error_callback *callback, void *data, uint64_t flags,
                                 hsa_queue_t **out) {
  return CALL(shown, ACQUIRE, acquire)(agent, type, priority, callback, data, flags, out);
}

hsa_status_t later_queue_release(hsa_queue_t *queue) { return CALL(shown, RELEASE, release)(queue); }

hsa_status_t later_queue_get_info(hsa_queue_t *queue, uint32_t attribute, void *value) {
  return CALL(shown, GET_INFO, get_info)(queue, attribute, value);
}

bool OnLoad(struct table *root, uint64_t major, uint64_t failed_count, const char *const *failed) {
  struct table *core = root->slots[0], *amd = root->slots[1];
  /* ROCm 5.6 inserted two slots at 16. Nothing past the first 49 matters here. */
  int gap = amd->bytes >= 456 ? 0 : 2;
  for (int n = 0; n + gap < 49; n++) real.slots[n < 16 ? n : n + gap] = amd->slots[n];
  shown = real;
  shown.major = 2, shown.bytes = 16 + 8 * SLOTS;
  shown.slots[SET_MASK] = set_mask, shown.slots[SET_PRIORITY] = set_priority;
  shown.slots[INTERCEPT_CREATE] = intercept_create, shown.slots[GET_INFO] = get_info;
  shown.slots[ACQUIRE] = acquire, shown.slots[RELEASE] = release, shown.slots[CREATE] = create;
  shown.slots[BATCH_COPY] = batch_copy;
  real_create = core->slots[CORE_CREATE], real_destroy = core->slots[CORE_DESTROY];
  core->slots[CORE_DESTROY] = destroy;

  EXPECT(tool = dlopen(getenv("TOOL"), RTLD_NOW));
  static struct table later_root = {.major = 3, .bytes = 32};
  later_root.slots[0] = core, later_root.slots[1] = &shown;
  EXPECT(((__typeof__(OnLoad) *)dlsym(tool, "OnLoad"))(&later_root, major, failed_count, failed));
  for (int n = 0; n + gap < 49; n++) amd->slots[n] = shown.slots[n < 16 ? n : n + gap];
  return true;
}

void OnUnload(void) { ((__typeof__(OnUnload) *)dlsym(tool, "OnUnload"))(); }
