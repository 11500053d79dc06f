// NVIDIA GPUs, through the CUDA driver.
#include "cuda_like.h"

enum {
  FIRST_OVERLAPPING_SM = 90,       // a launch may start while the one before it ends
  FIRST_OVERLAPPING_GRAPHS = 12030 // the driver version whose graphs keep that
};

typedef struct {
  lg_rt_cuda_like like;
  CUdevice ordinal;
  int capability, version;                                    // 90 for sm_90; 12030 for 12.3
  bool pushed;                                                // by cuda_enter
#define POINTER(name, parameters) CUresult(*name) parameters; // NOLINT(bugprone-macro-parentheses)
  LG_CU_CALLS(POINTER)
} cuda_device;

static cuda_device *api(lg_device *device) {
  return (cuda_device *)device;
}

#define CALL(name, ...) lg_rt_cuda_like_check(device, #name, api(device)->name(__VA_ARGS__))

static lg_status cuda_start(lg_device *device, int *count) {
#define SYMBOL(name, parameters) {#name, offsetof(cuda_device, name)},
  static const lg_rt_symbol symbols[] = {LG_CU_CALLS(SYMBOL)};
  const char *missing = lg_rt_resolve(device->native.driver, symbols, LG_RT_COUNT(symbols), device);
  if (missing || (missing = lg_rt_cuda_like_resolve(device)))
    return lg_rt_fail(LG_NO_DEVICE, "this CUDA driver is too old (12.0 is needed): it lacks %s", missing);
  if (LG_RT_LIKE_CALL(cuInit, 0) != LG_OK)
    return lg_rt_fail(LG_NO_DEVICE, "CUDA finds no GPU: %s", lg_status_message());
  LG_RT_TRY(CALL(cuDriverGetVersion, &api(device)->version));
  return LG_RT_LIKE_CALL(cuDeviceGetCount, count);
}

static lg_status describe(lg_device *device) {
  CUdevice ordinal = api(device)->ordinal;
  int major = 0, minor = 0, units = 0, shared = 0;
  LG_RT_TRY(lg_rt_cuda_like_describe(device, ordinal));
  LG_RT_TRY(CALL(cuDeviceGetAttribute, &major, LG_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, ordinal));
  LG_RT_TRY(CALL(cuDeviceGetAttribute, &minor, LG_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, ordinal));
  LG_RT_TRY(CALL(cuDeviceGetAttribute, &units, LG_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, ordinal));
  LG_RT_TRY(CALL(cuDeviceGetAttribute, &shared, LG_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, ordinal));
  LG_RT_TRY(CALL(cuDeviceGetAttribute, &device->info.integrated, LG_CU_DEVICE_ATTRIBUTE_INTEGRATED, ordinal));
  api(device)->capability = 10 * major + minor;
  snprintf(device->texts.architecture, sizeof device->texts.architecture, "sm_%d", api(device)->capability);
  device->info.compute_units = (uint32_t)units;
  device->shared_limit = (uint32_t)shared;
  return LG_OK;
}

static lg_status cuda_describe(lg_device *device, int index) {
  LG_RT_TRY(CALL(cuDeviceGet, &api(device)->ordinal, index));
  return describe(device);
}

static lg_status cuda_enter(lg_device *device) {
  CUcontext current = NULL;
  // If the driver cannot say, pushing is still right.
  if (!api(device)->cuCtxGetCurrent(&current) && current == device->native.device)
    return LG_OK;
  LG_RT_TRY(CALL(cuCtxPushCurrent_v2, device->native.device));
  api(device)->pushed = true;
  return LG_OK;
}

static void cuda_leave(lg_device *device) {
  CUcontext popped;
  if (api(device)->pushed)
    api(device)->cuCtxPopCurrent_v2(&popped);
  api(device)->pushed = false;
}

// The primary context is the one that CUDA's runtime API uses, so its pointers work here too.
static lg_status cuda_open(lg_device *device) {
  CUcontext context = NULL;
  LG_RT_TRY(CALL(cuDevicePrimaryCtxRetain, &context, api(device)->ordinal));
  device->native.device = context;
  return lg_rt_cuda_like_create_stream(device);
}

static lg_status cuda_adopt(lg_device *device, void *handle, void *stream) {
  int count = 0;
  LG_RT_TRY(cuda_start(device, &count));
  CUcontext context = handle;
  if (!context)
    LG_RT_TRY(CALL(cuCtxGetCurrent, &context));
  if (!context)
    return lg_rt_fail(LG_INVALID, "no CUDA context was given, and this thread has no current one");
  device->native.device = context;
  device->native.stream = stream;
  LG_RT_TRY(cuda_enter(device));
  lg_status status = CALL(cuCtxGetDevice, &api(device)->ordinal);
  cuda_leave(device);
  return status == LG_OK ? describe(device) : status;
}

