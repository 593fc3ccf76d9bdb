/* Checks one rule of the rocprofiler v1 API that concerns counters. */
#define _GNU_SOURCE
#include <rocprofiler.h>
#include <stdatomic.h>
#include <time.h>

#include "rules.h"

#define METRIC(text) {.kind = ROCPROFILER_FEATURE_KIND_METRIC, .name = text}

/* Wavefronts is derived from SQ_WAVES, and SQ:4 is the same event by number. */
static rocprofiler_feature_t features[] = {METRIC("Wavefronts"), METRIC("SQ:4"), METRIC("TCC_HIT[3]")};
static rocprofiler_t *context;
static rocprofiler_pool_t *pool;
static const rocprofiler_dispatch_record_t *record;
static atomic_int handlers;

static bool last_error_has(const char *part) {
  const char *message;
  CHECK(rocprofiler_error_string(&message));
  return strstr(message, part);
}

static void expect_waves(rocprofiler_t *of, uint64_t waves) {
  CHECK(rocprofiler_get_data(of, 0));
  CHECK(rocprofiler_get_metrics(of));
  EXPECT(features[0].data.kind == ROCPROFILER_DATA_KIND_DOUBLE);
  EXPECT(features[1].data.kind == ROCPROFILER_DATA_KIND_INT64);
  EXPECT(features[2].data.kind == ROCPROFILER_DATA_KIND_INT64);
  EXPECT(features[0].data.result_double == waves && features[1].data.result_int64 == waves);
}

static void set_dispatch_callback(rocprofiler_callback_t callback) {
  CHECK(rocprofiler_set_queue_callbacks((rocprofiler_queue_callbacks_t){callback}, NULL));
}

static bool check_and_close(rocprofiler_group_t group, void *waves) {
  expect_waves(group.context, (uintptr_t)waves);
  EXPECT(group.feature_count >= 2);
  bool has_own_entry = false;
  for (uint32_t i = 0; i < group.feature_count; i++) {
    EXPECT(group.features[i]->data.kind == ROCPROFILER_DATA_KIND_INT64);
    has_own_entry |= group.features[i] == &features[2];
  }
  EXPECT(has_own_entry);
  CHECK(rocprofiler_close(group.context));
  handlers++;
  return false;
}

static hsa_status_t open_each(const rocprofiler_callback_data_t *data, void *user, rocprofiler_group_t *group) {
  rocprofiler_t *own;
  rocprofiler_properties_t properties = {
      .handler = check_and_close, .handler_arg = (void *)(uintptr_t)(data->packet->grid_size_x / 64)};
  record = data->record;
  CHECK(rocprofiler_open(data->agent, features, 3, &own, 0, &properties));
  return rocprofiler_get_group(own, 0, group);
}

static void context_per_dispatch(void) {
  set_dispatch_callback(open_each);
  for (int waves = 1; waves <= 30; waves++) dispatch_waves(waves);
  AWAIT(handlers == 30);
  EXPECT(!record == !strcmp(getenv("ROCP_HSA_INTERCEPT"), "1"));
}

static hsa_status_t reuse(const rocprofiler_callback_data_t *data, void *user, rocprofiler_group_t *group) {
  return rocprofiler_get_group(context, 0, group);
}

static void no_handler(void) {
  CHECK(rocprofiler_open(gpu, features, 3, &context, 0, &(rocprofiler_properties_t){0}));
  EXPECT(rocprofiler_get_data(context, 0) && rocprofiler_get_metrics(context));
  EXPECT(rocprofiler_start(context, 0) && last_error_has("standalone"));
  set_dispatch_callback(reuse);
  for (int waves = 1; waves <= 5; waves++) {
    dispatch_waves(waves);
    expect_waves(context, waves);
    CHECK(rocprofiler_reset(context, 0));
  }
  CHECK(rocprofiler_iterate_trace_data(context, NULL, NULL));
  CHECK(rocprofiler_close(context));
}

static bool check_next(rocprofiler_group_t group, void *unused) {
  expect_waves(group.context, handlers + 1);
  return handlers++;
}

static void one_context_many_in_flight(void) {
  rocprofiler_properties_t properties = {.handler = check_next};
  CHECK(rocprofiler_open(gpu, features, 3, &context, 0, &properties));
  set_dispatch_callback(reuse);
  hsa_signal_t gate = block_queue();
  for (int waves = 1; waves <= 10; waves++) dispatch_waves(waves);
  hsa_signal_store_screlease(gate, 0);
  AWAIT(handlers == 10);
}

