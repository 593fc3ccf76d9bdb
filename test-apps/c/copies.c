/* Copies through HSA, with every way of using a signal. The size of each tells it from the others.
 * It prints the size and the duration of those whose times it asks for. */
#include <hsa/hsa_ext_amd.h>
#include <string.h>

#include "gpu.h"

enum { BYTES = 1 << 20 };
static hsa_agent_t cpu;
static char *host, *device;

static hsa_status_t note_cpu(hsa_agent_t agent, void *unused) {
  cpu = agent;
  return HSA_STATUS_INFO_BREAK;
}

static hsa_status_t note_pool(hsa_amd_memory_pool_t pool, void *result) {
  *(hsa_amd_memory_pool_t *)result = pool;
  return HSA_STATUS_INFO_BREAK;
}

static void *allocate(hsa_agent_t agent, size_t bytes) {
  hsa_amd_memory_pool_t pool;
  void *memory;
  hsa_amd_agent_iterate_memory_pools(agent, note_pool, &pool);
  CHECK(hsa_amd_memory_pool_allocate(pool, bytes, 0, &memory));
  CHECK(hsa_amd_agents_allow_access(1, &gpu, NULL, memory));
  return memory;
}

static void upload(size_t bytes, hsa_signal_t *after, hsa_signal_t signal) {
  CHECK(hsa_amd_memory_async_copy(device, gpu, host, cpu, bytes, after != NULL, after, signal));
}

static void print_time(size_t bytes, hsa_signal_t signal) {
  hsa_amd_profiling_async_copy_time_t time;
  uint64_t per_second;
  CHECK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &per_second));
  CHECK(hsa_amd_profiling_get_async_copy_time(signal, &time));
  printf("%zu %lu\n", bytes, (time.end - time.start) * (1000000000 / per_second));
}

int main(void) {
  CHECK(hsa_init());
  hsa_iterate_agents(note_cpu, NULL);
  CHECK(hsa_iterate_agents(note_gpu, NULL));
  CHECK(hsa_amd_profiling_async_copy_enable(true));
  host = allocate(cpu, BYTES), device = allocate(gpu, BYTES);
  CHECK(hsa_amd_memory_pool_free(allocate(gpu, 4 * BYTES)));
  memset(host, 7, BYTES);

  /* One signal, armed again at once. */
  hsa_signal_t signal = new_signal(), gate = new_signal();
  for (int i = 0; i < 200; i++) {
    upload(1000, NULL, signal);
    await(signal);
    hsa_signal_store_relaxed(signal, 1);
  }
  upload(BYTES, NULL, signal);
  await(signal);
  print_time(BYTES, signal);

  /* Three share it, and none may complete before the gate opens. */
  hsa_signal_store_relaxed(signal, 3);
  for (int i = 1; i <= 3; i++) upload(100000 * i, &gate, signal);
  EXPECT(hsa_signal_load_relaxed(signal) == 3);
  hsa_signal_store_relaxed(gate, 0);
  await(signal);
  print_time(300000, signal);

  /* A second joins one that is in flight. */
  CHECK(hsa_amd_profiling_async_copy_enable(false));
  hsa_signal_store_relaxed(gate, 1);
  for (int i = 1; i <= 2; i++) hsa_signal_add_relaxed(signal, 1), upload(4000 * i, &gate, signal);
  hsa_signal_store_relaxed(gate, 0);
  await(signal);

  /* Neither an empty copy nor a refused one touches its signal. */
  hsa_signal_store_relaxed(signal, 1);
  upload(0, NULL, signal);
  EXPECT(hsa_amd_memory_async_copy(NULL, gpu, host, cpu, 5, 0, NULL, signal) != HSA_STATUS_SUCCESS);
  EXPECT(hsa_signal_load_relaxed(signal) == 1);

  CHECK(hsa_amd_memory_async_copy(host, cpu, host + 64, cpu, 64, 0, NULL, signal));
  await(signal);
  hsa_signal_store_relaxed(signal, 1);

  /* Its signal is destroyed at once. */
  memset(host, 0, BYTES);
  CHECK(hsa_amd_memory_async_copy(host, cpu, device, gpu, 2000, 0, NULL, signal));
  await(signal);
  CHECK(hsa_signal_destroy(signal));
  EXPECT(host[1999] == 7 && host[2000] == 0);
  CHECK(hsa_amd_memory_pool_free(host));
}
