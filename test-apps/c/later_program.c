/* Uses what later_runtime.c adds to the runtime.
 *
 *   later_program SCENARIO CODE_OBJECT */
#include <string.h>
#include <sys/syscall.h>

#include "gpu.h"
#include "later.h"

static void run_on(hsa_queue_t *other, int kernels) {
  queue = other;
  while (kernels--) await(dispatch());
}

static void descriptors(void) {
  const uint32_t mask = 0x0f;
  descriptor_t all[4] = {0};
  for (int i = 0; i < 4; i++)
    all[i] = (descriptor_t){.version = 1, .ring_bytes = 128 * 64,
                            .priority = HSA_AMD_QUEUE_PRIORITY_NORMAL};
  all[0].priority = HSA_AMD_QUEUE_PRIORITY_HIGH, all[0].cu_mask = &mask, all[0].cu_mask_bits = 32;
  all[1].engine = DMA;
  all[2].cu_mask = &mask, all[2].cu_mask_bits = 5;
  EXPECT(later_queue_create(gpu, all, 4) == HSA_STATUS_ERROR_INVALID_ARGUMENT && !all[2].queue);
  /* A call that fails at once leaves the field alone, and so must the profiler. */
  descriptor_t reused[2] = {{.version = 1}, all[3]};
  EXPECT(later_queue_create(gpu, reused, 2) && reused[1].queue == all[3].queue);
  EXPECT(later_live_queues == 4);

  facts_t *first = later_facts(all[0].queue), *last = later_facts(all[3].queue);
  EXPECT(first->priority == HSA_AMD_QUEUE_PRIORITY_HIGH && first->cu_mask == mask);
  EXPECT(last->priority == HSA_AMD_QUEUE_PRIORITY_NORMAL && !last->cu_mask);
  EXPECT(all[0].queue->size == 128 && !later_facts(all[1].queue)->is_intercepted);
  hsa_queue_add_write_index_relaxed(all[1].queue, 4096);
  run_on(all[0].queue, 200);
  run_on(all[3].queue, 3);
  for (int i = 0; i < 4; i++)
    if (all[i].queue) CHECK(hsa_queue_destroy(all[i].queue));
  EXPECT(later_live_queues == 1);
}

static hsa_queue_t *acquire(void) {
  hsa_queue_t *counted;
  CHECK(later_queue_acquire(gpu, HSA_QUEUE_TYPE_MULTI, HSA_AMD_QUEUE_PRIORITY_LOW, NULL, NULL, 0,
                            &counted));
  return counted;
}

static void counted(void) {
  hsa_queue_t *first = acquire(), *second = acquire(), *none;
  uint32_t users;
  CHECK(later_queue_get_info(first, USE_COUNT, &users));
  EXPECT(first != second && users == 1);
  EXPECT(later_facts(first)->priority == HSA_AMD_QUEUE_PRIORITY_LOW);
  EXPECT(later_queue_acquire(gpu, HSA_QUEUE_TYPE_SINGLE, 0, NULL, NULL, 0, &none) ==
         HSA_STATUS_ERROR_INVALID_QUEUE_CREATION);
  /* What a queue holds at its release still runs. */
  for (int i = 0; i < 50; i++) {
    queue = acquire();
    hsa_signal_t gate = block_queue(), done = dispatch();
    CHECK(later_queue_release(queue));
    hsa_signal_store_screlease(gate, 0);
    await(done);
  }
  EXPECT(later_live_queues == 4);
}

static void extended(void) {
  for (int i = 0; i < 10; i++) {
    extended_t packet = {
        .format = EXTENDED_DISPATCH, .setup = 3, .workgroup = {8, 4, 2},
        .clusters_x = 5, .clusters_y = 3, .clusters_z = 1, .cluster = {2, 1, 3}, .hint = 0xff,
        .group_segment_size = 512, .kernel_object = kernel_object,
        .completion_signal = i % 3 ? (hsa_signal_t){0} : new_signal(),
    };
    submit(HSA_PACKET_TYPE_VENDOR_SPECIFIC, &packet);
    if (packet.completion_signal.handle) await(packet.completion_signal);
  }
}

static extended_t unknown;
static int arrivals;

static void expect_unchanged(const extended_t *packet) {
  if (packet->format == UNKNOWN_FORMAT) arrivals += !memcmp(packet, &unknown, sizeof unknown);
}

static void unknown_packets(void) {
  memset(&unknown, UNKNOWN_FORMAT, sizeof unknown);
  unknown.header = 1 << HSA_PACKET_HEADER_BARRIER;
  later_on_packet = expect_unchanged;
  for (int i = 0; i < 7; i++) {
    unknown.completion_signal = new_signal();
    submit(HSA_PACKET_TYPE_VENDOR_SPECIFIC, &unknown);
    await(unknown.completion_signal);
  }
  EXPECT(arrivals == 7);
  await(dispatch());
}

static hsa_agent_t gpus[2];

