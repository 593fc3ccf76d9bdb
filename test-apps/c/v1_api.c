/* v1_api RULE CODE_OBJECT: checks one rule of the rocprofiler v1 API, and prints PASS. */
#define _GNU_SOURCE
#include <pthread.h>
#include <rocprofiler.h>
#include <stdatomic.h>
#include <string.h>

#include "gpu.h"

/* What the callbacks do. A rule changes these before it dispatches. */
static enum { PROFILE, LEAVE_GROUP_EMPTY, RETURN_ERROR } decision;
static bool use_handler = true;
static atomic_bool hold_handler;
static hsa_status_t queue_status;
static pid_t submitter;

/* What they saw last, and how often they ran. */
static rocprofiler_callback_data_t seen;
static hsa_kernel_dispatch_packet_t seen_packet;
static rocprofiler_t *context;
static hsa_queue_t *created, *destroyed;
static atomic_int callbacks, handlers, handler_thread;

static int user_data, handler_argument;

static bool is_empty(rocprofiler_group_t group) {
  return !group.index && !group.features && !group.feature_count && !group.context;
}

static bool on_complete(rocprofiler_group_t group, void *argument) {
  EXPECT(is_empty(group) && argument == &handler_argument);
  handler_thread = gettid();
  handlers++;
  AWAIT(!hold_handler);
  return false;
}

static hsa_status_t on_dispatch(const rocprofiler_callback_data_t *data, void *user,
                                rocprofiler_group_t *group) {
  EXPECT(user == &user_data && is_empty(*group));
  EXPECT(data->thread_id == (uint32_t)(submitter ? submitter : gettid()));
  seen = *data;
  seen_packet = *data->packet;
  callbacks++;
  if (decision == LEAVE_GROUP_EMPTY) return HSA_STATUS_SUCCESS;

  rocprofiler_properties_t properties = {.handler = use_handler ? on_complete : NULL,
                                         .handler_arg = &handler_argument};
  CHECK(rocprofiler_open(data->agent, NULL, 0, &context, 0, &properties));
  CHECK(rocprofiler_get_group(context, 0, group));
  return decision == RETURN_ERROR ? HSA_STATUS_ERROR : HSA_STATUS_SUCCESS;
}

static hsa_status_t on_create(hsa_queue_t *new_queue, void *user) {
  EXPECT(user == &user_data);
  created = new_queue;
  return queue_status;
}

static hsa_status_t on_destroy(hsa_queue_t *old_queue, void *user) {
  EXPECT(user == &user_data);
  destroyed = old_queue;
  return queue_status;
}

static void set_callbacks(void) {
  rocprofiler_queue_callbacks_t all = {on_dispatch, on_create, on_destroy};
  CHECK(rocprofiler_set_queue_callbacks(all, &user_data));
}

static uint64_t complete_time(const rocprofiler_dispatch_record_t *record) {
  return __atomic_load_n(&record->complete, __ATOMIC_ACQUIRE);
}

/* Each rule returns how many handlers must have run by the end of the process. */

/* Prints the agent index, which depends on the runtime's release. */
static int callback_data(void) {
  CHECK(create_queue(&queue));
  hsa_signal_t gate = block_queue();
  hsa_signal_store_screlease(block_queue(), 0);
  hsa_signal_t done = dispatch();

  EXPECT(callbacks == 1 && seen.thread_id == (uint32_t)gettid());
  EXPECT(seen.agent.handle == gpu.handle);
  EXPECT(seen.queue == queue && seen.queue_id == 1 && seen.queue_index == 2);
  EXPECT(seen.completion_signal.handle == done.handle);
  EXPECT(seen.kernel_object == kernel_object && !strcmp(seen.kernel_name, "DummyKernel.kd"));
  EXPECT(seen_packet.kernel_object == kernel_object && seen_packet.grid_size_x == 192);
  EXPECT(seen.kernel_code->kernel_code_entry_byte_offset > 0);
  const rocprofiler_dispatch_record_t *record = seen.record;
  EXPECT(record->dispatch && !record->begin && !record->end && !record->complete);

  hsa_signal_store_screlease(gate, 0);
  AWAIT(handlers == 1);
  EXPECT(handler_thread != gettid());
  EXPECT(record->dispatch <= record->begin && record->begin < record->end);
  EXPECT(record->end <= record->complete);
  await(done);
  printf("%u\n", seen.agent_index);
  return 1;
}

