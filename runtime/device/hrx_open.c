// Finds out which libhrx this is, starts it, and opens or adopts a GPU.
#include "amd.h"
#include "hrx.h"

#include <dlfcn.h>
#include <string.h>

#define CALL LG_RT_HRX_CALL
#define api lg_rt_hrx_of

enum { MAX_GROUPS = 64, URI_SIZE = 256 };

static bool has(const lg_device *device, const char *call) {
  return dlsym(device->native.driver, call) != NULL;
}

static lg_status resolve_calls(lg_device *device, const lg_rt_symbol *symbols, size_t count) {
  const char *missing = lg_rt_resolve(device->native.driver, symbols, count, device);
  return missing ? lg_rt_fail(LG_NO_DEVICE, "this libhrx is too old, or is not libhrx: it lacks %s", missing) : LG_OK;
}

#define SYMBOL(result, name, parameters) {#name, offsetof(lg_rt_hrx_device, name)},
#define WITHOUT_QUEUES(result, name, parameters) {#name, offsetof(lg_rt_hrx_device, without_queues.name)},
#define WITH_QUEUES(result, name, parameters) {#name, offsetof(lg_rt_hrx_device, with_queues.name)},
static const lg_rt_symbol common[] = {LG_HRX_CALLS(SYMBOL)};
static const lg_rt_symbol without_queues[] = {LG_HRX_CALLS_WITHOUT_QUEUES(WITHOUT_QUEUES)};
static const lg_rt_symbol with_queues[] = {LG_HRX_CALLS_WITH_QUEUES(WITH_QUEUES)};
static const lg_rt_symbol global_start[] = {LG_HRX_GLOBAL_START(SYMBOL)};
static const lg_rt_symbol group_start[] = {LG_HRX_GROUP_START(SYMBOL)};
#define RESOLVE(symbols) resolve_calls(device, symbols, LG_RT_COUNT(symbols))

static lg_status resolve(lg_device *device) {
  LG_RT_TRY(RESOLVE(common));
  // With only one of these two, nothing says what hrx_stream_create takes: the other is then found missing.
  if (has(device, "hrx_device_get_queue") || has(device, "hrx_stream_get_queue"))
    return RESOLVE(with_queues);
  if (!has(device, "hrx_runtime_set_device_event_sink") && !has(device, "hrx_runtime_create"))
    return lg_rt_fail(LG_NO_DEVICE, "this libhrx is too old: it counts a kernel's constants in words, not bytes");
  return RESOLVE(without_queues);
}

// The loader gained an argument under the same name and version. Either form clears its last argument's slot before
// it refuses bad code, which tells them apart.
static lg_status check_loader(lg_device *device) {
  void *fifth = (void *)1, *sixth = (void *)1; // the new form reads the fifth as a short string
  lg_hrx_status refusal =
      api(device)->hrx_executable_load_data(device->native.device, "none", 4, "", (const char *)&fifth, &sixth);
  if (refusal)
    api(device)->hrx_status_ignore(refusal);
  if (sixth)
    return lg_rt_fail(LG_NO_DEVICE, "this libhrx is too old: its hrx_executable_load_data takes no target family");
  return LG_OK;
}

static lg_status describe(lg_device *device) {
  void *handle = device->native.device;
  lg_rt_device_texts *texts = &device->texts;
  lg_device_info *info = &device->info;
  LG_RT_TRY(check_loader(device));
  LG_RT_TRY(CALL(hrx_device_get_property, handle, LG_HRX_PROPERTY_NAME, texts->name, sizeof texts->name));
  LG_RT_TRY(CALL(hrx_device_get_property, handle, LG_HRX_PROPERTY_ARCHITECTURE, texts->architecture,
                 sizeof texts->architecture));
  LG_RT_TRY(CALL(hrx_device_get_property, handle, LG_HRX_PROPERTY_TOTAL_MEMORY, &info->memory_bytes,
                 sizeof info->memory_bytes));
  info->integrated = lg_rt_amd_is_integrated(texts->architecture);
  // An older libhrx answers 0.
  return CALL(hrx_device_get_property, handle, LG_HRX_PROPERTY_COMPUTE_UNITS, &info->compute_units,
              sizeof info->compute_units);
}

// The older start-up: one set of devices for the whole process. It is never shut down, since others may be using it.

static lg_status start_globally(lg_device *device, int *count) {
  lg_hrx_status failure = api(device)->hrx_gpu_initialize(0);
  if (failure && api(device)->hrx_status_code(failure) == LG_HRX_ALREADY_EXISTS)
    api(device)->hrx_status_ignore(failure);
  else
    LG_RT_TRY(lg_rt_hrx_check(device, "hrx_gpu_initialize", failure));
  return CALL(hrx_gpu_device_count, count);
}

// The newer one: a runtime lists devices by URI, and makes groups of them.