static hsa_status_t note_gpus(hsa_agent_t agent, void *unused) {
  gpus[0] = gpus[1], gpus[1] = agent;
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t note_pool(hsa_amd_memory_pool_t pool, void *result) {
  *(hsa_amd_memory_pool_t *)result = pool;
  return HSA_STATUS_INFO_BREAK;
}

/* Between two GPUs. Like a later HIP, each names the second as its source, whichever way it goes. */
static void batch_copies(void) {
  void *memory[2];
  CHECK(hsa_iterate_agents(note_gpus, NULL));
  for (int i = 0; i < 2; i++) {
    hsa_amd_memory_pool_t pool;
    hsa_amd_agent_iterate_memory_pools(gpus[i], note_pool, &pool);
    CHECK(hsa_amd_memory_pool_allocate(pool, 4096, 0, &memory[i]));
    CHECK(hsa_amd_agents_allow_access(2, gpus, NULL, memory[i]));
  }
  hsa_signal_t alone = new_signal(), shared = new_signal();
  hsa_signal_store_relaxed(shared, 2);
  void *firsts[] = {memory[0], memory[0], memory[0]}, *seconds[] = {memory[1], memory[1]};
  hsa_agent_t agents[] = {gpus[0], gpus[0], gpus[0]};
  copy_t copies[] = {
      {1, LINEAR, 0, 0, alone, memory[0], gpus[1], {gpus[0]}, memory[1], {100}},
      {1, LINEAR, 2, 0, shared, seconds, gpus[1], {.destination_agents = agents}, firsts, {.sizes = (size_t[]){200, 50}}},
      {1, BROADCAST, 3, 0, shared, memory[1], gpus[1], {.destination_agents = agents}, firsts, {300}},
  };
  CHECK(later_batch_copy(copies, 3, 0, NULL));
  await(alone), await(shared);
}

/* The barrier at which a counted kernel arrives must wait for what the kernel waits for. */
static hsa_signal_t dependency;

static void count_arrival(const extended_t *packet) {
  const hsa_barrier_and_packet_t *barrier = (const void *)packet;
  bool is_barrier = (packet->header & 0xff) == HSA_PACKET_TYPE_BARRIER_AND;
  arrivals += is_barrier && barrier->dep_signal[0].handle == dependency.handle && barrier->completion_signal.handle;
}

static void dependent(void) {
  dependency = new_signal();
  later_on_packet = count_arrival;
  extended_t packet = {.format = EXTENDED_DISPATCH, .setup = 1, .workgroup = {64, 1, 1}, .cluster = {1, 1, 1},
                       .clusters_x = 1, .clusters_y = 1, .clusters_z = 1, .kernel_object = kernel_object,
                       .dependency = dependency, .completion_signal = new_signal()};
  submit(HSA_PACKET_TYPE_VENDOR_SPECIFIC, &packet);
  hsa_signal_store_screlease(dependency, 0);
  await(packet.completion_signal);
  EXPECT(arrivals == 1);
}

static hsa_queue_t *bystander;

static void destroy_queues(void) {
  CHECK(hsa_queue_destroy(bystander));
  CHECK(hsa_queue_destroy(queue));
}

/* As a signal handler might, once the profiler has room for packets that it is holding back. */
static void exit_at_the_20th(const extended_t *packet) {
  if (++arrivals == 20) usleep(200000), exit(7);
}

static void exit_under_lock(void) {
  CHECK(create_queue(&bystander));
  atexit(destroy_queues);
  later_on_packet = exit_at_the_20th;
  hsa_kernel_dispatch_packet_t packet = dummy_packet(), *ring = queue->base_address;
  packet.header = HSA_PACKET_TYPE_KERNEL_DISPATCH, packet.completion_signal.handle = 0;
  hsa_queue_add_write_index_relaxed(queue, 60);
  for (int i = 0; i < 60; i++) ring[i] = packet;
  hsa_signal_store_screlease(queue->doorbell_signal, 59);
  pause();
}

int main(int argc, char **argv) {
  EXPECT(argc == 3);
  start_gpu(argv[2]);
  uint64_t doorbell;
  if (!strcmp(argv[1], "descriptors")) descriptors();
  if (!strcmp(argv[1], "counted")) counted();
  if (!strcmp(argv[1], "extended")) extended();
  if (!strcmp(argv[1], "unknown-packets")) unknown_packets();
  if (!strcmp(argv[1], "unknown-packets-and-crash")) unknown_packets(), syscall(SYS_exit_group, 0);
  if (!strcmp(argv[1], "unknown-queue")) run_on(queue, 2), run_on(later_unknown_queue(gpu), 5);
  if (!strcmp(argv[1], "doorbell")) printf("%d\n", !later_queue_get_info(queue, DOORBELL_ID, &doorbell));
  if (!strcmp(argv[1], "batch-copies")) batch_copies();
  if (!strcmp(argv[1], "dependent")) dependent();
  if (!strcmp(argv[1], "exit-under-lock")) exit_under_lock();
}