/* A later write would spoil the pattern, and a second free would make glibc abort. */
static int record_is_the_programs(void) {
  enum { COUNT = 50 };
  rocprofiler_dispatch_record_t *records[COUNT], pattern = {1, 2, 3, 4};
  for (int i = 0; i < COUNT; i++) {
    dispatch();
    records[i] = (rocprofiler_dispatch_record_t *)seen.record;
    for (int earlier = 0; earlier < i; earlier++) EXPECT(records[earlier] != records[i]);
    while (!complete_time(records[i])) sched_yield();
    EXPECT(records[i]->begin && records[i]->end);
    *records[i] = pattern;
  }
  AWAIT(handlers == COUNT);
  CHECK(hsa_queue_destroy(queue));
  for (int i = 0; i < COUNT; i++) {
    EXPECT(!memcmp(records[i], &pattern, sizeof pattern));
    free(records[i]);
  }
  return COUNT;
}

static int close_in_flight(void) {
  hsa_signal_t gate = block_queue(), done = dispatch();
  CHECK(rocprofiler_close(context));
  EXPECT(handlers == 0);
  hsa_signal_store_screlease(gate, 0);
  await(done);
  AWAIT(handlers == 1);
  EXPECT(complete_time(seen.record));
  return 1;
}

static int stop_in_flight(void) {
  hsa_signal_t gate = block_queue();
  dispatch();
  CHECK(rocprofiler_stop_queue_callbacks());
  hsa_signal_t done = dispatch();
  hsa_signal_store_screlease(gate, 0);
  await(done);
  AWAIT(handlers == 1);
  EXPECT(callbacks == 1);
  CHECK(rocprofiler_start_queue_callbacks());
  await(dispatch());
  EXPECT(callbacks == 2);
  return 2;
}

static atomic_bool toggling = true;

static void *toggle(void *unused) {
  for (int i = 0; i < 10000 || toggling; i++) {
    CHECK(rocprofiler_stop_queue_callbacks());
    CHECK(rocprofiler_start_queue_callbacks());
  }
  return NULL;
}

static int toggle_under_load(void) {
  pthread_t toggler;
  CHECK(pthread_create(&toggler, NULL, toggle, NULL));
  for (int round = 0; round < 50; round++) {
    for (int i = 0; i < 30; i++) dispatch();
    await(dispatch());
  }
  toggling = false;
  CHECK(pthread_join(toggler, NULL));
  await(dispatch());
  EXPECT(callbacks > 0);
  return callbacks;
}

static int decline(void) {
  decision = LEAVE_GROUP_EMPTY;
  await(dispatch());
  decision = RETURN_ERROR;
  await(dispatch());
  EXPECT(callbacks == 2);
  return 0;
}

static int name_outlives_code(void) {
  await(dispatch());
  AWAIT(handlers == 1);
  CHECK(hsa_executable_destroy(executable));
  CHECK(hsa_queue_destroy(queue));
  EXPECT(!strcmp(seen.kernel_name, "DummyKernel.kd"));
  return 1;
}

static int held_handler(void) {
  hold_handler = true;
  await(dispatch());
  AWAIT(handlers == 1);
  for (int i = 0; i < 5; i++) await(dispatch());
  EXPECT(handlers == 1);
  hold_handler = false;
  return 6;
}

/* While a handler is stuck the contexts run out. A dispatch without one must not be offered. */
static int stuck_handler(void) {
  hold_handler = true;
  for (int i = 0; i < 2000; i++) await(dispatch());
  EXPECT(callbacks < 2000);
  hold_handler = false;
  return callbacks;
}

static void *reserve_slot(void *unused) {
  submitter = gettid();
  hsa_queue_add_write_index_relaxed(queue, 1);
  return unused;
}

/* Another thread's doorbell may be the one that brings a packet to the callback. */
static int rung_by_another(void) {
  pthread_t thread;
  EXPECT(!pthread_create(&thread, NULL, reserve_slot, NULL) && !pthread_join(thread, NULL));
  hsa_kernel_dispatch_packet_t *packet = queue->base_address;
  *packet = dummy_packet();
  __atomic_store_n(&packet->header, HSA_PACKET_TYPE_KERNEL_DISPATCH, __ATOMIC_RELEASE);
  hsa_signal_store_screlease(queue->doorbell_signal, 0);
  await(packet->completion_signal);
  return 1;
}

