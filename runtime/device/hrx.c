// AMD GPUs, through libhrx.
#include "device.h"
#include "hrx_api.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  lg_device base;
#define POINTER(result, name, parameters) result(*name) parameters; // NOLINT(bugprone-macro-parentheses)
  LG_HRX_CALLS(POINTER)
} hrx_device;

static hrx_device *api(lg_device *device) {
  return (hrx_device *)device;
}

// Turns a failure into ours, and frees it.
static lg_status check(lg_device *device, const char *call, lg_hrx_status failure) {
  if (!failure)
    return LG_OK;
  hrx_device *hrx = api(device);
  int code = hrx->hrx_status_code(failure);
  lg_status status = code == LG_HRX_OUT_OF_MEMORY ? LG_OUT_OF_MEMORY : LG_DEVICE_ERROR;
  char *text = NULL;
  size_t length = 0;
  lg_hrx_status unprintable = hrx->hrx_status_to_string(failure, &text, &length);
  if (unprintable) {
    hrx->hrx_status_ignore(unprintable);
    lg_rt_fail(status, "%s: HRX status %d", call, code);
  } else {
    lg_rt_fail(status, "%s: %s", call, text ? text : "");
    hrx->hrx_status_free_message(text);
  }
  hrx->hrx_status_ignore(failure);
  return status;
}

#define CALL(name, ...) check(device, #name, api(device)->name(__VA_ARGS__))

static lg_status resolve(lg_device *device) {
#define SYMBOL(result, name, parameters) {#name, offsetof(hrx_device, name)},
  static const lg_rt_symbol symbols[] = {LG_HRX_CALLS(SYMBOL)};
  // A library without this call counts constants in words, not bytes.
  static const char newer_call[] = "hrx_runtime_set_device_event_sink";
  const char *missing = lg_rt_resolve(device->native.driver, symbols, LG_RT_COUNT(symbols), device);
  if (!missing && !dlsym(device->native.driver, newer_call))
    missing = newer_call;
  return missing ? lg_rt_fail(LG_NO_DEVICE, "this libhrx is too old, or is not libhrx: it lacks %s", missing) : LG_OK;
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
  LG_RT_TRY(check_loader(device));
  LG_RT_TRY(CALL(hrx_device_get_property, handle, LG_HRX_PROPERTY_NAME, device->texts.name, sizeof device->texts.name));
  LG_RT_TRY(CALL(hrx_device_get_property, handle, LG_HRX_PROPERTY_ARCHITECTURE, device->texts.architecture,
                 sizeof device->texts.architecture));
  return CALL(hrx_device_get_property, handle, LG_HRX_PROPERTY_TOTAL_MEMORY, &device->info.memory_bytes,
              sizeof device->info.memory_bytes);
}

// libhrx is never shut down: that would end it for the whole process.
static lg_status hrx_start(lg_device *device, int *count) {
  LG_RT_TRY(resolve(device));
  lg_hrx_status failure = api(device)->hrx_gpu_initialize(0);
  if (failure && api(device)->hrx_status_code(failure) == LG_HRX_ALREADY_EXISTS)
    api(device)->hrx_status_ignore(failure);
  else if (check(device, "hrx_gpu_initialize", failure) != LG_OK)
    return lg_rt_fail(LG_NO_DEVICE, "HRX finds no GPU: %s", lg_status_message());
  LG_RT_TRY(CALL(hrx_gpu_device_count, count));
  if (*count <= 0)
    return lg_rt_fail(LG_NO_DEVICE, "HRX finds no GPU; a recent one needs a recent HSA runtime");
  return LG_OK;
}

static lg_status hrx_describe(lg_device *device, int index) {
  LG_RT_TRY(CALL(hrx_gpu_device_get, index, &device->native.device));
  return describe(device);
}

static lg_status hrx_open(lg_device *device) {
  void *stream = NULL;
  LG_RT_TRY(CALL(hrx_stream_create, device->native.device, 0, &stream));
  device->native.stream = stream;
  return LG_OK;
}

static lg_status hrx_adopt(lg_device *device, void *handle, void *stream) {
  if (!handle || !stream)
    return lg_rt_fail(LG_INVALID, "lg_device_adopt_hrx needs a device and a stream");
  device->native.device = handle;
  device->native.stream = stream;
  LG_RT_TRY(resolve(device));
  return describe(device);
}

static void hrx_close(lg_device *device) {
  if (!device->adopted && device->native.stream)
    api(device)->hrx_stream_release(device->native.stream);
}

static lg_status hrx_synchronize(lg_device *device) {
  return CALL(hrx_stream_synchronize, device->native.stream);
}

static lg_status hrx_allocate(lg_device *device, uint64_t size, void **handle) {
  return CALL(hrx_buffer_allocate, device->native.stream, size, LG_HRX_MEMORY_DEVICE_LOCAL, LG_HRX_USAGE_DEFAULT,
              handle);
}

static void hrx_free(lg_device *device, void *handle) {
  api(device)->hrx_buffer_release(handle);
}

