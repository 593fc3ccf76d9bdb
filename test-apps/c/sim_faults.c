/* Shows the simulator's faults as a program meets them, with no profiler.
 *
 *   sim_faults SCENARIO CODE_OBJECT      prints what the scenario observes */
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ext_amd.h>
#include <string.h>

#include "gpu.h"

enum { BARRIER = 1 << HSA_PACKET_HEADER_BARRIER, KERNEL = HSA_PACKET_TYPE_KERNEL_DISPATCH };

/* Like `submit`, with any header and without ringing. */
static hsa_signal_t put(uint16_t header, hsa_kernel_dispatch_packet_t packet) {
  uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
  packet.header = header;
  ((hsa_kernel_dispatch_packet_t *)queue->base_address)[index % queue->size] = packet;
  return packet.completion_signal;
}

static void ring(void) {
  hsa_signal_store_screlease(queue->doorbell_signal, hsa_queue_load_write_index_relaxed(queue) - 1);
}

/* Prints the raw start and end ticks of kernels behind one doorbell. */
static void stamps(uint16_t header, int count) {
  hsa_signal_t signals[count];
  CHECK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
  for (int i = 0; i < count; i++) signals[i] = put(header, dummy_packet());
  ring();
  for (int i = 0; i < count; i++) {
    await(signals[i]);
    const amd_signal_t *signal = (amd_signal_t *)signals[i].handle;
    printf("%lu %lu\n", signal->start_ts, signal->end_ts);
  }
}

/* Prints the read index, and the signal of `Known`, once nine kernels have overtaken that. */
static void overtake(void) {
  hsa_executable_symbol_t symbol;
  hsa_kernel_dispatch_packet_t first = dummy_packet();
  CHECK(hsa_executable_get_symbol_by_name(executable, "Known.kd", &gpu, &symbol));
  CHECK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
                                       &first.kernel_object));
  hsa_signal_t last = put(KERNEL, first);
  for (int i = 0; i < 9; i++) last = put(KERNEL, dummy_packet());
  ring();
  await(last);
  printf("%lu %ld\n", hsa_queue_load_read_index_scacquire(queue),
         hsa_signal_load_scacquire(first.completion_signal));
}

static hsa_signal_t failed;

static void on_error(hsa_status_t status, hsa_queue_t *source, void *unused) {
  EXPECT(source == queue);
  printf("%#x\n", status);
  hsa_signal_store_screlease(failed, 0);
}

/* Prints the status that a new queue's callback gets for a packet behind a good one. The queue is
 * not destroyed, because that can hang in ROCr while the callback is still returning. */
static void provoke(uint16_t header, hsa_kernel_dispatch_packet_t packet) {
  failed = new_signal();
  CHECK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, on_error, NULL, 0, 0, &queue));
  hsa_signal_t good = put(KERNEL, dummy_packet());
  put(header, packet);
  ring();
  await(failed);
  EXPECT(hsa_signal_load_scacquire(good) == 0);
  EXPECT(hsa_signal_load_scacquire(packet.completion_signal) == 1);
}

#define PROVOKE(header, field, value)                     \
  do {                                                    \
    hsa_kernel_dispatch_packet_t packet = dummy_packet(); \
    packet.field = value;                                 \
    provoke(header, packet);                              \
  } while (0)

static hsa_status_t print_name(hsa_agent_t agent, void *unused) {
  char name[64];
  CHECK(hsa_agent_get_info(agent, HSA_AGENT_INFO_NAME, name));
  if (!strncmp(name, "gfx", 3)) puts(name);
  return HSA_STATUS_SUCCESS;
}

int main(int argc, char **argv) {
  EXPECT(argc == 3);
  start_gpu(argv[2]);
  if (!strcmp(argv[1], "one")) stamps(KERNEL, 1);
  if (!strcmp(argv[1], "ordered")) stamps(KERNEL | BARRIER, 4);
  if (!strcmp(argv[1], "unordered")) stamps(KERNEL, 4);
  if (!strcmp(argv[1], "overtake")) overtake();
  if (!strcmp(argv[1], "gpus")) {
    CHECK(hsa_iterate_agents(print_name, NULL));
    await(dispatch());
  }
  if (!strcmp(argv[1], "bad-packets")) {
    PROVOKE(HSA_PACKET_TYPE_AGENT_DISPATCH, setup, 1);
    PROVOKE(HSA_PACKET_TYPE_VENDOR_SPECIFIC, setup, 99);
    PROVOKE(KERNEL, setup, 0);
    PROVOKE(KERNEL, workgroup_size_x, 1025);
    PROVOKE(KERNEL, group_segment_size, 1 << 20);
    PROVOKE(KERNEL, kernel_object, 0);
    PROVOKE(KERNEL, private_segment_size, 1 << 20);
  }
}