static void count_standalone(uint32_t mode, rocprofiler_properties_t *properties) {
  rocprofiler_group_t group;
  CHECK(rocprofiler_open(gpu, features, 3, &context, ROCPROFILER_MODE_STANDALONE | mode, properties));
  CHECK(rocprofiler_get_group(context, 0, &group));
  EXPECT(rocprofiler_get_data(context, 0) != HSA_STATUS_SUCCESS);
  await(dispatch_waves(100));
  CHECK(rocprofiler_group_start(&group));
  /* The start may be on another queue, so a first reading shows that it has happened. */
  CHECK(rocprofiler_read(context, 0));
  expect_waves(context, 0);
  await(dispatch_waves(3));
  rocprofiler_t *second;
  CHECK(rocprofiler_open(gpu, features, 3, &second, ROCPROFILER_MODE_STANDALONE, properties));
  EXPECT(rocprofiler_start(second, 0) && last_error_has("another context") && rocprofiler_stop(second, 0));
  CHECK(rocprofiler_close(second));
  CHECK(rocprofiler_group_read(&group));
  CHECK(rocprofiler_group_get_data(&group));
  expect_waves(context, 3);
  await(dispatch_waves(4));
  CHECK(rocprofiler_group_stop(&group));
  expect_waves(context, 7);
  CHECK(rocprofiler_close(context));
}

static void standalone(void) { count_standalone(0, &(rocprofiler_properties_t){.queue = queue}); }

static void standalone_own_queue(void) {
  rocprofiler_properties_t properties = {.queue_depth = 128};
  count_standalone(ROCPROFILER_MODE_CREATEQUEUE | ROCPROFILER_MODE_SINGLEGROUP, &properties);
  EXPECT(properties.queue && properties.queue != queue);
}

/* With AQLPROFILE_READ_API=0. */
static void standalone_without_read(void) {
  rocprofiler_properties_t properties = {.queue = queue};
  CHECK(rocprofiler_open(gpu, features, 3, &context, ROCPROFILER_MODE_STANDALONE, &properties));
  CHECK(rocprofiler_start(context, 0));
  dispatch_waves(5);
  EXPECT(rocprofiler_read(context, 0) && last_error_has("AQLPROFILE_READ_API"));
  CHECK(rocprofiler_stop(context, 0));
  expect_waves(context, 5);
  CHECK(rocprofiler_close(context));
}

static bool on_entry(const rocprofiler_pool_entry_t *entry, void *argument) {
  EXPECT(argument == &pool && *(int *)entry->payload == handlers + 1);
  expect_waves(entry->context, handlers + 1);
  return handlers++;
}

static hsa_status_t fetch(const rocprofiler_callback_data_t *data, void *user, rocprofiler_group_t *group) {
  rocprofiler_pool_entry_t entry;
  int waves = data->packet->grid_size_x / 64;
  CHECK(rocprofiler_pool_fetch(pool, &entry));
  EXPECT((uintptr_t)entry.payload % 64 == 0 && *(int *)entry.payload == (waves > 3 ? waves - 3 : 0));
  *(int *)entry.payload = waves;
  return rocprofiler_get_group(entry.context, 0, group);
}

/* One doorbell brings more dispatches than the pool has entries. If it rings before the first is
 * published, the library must find them by itself. */
static void fill_pool(bool rings_early) {
  rocprofiler_pool_properties_t properties = {3, 100, on_entry, &pool};
  CHECK(rocprofiler_pool_open(gpu, features, 3, &pool, 0, &properties));
  set_dispatch_callback(fetch);
  hsa_kernel_dispatch_packet_t *ring = queue->base_address;
  EXPECT(hsa_queue_add_write_index_relaxed(queue, 20) == 0);
  hsa_signal_t done = {0};
  if (rings_early) hsa_signal_store_screlease(queue->doorbell_signal, 19);
  for (int i = 19; i >= 0; i--) {
    ring[i] = dummy_packet();
    ring[i].grid_size_x = 64 * (i + 1);
    if (i == 19) done = ring[i].completion_signal;
    __atomic_store_n(&ring[i].header, HSA_PACKET_TYPE_KERNEL_DISPATCH, __ATOMIC_RELEASE);
  }
  if (!rings_early) hsa_signal_store_screlease(queue->doorbell_signal, 19);
  await(done);
  CHECK(rocprofiler_pool_flush(pool));
  EXPECT(handlers == 20);
  CHECK(rocprofiler_pool_close(pool));
}

static hsa_status_t note_first_gpu(hsa_agent_t agent, void *first) {
  hsa_device_type_t type;
  CHECK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
  *(hsa_agent_t *)first = agent;
  return type == HSA_DEVICE_TYPE_GPU ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
}

/* The kernels run on the last GPU, and are more than the pool has entries. */
static void pool_of_another_gpu(void) {
  hsa_agent_t first;
  hsa_iterate_agents(note_first_gpu, &first);
  rocprofiler_pool_properties_t properties = {3, 100, on_entry, &pool};
  CHECK(rocprofiler_pool_open(first, features, 3, &pool, 0, &properties));
  set_dispatch_callback(fetch);
  for (int waves = 1; waves <= 10; waves++) await(dispatch_waves(waves));
  EXPECT(handlers == 0);
  CHECK(rocprofiler_pool_close(pool));
}

static void pool_ring(void) { fill_pool(false); }
static void pool_rung_early(void) { fill_pool(true); }

