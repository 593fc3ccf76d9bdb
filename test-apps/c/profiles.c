/* Checks one rule of hsaprof.h. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <hsaprof.h>
#include <pthread.h>
#include <stdatomic.h>

#include "rules.h"

static const char *const names[] = {"SQ_WAVES", "Wavefronts", "SQ_INSTS_VALU"};
static atomic_int calls[2];

static void on_dispatch(const hsaprof_dispatch_t *dispatch, void *counter) {
  EXPECT(!dispatch->error && dispatch->value_count == 3);
  EXPECT(!strcmp(dispatch->kernel_name, "DummyKernel") && dispatch->agent.handle == gpu.handle);
  EXPECT(dispatch->kernel_object == kernel_object && dispatch->begin_ns < dispatch->end_ns);
  for (int i = 0; i < 3; i++) EXPECT(!strcmp(dispatch->names[i], names[i]));
  double waves = dispatch->grid_size[0] / dispatch->workgroup_size[0];
  EXPECT(dispatch->values[0] == waves && dispatch->values[1] == waves && !dispatch->values[2]);
  ++*(atomic_int *)counter;
}

static hsaprof_profile_t new_profile(void) {
  hsaprof_profile_t profile;
  CHECK(hsaprof_create_profile(gpu, names, 3, &profile));
  return profile;
}

static hsaprof_context_t new_context(hsaprof_profile_t profile, atomic_int *counter) {
  hsaprof_context_t context;
  CHECK(hsaprof_create_context(&context));
  CHECK(hsaprof_configure_dispatch(context, profile, on_dispatch, counter));
  return context;
}

static void only_while_started(void) {
  hsaprof_profile_t profile = new_profile();
  hsaprof_context_t context = new_context(profile, calls);
  CHECK(hsaprof_destroy_profile(profile));
  await(dispatch_waves(1));
  CHECK(hsaprof_start_context(context));
  CHECK(hsaprof_start_context(context));
  for (int waves = 1; waves <= 20; waves++) dispatch_waves(waves);
  CHECK(hsaprof_stop_context(context));
  await(dispatch_waves(1));
  CHECK(hsaprof_flush());
  EXPECT(calls[0] == 20);
}

static void shared_and_conflicting(void) {
  hsaprof_profile_t profile = new_profile();
  hsaprof_context_t first = new_context(profile, calls), second = new_context(profile, calls + 1);
  CHECK(hsaprof_start_context(first));
  EXPECT(hsaprof_start_context(second) == HSAPROF_ERROR_CONTEXT_CONFLICT);
  EXPECT(hsaprof_configure_dispatch(first, profile, NULL, NULL) == HSAPROF_ERROR_CONTEXT_INVALID);
  hsa_signal_t gate = block_queue();
  dispatch_waves(2);
  CHECK(hsaprof_stop_context(first));
  CHECK(hsaprof_start_context(second));
  dispatch_waves(3);
  hsa_signal_t done = dispatch_waves(4);
  hsa_signal_store_screlease(gate, 0);
  await(done);
  CHECK(hsaprof_flush());
  EXPECT(calls[0] == 1 && calls[1] == 2);
}

static void destroyed(void) {
  hsaprof_context_t context = new_context(new_profile(), calls);
  CHECK(hsaprof_start_context(context));
  await(dispatch_waves(1));
  hsa_signal_t gate = block_queue(), done = dispatch_waves(2);
  CHECK(hsaprof_destroy_context(context));
  EXPECT(calls[0] == 1);
  hsa_signal_store_screlease(gate, 0);
  await(done);
  CHECK(hsaprof_flush());
  EXPECT(calls[0] == 1);
}

static void on_two_waves(const hsaprof_dispatch_t *dispatch, void *counter) {
  if (dispatch->grid_size[0] == 128) on_dispatch(dispatch, counter);
}

/* Kernels take long enough for the first to be stopped in its turn. */
static void inactivated(void) {
  hsaprof_context_t context;
  CHECK(hsaprof_create_context(&context));
  CHECK(hsaprof_configure_dispatch(context, new_profile(), on_two_waves, calls));
  CHECK(hsaprof_start_context(context));
  dispatch_waves(1);
  usleep(100000);
  CHECK(hsa_queue_inactivate(queue));
  CHECK(create_queue(&queue));
  await(dispatch_waves(2));
  CHECK(hsaprof_flush());
  EXPECT(calls[0] == 1);
}