// The synchronous copies know nothing of streams.
static lg_status hrx_write(lg_device *device, lg_range range, const void *data) {
  LG_RT_TRY(hrx_synchronize(device));
  return CALL(hrx_synchronous_h2d, device->native.device, data, range.handle, range.offset, range.length);
}

static lg_status hrx_read(lg_device *device, lg_range range, void *data) {
  LG_RT_TRY(hrx_synchronize(device));
  return CALL(hrx_synchronous_d2h, device->native.device, range.handle, range.offset, data, range.length);
}

static lg_status hrx_fill(lg_device *device, lg_range range, uint8_t value) {
  return CALL(hrx_stream_fill_buffer, device->native.stream, range.handle, range.offset, range.length, &value, 1);
}

static lg_status hrx_available(lg_device *device, uint64_t *bytes) {
  *bytes = device->info.memory_bytes;
  return LG_OK;
}

static lg_status hrx_allocate_host(lg_device *device, size_t size, void **data) {
  (void)device;
  return posix_memalign(data, LG_ALIGNMENT, size) ? lg_rt_out_of_memory() : LG_OK;
}

static void hrx_free_host(lg_device *device, void *data) {
  (void)device;
  free(data);
}

static lg_status hrx_copy(lg_device *device, lg_range to, lg_range from) {
  void *bytes = malloc(from.length);
  lg_status status = bytes ? hrx_read(device, from, bytes) : lg_rt_out_of_memory();
  if (status == LG_OK)
    status = hrx_write(device, to, bytes);
  free(bytes);
  return status;
}

static const lg_rt_memory_calls memory = {hrx_available, hrx_allocate, hrx_free, hrx_allocate_host, hrx_free_host,
                                          hrx_write,     hrx_read,     hrx_copy, hrx_fill};

static lg_status create_event(lg_device *device, bool timed, void **event) {
  (void)timed;
  *event = device;
  return LG_OK;
}

static void destroy_event(lg_device *device, void *event) {
  (void)device, (void)event;
}

static lg_status pass_event(lg_device *device, void *event) {
  (void)event;
  return hrx_synchronize(device);
}

static const lg_rt_event_calls events = {create_event, destroy_event, pass_event, pass_event, NULL, NULL};

static lg_status hrx_load(lg_device *device, char *code, size_t size, void **module) {
  return CALL(hrx_executable_load_data, device->native.device, code, size, "amdgpu", device->texts.architecture,
              module);
}

static void hrx_unload(lg_device *device, void *module) {
  api(device)->hrx_executable_release(module);
}

static lg_status hrx_find(lg_device *device, void *module, const lg_kernel *kernel, void **handle) {
  uint32_t ordinal = 0;
  lg_hrx_export_info info = {0};
  LG_RT_TRY(CALL(hrx_executable_lookup_export_by_name, module, kernel->name, &ordinal));
  LG_RT_TRY(CALL(hrx_executable_export_info, module, ordinal, &info));
  uint32_t constant_bytes = kernel->constant_count * (uint32_t)sizeof(uint32_t);
  if (info.binding_count != kernel->binding_count || info.constant_byte_length != constant_bytes ||
      info.parameter_count != kernel->binding_count + kernel->constant_count)
    return lg_rt_fail(LG_BAD_LIBRARY,
                      "it takes %u buffers and %u bytes of constants in %u arguments; its plan has %u, %u and %u",
                      info.binding_count, info.constant_byte_length, info.parameter_count, kernel->binding_count,
                      constant_bytes, kernel->binding_count + kernel->constant_count);
  *handle = (void *)(uintptr_t)ordinal;
  return LG_OK;
}

static lg_status hrx_dispatch(lg_device *device, void *stream, const lg_rt_launch *launch) {
  const lg_kernel *kernel = launch->kernel;
  const uint32_t *grid = launch->grid;
  lg_hrx_dispatch_config config = {{grid[0], grid[1], grid[2]}, {kernel->workgroup_size, 1, 1}, kernel->wave_size};
  lg_hrx_buffer_ref buffers[LG_MAX_BINDINGS];
  for (uint32_t i = 0; i < kernel->binding_count; i++)
    buffers[i] =
        (lg_hrx_buffer_ref){launch->bindings[i].handle, launch->bindings[i].offset, launch->bindings[i].length};
  return CALL(hrx_stream_dispatch, stream, launch->function.module, (uint32_t)(uintptr_t)launch->function.handle,
              &config, launch->constants, kernel->constant_count * sizeof(uint32_t), buffers, kernel->binding_count, 0);
}

const lg_rt_driver lg_rt_hrx = {
    .name = "HRX",
    .libraries = {"libhrx.so.0"},
    .variable = "LANEGEN_HRX_LIBRARY",
    .how_to_get = "build ROCm/hrx-system",
    .extensions = {".hsaco"},
    .device_size = sizeof(hrx_device),
    .start = hrx_start,
    .describe = hrx_describe,
    .open = hrx_open,
    .adopt = hrx_adopt,
    .close = hrx_close,
    .load = hrx_load,
    .unload = hrx_unload,
    .find = hrx_find,
    .dispatch = hrx_dispatch,
    .synchronize = hrx_synchronize,
    .memory = &memory,
    .events = &events,
};