static hsa_status_t on_metric(const rocprofiler_info_data_t info, void *counts) {
  EXPECT(info.kind == ROCPROFILER_INFO_KIND_METRIC && *info.metric.description);
  if (!strcmp(info.metric.name, "TCC_HIT")) {
    EXPECT(!info.metric.expr && !strcmp(info.metric.block_name, "TCC"));
    EXPECT(info.metric.instances == 32 && info.metric.block_counters == 4);
    ((uint32_t *)counts)[1]++;
  } else if (!strcmp(info.metric.name, "L2CacheHit")) {
    EXPECT(strstr(info.metric.expr, "TCC_HIT") && info.metric.instances == 1);
    ((uint32_t *)counts)[1]++;
  }
  ((uint32_t *)counts)[0] += info.metric.instances;
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t take_first(const rocprofiler_info_data_t info, void *count) {
  ++*(int *)count;
  return HSA_STATUS_INFO_BREAK;
}

static void info(void) {
  uint32_t counts[2] = {0}, total;
  int firsts = 0;
  CHECK(rocprofiler_iterate_info(&gpu, ROCPROFILER_INFO_KIND_METRIC, on_metric, counts));
  CHECK(rocprofiler_get_info(&gpu, ROCPROFILER_INFO_KIND_METRIC_COUNT, &total));
  EXPECT(counts[1] == 2 && total >= counts[0]);
  CHECK(rocprofiler_iterate_info(NULL, ROCPROFILER_INFO_KIND_METRIC, take_first, &firsts));
  CHECK(rocprofiler_iterate_info(&gpu, ROCPROFILER_INFO_KIND_TRACE, take_first, &firsts));
  EXPECT(firsts == 3);
  CHECK(rocprofiler_get_info(&gpu, ROCPROFILER_INFO_KIND_TRACE_COUNT, &total));
  EXPECT(total == 1);
  EXPECT(rocprofiler_get_info(NULL, ROCPROFILER_INFO_KIND_TRACE_COUNT, &total));
  EXPECT(rocprofiler_get_info(&gpu, ROCPROFILER_INFO_KIND_METRIC, &total));
  EXPECT(rocprofiler_query_info(&gpu, (rocprofiler_info_query_t){0}, take_first, &firsts));
}

static hsa_status_t open_with(rocprofiler_feature_t *list, uint32_t count, uint32_t mode) {
  return rocprofiler_open(gpu, list, count, &context, mode, &(rocprofiler_properties_t){0});
}

/* Prints the split. */
static void refusals(void) {
  rocprofiler_feature_t unknown[] = {METRIC("Wavefront")}, twice[] = {METRIC("SQ_WAVES"), METRIC("SQ_WAVES")};
  rocprofiler_feature_t too_many[] = {METRIC("GRBM:0"), METRIC("GRBM:2"), METRIC("GRBM:3")};
  rocprofiler_feature_t trace[] = {{.kind = ROCPROFILER_FEATURE_KIND_TRACE, .name = "TT"}};
  EXPECT(open_with(unknown, 1, 0) && last_error_has("Wavefronts"));
  EXPECT(open_with(twice, 2, 0) && last_error_has("SQ_WAVES"));
  EXPECT(open_with(too_many, 3, 0) && last_error_has("one pass"));
  EXPECT(open_with(trace, 1, 0) && last_error_has("thread trace"));
  EXPECT(open_with(features, 3, ROCPROFILER_MODE_SINGLEGROUP) && last_error_has("STANDALONE"));
  EXPECT(open_with(features, 3, ROCPROFILER_MODE_STANDALONE) && last_error_has("no queue"));
  EXPECT(open_with(NULL, 3, 0) && rocprofiler_group_start(NULL) && rocprofiler_pool_flush(NULL));
}

/* With ROCP_HSA_INTERCEPT=0. */
static void profiled_queue(void) {
  set_dispatch_callback(open_each);
  await(dispatch_waves(1));
  EXPECT(!record);
  CHECK(rocprofiler_queue_create_profiled(gpu, 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, UINT32_MAX,
                                          UINT32_MAX, &queue));
  dispatch_waves(2);
  AWAIT(handlers == 1);
  EXPECT(record->begin && record->begin < record->end);
}

static uint64_t now(clockid_t clock) {
  struct timespec time;
  CHECK(clock_gettime(clock, &time));
  return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static void clocks(void) {
  uint64_t value, error, before = now(CLOCK_REALTIME), time = now(CLOCK_BOOTTIME), after = now(CLOCK_REALTIME);
  CHECK(rocprofiler_get_time(ROCPROFILER_TIME_ID_CLOCK_REALTIME, time, &value, &error));
  EXPECT(before - error <= value && value <= after + error);
  CHECK(rocprofiler_get_time(ROCPROFILER_TIME_ID_CLOCK_MONOTONIC_RAW, time, NULL, NULL));
  EXPECT(rocprofiler_get_time(5, time, &value, &error));
}

int main(int argc, char **argv) {
  const rule_t rules[] = {
      RULE(context_per_dispatch), RULE(no_handler), RULE(one_context_many_in_flight),
      RULE(standalone), RULE(standalone_own_queue), RULE(standalone_without_read), RULE(pool_ring),
      RULE(pool_rung_early), RULE(info), RULE(refusals), RULE(profiled_queue), RULE(clocks),
      RULE(pool_of_another_gpu), {0},
  };
  return check_rule(rules, argc, argv);
}