static void conflict_with_the_launcher(void) {
  EXPECT(hsaprof_start_context(new_context(new_profile(), calls)) == HSAPROF_ERROR_CONTEXT_CONFLICT);
  EXPECT(strstr(hsaprof_error_string(), "--pmc"));
}

static void refusals(void) {
  hsaprof_profile_t profile;
  hsaprof_context_t context, nowhere = {0};
  const char *misspelt[] = {"SQ_WAVE"}, *too_many[] = {"GRBM:0", "GRBM:2", "GRBM:3"};
  EXPECT(hsaprof_create_profile(gpu, misspelt, 1, &profile) == HSAPROF_ERROR_COUNTER_NOT_FOUND);
  EXPECT(strstr(hsaprof_error_string(), "SQ_WAVES"));
  EXPECT(hsaprof_create_profile(gpu, too_many, 3, &profile) == HSAPROF_ERROR_EXCEEDS_HARDWARE_LIMIT);
  EXPECT(hsaprof_create_profile(gpu, names, 0, &profile) == HSAPROF_ERROR_INVALID_ARGUMENT);
  EXPECT(hsaprof_create_profile(gpu, names, 1, NULL) == HSAPROF_ERROR_INVALID_ARGUMENT);
  EXPECT(hsaprof_create_profile((hsa_agent_t){0}, names, 1, &profile) == HSAPROF_ERROR_INVALID_ARGUMENT);
  CHECK(hsaprof_create_context(&context));
  EXPECT(hsaprof_start_context(context) == HSAPROF_ERROR_CONTEXT_INVALID);
  profile = new_profile();
  CHECK(hsaprof_destroy_profile(profile));
  EXPECT(hsaprof_configure_dispatch(context, profile, NULL, NULL) == HSAPROF_ERROR_PROFILE_NOT_FOUND);
  EXPECT(hsaprof_stop_context(nowhere) == HSAPROF_ERROR_CONTEXT_NOT_FOUND);
}

static void not_loaded(void) {
  hsaprof_context_t context;
  hsaprof_status_t status = hsaprof_create_context(&context);
  /* From ROCm 5.3 the runtime loads a linked tool by itself. */
  EXPECT(status == (getenv("LOADS_LINKED_TOOLS") ? HSAPROF_SUCCESS : HSAPROF_ERROR_NOT_LOADED));
}

/* count_buffers.c, below us in HSA_TOOLS_LIB, sees the library's allocations. */
static void steady_run(void) {
  const int *allocations = dlsym(RTLD_DEFAULT, "pool_allocations");
  int at_first = *allocations;
  CHECK(hsaprof_start_context(new_context(new_profile(), calls)));
  for (int round = 0; round < 20; round++) {
    for (int i = 0; i < 30; i++) dispatch_waves(1 + i);
    await(dispatch_waves(1));
  }
  CHECK(hsaprof_flush());
  /* Two buffers for each of the two dispatches that this queue has in flight. */
  EXPECT(calls[0] == 620 && *allocations > at_first && *allocations <= at_first + 4);
}

static atomic_bool toggling = true;

static void *toggle(void *context) {
  while (toggling) {
    CHECK(hsaprof_stop_context(*(hsaprof_context_t *)context));
    usleep(50);
    CHECK(hsaprof_start_context(*(hsaprof_context_t *)context));
    usleep(50);
  }
  return NULL;
}

static void toggled_in_mid_kernel(void) {
  hsaprof_context_t context = new_context(new_profile(), calls);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, toggle, &context));
  for (int round = 0; round < 30 || !calls[0]; round++) {
    for (int i = 0; i < 50; i++) dispatch_waves(1 + i);
    await(dispatch_waves(1));
  }
  toggling = false;
  CHECK(pthread_join(thread, NULL));
}

int main(int argc, char **argv) {
  const rule_t rules[] = {
      RULE(only_while_started), RULE(shared_and_conflicting), RULE(conflict_with_the_launcher),
      RULE(destroyed), RULE(inactivated), RULE(refusals),
      RULE(not_loaded), RULE(steady_run), RULE(toggled_in_mid_kernel), {0},
  };
  return check_rule(rules, argc, argv);
}