static void cuda_close(lg_device *device) {
  lg_rt_cuda_like_destroy_streams(device);
  if (!device->adopted && device->native.device)
    api(device)->cuDevicePrimaryCtxRelease_v2(api(device)->ordinal);
}

static lg_status cuda_load(lg_device *device, char *code, size_t size, void **module) {
  (void)size;
  char log[LG_RT_MESSAGE_SIZE / 2] = "";
  CUjit_option options[] = {LG_CU_JIT_ERROR_LOG_BUFFER, LG_CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, (void *)(sizeof log - 1)};
  CUstreamCaptureMode mode;
  CUmodule loaded = NULL;
  LG_RT_TRY(lg_rt_cuda_like_relax_capture(device, &mode));
  lg_status status = lg_rt_cuda_like_restore_capture(
      device, mode, CALL(cuModuleLoadDataEx, &loaded, code, LG_RT_COUNT(options), options, values));
  *module = loaded;
  return status != LG_OK && *log ? lg_rt_fail(status, "%s: %s", lg_status_message(), log) : status;
}

static lg_status find_function(lg_device *device, CUmodule module, const lg_kernel *kernel, CUfunction *function) {
  LG_RT_TRY(LG_RT_LIKE_CALL(cuModuleGetFunction, function, module, kernel->name));
  // The limit is only ever raised, since another dispatch of this function may need more.
  int limit = 0;
  LG_RT_TRY(CALL(cuFuncGetAttribute, &limit, LG_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, *function));
  if ((int)kernel->shared_bytes <= limit)
    return LG_OK;
  return CALL(cuFuncSetAttribute, *function, LG_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
              (int)kernel->shared_bytes);
}

static lg_status cuda_find(lg_device *device, void *module, const lg_kernel *kernel, void **handle) {
  CUstreamCaptureMode mode;
  CUfunction function = NULL;
  LG_RT_TRY(lg_rt_cuda_like_relax_capture(device, &mode));
  lg_status status = find_function(device, module, kernel, &function);
  *handle = function;
  return lg_rt_cuda_like_restore_capture(device, mode, status);
}

static bool may_overlap(const cuda_device *cuda, void *stream) {
  bool recording = stream && stream == cuda->like.recorder;
  return cuda->capability >= FIRST_OVERLAPPING_SM && (!recording || cuda->version >= FIRST_OVERLAPPING_GRAPHS);
}

static lg_status cuda_dispatch(lg_device *device, void *stream, const lg_rt_launch *launch) {
  const lg_kernel *kernel = launch->kernel;
  CUdeviceptr pointers[LG_MAX_BINDINGS];
  void *arguments[LG_MAX_BINDINGS + LG_MAX_CONSTANTS], **argument = arguments;
  for (uint32_t i = 0; i < kernel->binding_count; i++) {
    pointers[i] = lg_rt_address(launch->bindings[i]);
    *argument++ = &pointers[i];
  }
  for (uint32_t i = 0; i < kernel->constant_count; i++)
    *argument++ = (void *)&launch->constants[i];
  lg_cu_launch_attribute overlap = {LG_CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {1}};
  lg_cu_launch_config config = {
      .grid = {launch->grid[0], launch->grid[1], launch->grid[2]},
      .block = {kernel->workgroup_size, 1, 1},
      .shared_bytes = kernel->shared_bytes,
      .stream = stream,
      .attributes = &overlap,
      .attribute_count = kernel->overlap && may_overlap(api(device), stream),
  };
  return CALL(cuLaunchKernelEx, &config, launch->function.handle, arguments, NULL);
}

const lg_rt_driver lg_rt_cuda = {
    .name = "CUDA",
    .libraries = {"libcuda.so.1"},
    .variable = "LANEGEN_CUDA_LIBRARY",
    .how_to_get = "install NVIDIA's driver",
    .extensions = {".cubin", ".ptx"},
    .device_size = sizeof(cuda_device),
    .handles_are_addresses = true,
    .graphs_outlive_handles = true,
    .start = cuda_start,
    .describe = cuda_describe,
    .open = cuda_open,
    .adopt = cuda_adopt,
    .close = cuda_close,
    .enter = cuda_enter,
    .leave = cuda_leave,
    .load = cuda_load,
    .unload = lg_rt_cuda_like_unload,
    .find = cuda_find,
    .dispatch = cuda_dispatch,
    .synchronize = lg_rt_cuda_like_synchronize,
    .memory = &lg_rt_cuda_like_memory,
    .events = &lg_rt_cuda_like_events,
    .graphs = &lg_rt_cuda_like_graphs,
};