static int no_handler(void) {
  use_handler = false;
  await(dispatch());
  AWAIT(complete_time(seen.record));
  use_handler = true;
  await(dispatch());
  return 1;
}

static int untimed(void) {
  await(dispatch());
  EXPECT(callbacks == 1 && !seen.record);
  return 0;
}

static int not_intercepted(void) {
  await(dispatch());
  EXPECT(callbacks == 0);
  return 0;
}

static int queue_callbacks(void) {
  hsa_queue_t *refused;
  EXPECT(created == queue);
  queue_status = HSA_STATUS_ERROR_INVALID_INDEX;
  EXPECT(create_queue(&refused) == queue_status);
  EXPECT(hsa_queue_destroy(queue) == queue_status && destroyed == queue);
  await(dispatch());
  queue_status = HSA_STATUS_SUCCESS;
  CHECK(hsa_queue_destroy(queue));
  return 1;
}

static int remove_and_set_again(void) {
  CHECK(rocprofiler_remove_queue_callbacks());
  created = NULL;
  CHECK(create_queue(&queue));
  await(dispatch());
  EXPECT(callbacks == 0 && !created);
  set_callbacks();
  await(dispatch());
  EXPECT(callbacks == 1);
  return 1;
}

static void *expect_no_message(void *unused) {
  const char *message;
  CHECK(rocprofiler_error_string(&message));
  EXPECT(!strcmp(message, ""));
  return NULL;
}

static int contexts(void) {
  rocprofiler_properties_t properties = {0};
  rocprofiler_group_t group;
  hsa_agent_t agent;
  uint32_t groups;
  EXPECT(rocprofiler_version_major() == 8 && rocprofiler_version_minor() == 0);
  CHECK(rocprofiler_open(gpu, NULL, 0, &context, 0, &properties));
  CHECK(rocprofiler_get_agent(context, &agent));
  CHECK(rocprofiler_group_count(context, &groups));
  CHECK(rocprofiler_get_group(context, 0, &group));
  EXPECT(agent.handle == gpu.handle && groups == 1);
  EXPECT(group.context == context && group.index == 0 && group.feature_count == 0);
  EXPECT(rocprofiler_get_group(context, 1, &group) != HSA_STATUS_SUCCESS);
  CHECK(rocprofiler_close(context));
  CHECK(rocprofiler_close(NULL));
  return 0;
}

static int errors(void) {
  const char *message;
  pthread_t other;
  expect_no_message(NULL);
  EXPECT(rocprofiler_open(gpu, NULL, 0, &context, 0, NULL) != HSA_STATUS_SUCCESS);
  CHECK(rocprofiler_error_string(&message));
  EXPECT(strlen(message) > 0);
  CHECK(pthread_create(&other, NULL, expect_no_message, NULL));
  CHECK(pthread_join(other, NULL));
  return 0;
}

#define RULE(name) {#name, name}

static const struct {
  const char *name;
  int (*check)(void);
} rules[] = {
    RULE(callback_data), RULE(record_is_the_programs), RULE(close_in_flight),
    RULE(stop_in_flight), RULE(decline), RULE(name_outlives_code), RULE(held_handler),
    RULE(no_handler), RULE(untimed), RULE(not_intercepted), RULE(queue_callbacks),
    RULE(remove_and_set_again), RULE(contexts), RULE(errors), RULE(toggle_under_load),
    RULE(stuck_handler), RULE(rung_by_another),
};

int main(int argc, char **argv) {
  EXPECT(argc == 3);
  for (size_t i = 0; i < sizeof rules / sizeof *rules; i++) {
    if (strcmp(rules[i].name, argv[1])) continue;
    set_callbacks();
    start_gpu(argv[2]);
    int due = rules[i].check();
    AWAIT(handlers >= due);
    CHECK(hsa_shut_down());
    EXPECT(handlers == due);
    puts("PASS");
    return 0;
  }
  fprintf(stderr, "no such rule: %s\n", argv[1]);
  return 2;
}
