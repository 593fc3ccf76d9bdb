/* A queue and DummyKernel on the last GPU, for the programs that test the v1 API. */
#pragma once

#include <fcntl.h>
#include <hsa/hsa.h>
#include <unistd.h>

#include "../hip/check.h"

#define AWAIT(condition) \
  while (!(condition)) usleep(1000)

static hsa_agent_t gpu;
static hsa_queue_t *queue;
static hsa_executable_t executable;
static uint64_t kernel_object;

static hsa_status_t note_gpu(hsa_agent_t agent, void *unused) {
  hsa_device_type_t type;
  CHECK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
  if (type == HSA_DEVICE_TYPE_GPU) gpu = agent;
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t create_queue(hsa_queue_t **result) {
  return hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, UINT32_MAX, UINT32_MAX, result);
}

static inline void start_gpu(const char *code_object) {
  hsa_code_object_reader_t reader;
  hsa_executable_symbol_t symbol;
  CHECK(hsa_init());
  CHECK(hsa_iterate_agents(note_gpu, NULL));
  CHECK(create_queue(&queue));
  CHECK(hsa_code_object_reader_create_from_file(open(code_object, O_RDONLY), &reader));
  CHECK(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL,
                                  &executable));
  CHECK(hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL));
  CHECK(hsa_executable_freeze(executable, NULL));
  CHECK(hsa_executable_get_symbol_by_name(executable, "DummyKernel.kd", &gpu, &symbol));
  CHECK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
                                       &kernel_object));
}

static hsa_signal_t new_signal(void) {
  hsa_signal_t signal;
  CHECK(hsa_signal_create(1, 0, NULL, &signal));
  return signal;
}

static inline void await(hsa_signal_t signal) {
  while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX,
                                   HSA_WAIT_STATE_BLOCKED)) {
  }
}

/* Submits a packet whose header is left at 0. No program here fills the ring. */
static void submit(hsa_packet_type_t type, const void *packet) {
  uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
  uint16_t *slot = (uint16_t *)((char *)queue->base_address + 64 * (index % queue->size));
  __builtin_memcpy(slot + 1, (const uint16_t *)packet + 1, 62);
  __atomic_store_n(slot, type | 1 << HSA_PACKET_HEADER_BARRIER, __ATOMIC_RELEASE);
  hsa_signal_store_screlease(queue->doorbell_signal, index);
}

static hsa_kernel_dispatch_packet_t dummy_packet(void) {
  return (hsa_kernel_dispatch_packet_t){
      .header = HSA_PACKET_TYPE_INVALID,
      .setup = 1,
      .workgroup_size_x = 64, .workgroup_size_y = 1, .workgroup_size_z = 1,
      .grid_size_x = 192, .grid_size_y = 1, .grid_size_z = 1,
      .kernel_object = kernel_object,
      .completion_signal = new_signal(),
  };
}

/* Returns the kernel's completion signal. */
static inline hsa_signal_t dispatch(void) {
  hsa_kernel_dispatch_packet_t packet = dummy_packet();
  submit(HSA_PACKET_TYPE_KERNEL_DISPATCH, &packet);
  return packet.completion_signal;
}

/* Holds back later packets until the signal that it returns is set to 0. */
static inline hsa_signal_t block_queue(void) {
  hsa_barrier_and_packet_t packet = {.dep_signal = {new_signal()}};
  submit(HSA_PACKET_TYPE_BARRIER_AND, &packet);
  return packet.dep_signal[0];
}
