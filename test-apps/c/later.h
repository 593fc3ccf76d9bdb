/* The calls and layouts of runtimes newer than those installed, as later_runtime.c serves them. */
#pragma once

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <stdbool.h>

enum { COMPUTE, DMA };
enum { DOORBELL_ID = 1, USE_COUNT = 2 };
enum { PM4 = 1, EXTENDED_DISPATCH = 3, UNKNOWN_FORMAT = 200 };

typedef void error_callback(hsa_status_t, hsa_queue_t *, void *);

typedef struct {
  uint16_t version, flags;
  uint8_t engine, reserved[3];
  uint32_t ring_bytes, priority;
  error_callback *callback;
  void *data;
  hsa_queue_t *queue;
  const uint32_t *cu_mask;
  uint32_t type, private_segment_size, cu_mask_bits, rest[9];
} descriptor_t;

typedef struct {
  uint16_t header;
  uint8_t format, setup;
  uint16_t workgroup[3], reserved;
  uint32_t clusters_x;
  uint16_t clusters_y, clusters_z;
  uint8_t cluster[3], hint;
  uint32_t private_segment_size, group_segment_size;
  uint64_t kernel_object, kernarg_address;
  hsa_signal_t dependency, completion_signal;
} extended_t;

enum { LINEAR, BROADCAST };

typedef struct {
  uint16_t version, type, entries, traffic_class;
  hsa_signal_t signal;
  void *source;
  hsa_agent_t source_agent;
  union { hsa_agent_t destination_agent, *destination_agents; };
  void *destination;
  union { size_t size, *sizes; };
  uint64_t rest[9];
} copy_t;

_Static_assert(sizeof(copy_t) == 128, "AMD's size");
_Static_assert(sizeof(descriptor_t) == 96 && sizeof(extended_t) == 64, "AMD's sizes");

hsa_status_t later_queue_create(hsa_agent_t, descriptor_t *, uint32_t count);
hsa_status_t later_queue_acquire(hsa_agent_t, uint32_t type, uint32_t priority, error_callback *,
                                 void *data, uint64_t flags, hsa_queue_t **);
hsa_status_t later_queue_release(hsa_queue_t *);
hsa_status_t later_queue_get_info(hsa_queue_t *, uint32_t attribute, void *value);
hsa_status_t later_batch_copy(const copy_t *, uint32_t count, uint32_t, const hsa_signal_t *);
/* A source of queues that the profiler has never heard of. */
hsa_queue_t *later_unknown_queue(hsa_agent_t);

/* What the runtime knows of a live queue. */
typedef struct {
  hsa_queue_t *queue;
  bool is_intercepted;
  uint32_t priority, cu_mask;
} facts_t;

facts_t *later_facts(hsa_queue_t *);
extern int later_live_queues;
/* Called for each packet of an intercept queue as it reaches the hardware, under the queue's lock. */
extern void (*later_on_packet)(const extended_t *);