// Gives the number of GPUs, and the URI of one of them if `uri` is not NULL.
static lg_status query(lg_device *device, void *runtime, int *count, int index, char *uri) {
  lg_hrx_allocator allocator = api(device)->hrx_host_allocator_system();
  lg_hrx_device_info *infos = NULL;
  size_t found = 0;
  LG_RT_TRY(CALL(hrx_runtime_query_available_devices, runtime, "amdgpu", allocator, &found, &infos));
  *count = (int)found;
  if (uri && index < *count)
    snprintf(uri, URI_SIZE, "%s", infos[index].uri);
  api(device)->hrx_host_allocator_free(allocator, infos);
  return LG_OK;
}

// A group's buffers serve no other group. So each GPU gets one for the whole process, and all our devices on it can
// share memory. The lock on starting drivers guards the list.
static lg_status find_group(lg_device *device, void *runtime, const char *uri, void **found) {
  static struct {
    void *library, *group;
    char uri[URI_SIZE];
  } groups[MAX_GROUPS];
  size_t i = 0;
  while (i < MAX_GROUPS && groups[i].library &&
         (groups[i].library != device->native.driver || strcmp(groups[i].uri, uri) != 0))
    i++;
  if (i == MAX_GROUPS)
    return lg_rt_fail(LG_NO_DEVICE, "no more than %d GPUs can be opened", MAX_GROUPS);
  if (!groups[i].library) {
    const lg_hrx_device_request request = {uri, LG_HRX_WAIT_YIELD};
    LG_RT_TRY(CALL(hrx_device_group_create, runtime, 1, &request, &groups[i].group));
    groups[i].library = device->native.driver;
    snprintf(groups[i].uri, URI_SIZE, "%s", uri);
  }
  *found = groups[i].group;
  return LG_OK;
}

// With `group` NULL, this only counts.
static lg_status start_group(lg_device *device, int *count, int index, void **group) {
  void *runtime = NULL;
  char uri[URI_SIZE] = "";
  LG_RT_TRY(CALL(hrx_runtime_create, NULL, api(device)->hrx_host_allocator_system(), &runtime));
  lg_status status = query(device, runtime, count, index, group ? uri : NULL);
  if (status == LG_OK && group)
    status = find_group(device, runtime, uri, group);
  api(device)->hrx_runtime_release(runtime); // a group keeps it
  return status;
}

// A libhrx with both start-ups gets the older, whose devices are those of any other client in the process.
lg_status lg_rt_hrx_start(lg_device *device, int *count) {
  LG_RT_TRY(resolve(device));
  bool global = has(device, "hrx_gpu_initialize");
  LG_RT_TRY(global ? RESOLVE(global_start) : RESOLVE(group_start));
  if ((global ? start_globally(device, count) : start_group(device, count, 0, NULL)) != LG_OK)
    return lg_rt_amd_no_gpu(device, lg_status_message());
  return *count > 0 ? LG_OK : lg_rt_amd_no_gpu(device, "it lists none");
}

lg_status lg_rt_hrx_describe(lg_device *device, int index) {
  if (api(device)->hrx_gpu_device_get) {
    LG_RT_TRY(CALL(hrx_gpu_device_get, index, &device->native.device));
  } else {
    void *group = NULL;
    int count = 0;
    LG_RT_TRY(start_group(device, &count, index, &group));
    device->native.device = api(device)->hrx_device_group_get_device(group, 0);
  }
  return describe(device);
}

static lg_status find_queue(lg_device *device) {
  const uint32_t roles = LG_HRX_QUEUE_DISPATCHES | LG_HRX_QUEUE_TRANSFERS;
  lg_rt_hrx_device *hrx = api(device);
  void *handle = device->native.device;
  for (uint32_t i = 0; !hrx->queue && i < hrx->with_queues.hrx_device_queue_family_count(handle); i++) {
    lg_hrx_queue_family family = {0};
    LG_RT_TRY(CALL(with_queues.hrx_device_query_queue_family, handle, i, &family));
    if ((family.roles & roles) == roles && family.queue_count)
      hrx->queue = hrx->with_queues.hrx_device_get_queue(handle, i, 0);
  }
  return hrx->queue ? LG_OK
                    : lg_rt_fail(LG_NO_DEVICE, "%s has no queue for both kernels and copies", device->info.name);
}

lg_status lg_rt_hrx_open(lg_device *device) {
  void *stream = NULL;
  if (api(device)->with_queues.hrx_stream_create) {
    LG_RT_TRY(find_queue(device));
    LG_RT_TRY(CALL(with_queues.hrx_stream_create, api(device)->queue, 0, &stream));
  } else {
    LG_RT_TRY(CALL(without_queues.hrx_stream_create, device->native.device, 0, &stream));
  }
  device->native.stream = stream;
  return LG_OK;
}

lg_status lg_rt_hrx_adopt(lg_device *device, void *handle, void *stream) {
  if (!handle || !stream)
    return lg_rt_fail(LG_INVALID, "lg_device_adopt_hrx needs a device and a stream");
  device->native.device = handle;
  device->native.stream = stream;
  LG_RT_TRY(resolve(device));
  if (api(device)->with_queues.hrx_stream_get_queue)
    api(device)->queue = api(device)->with_queues.hrx_stream_get_queue(stream);
  return describe(device);
}

void lg_rt_hrx_close(lg_device *device) {
  if (!device->adopted && device->native.stream)
    api(device)->hrx_stream_release(device->native.stream);
}
