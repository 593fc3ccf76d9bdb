/* A ROCP_TOOL_LIB. When it is unloaded, it prints what its callbacks have seen. */
#include <rocprofiler.h>
#include <stdatomic.h>
#include <string.h>

#include "../hip/check.h"

static rocprofiler_feature_t waves = {.kind = ROCPROFILER_FEATURE_KIND_METRIC, .name = "SQ_WAVES"};
static atomic_int counted_waves, timed, kernel_packets, allocations, frees, grants, copies;
static atomic_int loaded_kernels, unloaded_kernels, loaded_objects, unloaded_objects;

static bool on_complete(rocprofiler_group_t group, void *record) {
  CHECK(rocprofiler_group_get_data(&group));
  counted_waves += waves.data.result_int64;
  timed += record && ((rocprofiler_dispatch_record_t *)record)->end;
  free(record);
  return rocprofiler_close(group.context);
}

static hsa_status_t on_dispatch(const rocprofiler_callback_data_t *data, void *user, rocprofiler_group_t *group) {
  rocprofiler_t *context;
  int fields = !!data->kernel_name + !!data->kernel_code + !!data->kernel_object + !!data->thread_id;
  EXPECT(fields == (getenv("TOOL_IS_LEAN") ? 0 : 4));
  rocprofiler_properties_t properties = {.handler = on_complete, .handler_arg = (void *)data->record};
  CHECK(rocprofiler_open(data->agent, &waves, 1, &context, 0, &properties));
  return rocprofiler_get_group(context, 0, group);
}

static hsa_status_t on_hsa(rocprofiler_hsa_cb_id_t id, const rocprofiler_hsa_callback_data_t *data, void *argument) {
  EXPECT(argument == &waves);
  int from = 1, to;
  switch (id) {
    case ROCPROFILER_HSA_CB_ID_ALLOCATE:
      EXPECT(data->allocate.ptr);
      ++*(data->allocate.size ? &allocations : &frees);
      /* This must raise no callback. */
      CHECK(hsa_memory_copy(&to, &from, 3));
      break;
    case ROCPROFILER_HSA_CB_ID_DEVICE:
      grants += data->device.type == HSA_DEVICE_TYPE_GPU && data->device.ptr;
      break;
    case ROCPROFILER_HSA_CB_ID_MEMCOPY:
      EXPECT(data->memcopy.size != 3);
      copies += data->memcopy.size == 4096 * sizeof(uint32_t);
      break;
    case ROCPROFILER_HSA_CB_ID_SUBMIT:
      kernel_packets += data->submit.kernel_name && strstr(data->submit.kernel_name, ".kd");
      break;
    case ROCPROFILER_HSA_CB_ID_KSYMBOL:
      EXPECT(data->ksymbol.unload ? !data->ksymbol.name : strlen(data->ksymbol.name) == data->ksymbol.name_length);
      free((char *)data->ksymbol.name);
      ++*(data->ksymbol.unload ? &unloaded_kernels : &loaded_kernels);
      break;
    case ROCPROFILER_HSA_CB_ID_CODEOBJ:
      EXPECT(data->codeobj.load_size && strlen(data->codeobj.uri) == data->codeobj.uri_length);
      ++*(data->codeobj.unload ? &unloaded_objects : &loaded_objects);
      break;
  }
  return HSA_STATUS_ERROR;
}

void OnLoadToolProp(rocprofiler_settings_t *settings) {
  EXPECT(settings->intercept_mode == 1 && !settings->timestamp_on && settings->timeout == UINT64_MAX);
  settings->timestamp_on = settings->hsa_intercepting = getenv("TOOL_WANTS_ALL") != NULL;
  settings->opt_mode = getenv("TOOL_IS_LEAN") != NULL;
  CHECK(rocprofiler_set_queue_callbacks((rocprofiler_queue_callbacks_t){on_dispatch}, NULL));
  rocprofiler_hsa_callbacks_t callbacks = {on_hsa, on_hsa, on_hsa, on_hsa, on_hsa, on_hsa};
  CHECK(rocprofiler_set_hsa_callbacks(callbacks, &waves));
}

void OnUnloadTool(void) {
  printf("waves %d, timed %d, packets %d, kernels %d/%d, objects %d/%d, copies %d, memory %d\n",
         counted_waves, timed, kernel_packets, loaded_kernels, unloaded_kernels, loaded_objects,
         unloaded_objects, copies, allocations && frees && grants);
}
