// NVIDIA GPUs, through the CUDA driver.
#include "cuda_api.h"
#include "device.h"
#include "words.h"

#include <string.h>

// From sm_90 on, launches can overlap, and our code uses features that no later GPU has (sm_90a).
enum { HOPPER = 90 };

typedef struct {
  lg_device base;
  CUdevice ordinal;
  int capability;                                             // 90 for sm_90
  bool pushed;                                                // by cuda_enter
#define POINTER(name, parameters) CUresult(*name) parameters; // NOLINT(bugprone-macro-parentheses)
  LG_CU_CALLS(POINTER)
} cuda_device;

static cuda_device *api(lg_device *device) {
  return (cuda_device *)device;
}

static lg_status check(lg_device *device, const char *call, CUresult result) {
  if (!result)
    return LG_OK;
  const char *text = NULL;
  if (api(device)->cuGetErrorString(result, &text) || !text)
    text = "unknown error";
  return lg_rt_fail(result == LG_CUDA_ERROR_OUT_OF_MEMORY ? LG_OUT_OF_MEMORY : LG_DEVICE_ERROR,
                    "%s: %s (CUDA error %u)", call, text, result);
}

#define CALL(name, ...) check(device, #name, api(device)->name(__VA_ARGS__))

static lg_status start(lg_device *device) {
#define SYMBOL(name, parameters) {#name, offsetof(cuda_device, name)},
  static const lg_rt_symbol symbols[] = {LG_CU_CALLS(SYMBOL)};
  const char *missing = lg_rt_resolve(device->native.driver, symbols, LG_RT_COUNT(symbols), device);
  if (missing)
    return lg_rt_fail(LG_NO_DEVICE, "this CUDA driver is too old (12.0 is needed): it lacks %s", missing);
  if (CALL(cuInit, 0) != LG_OK)
    return lg_rt_fail(LG_NO_DEVICE, "CUDA finds no GPU: %s", lg_status_message());
  return LG_OK;
}

static lg_status describe(lg_device *device) {
  CUdevice ordinal = api(device)->ordinal;
  int major = 0, minor = 0, units = 0, shared = 0;
  size_t memory = 0;
  LG_RT_TRY(CALL(cuDeviceGetName, device->name, (int)sizeof device->name, ordinal));
  LG_RT_TRY(CALL(cuDeviceTotalMem_v2, &memory, ordinal));
  LG_RT_TRY(CALL(cuDeviceGetAttribute, &major, LG_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, ordinal));
  LG_RT_TRY(CALL(cuDeviceGetAttribute, &minor, LG_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, ordinal));
  LG_RT_TRY(CALL(cuDeviceGetAttribute, &units, LG_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, ordinal));
  LG_RT_TRY(CALL(cuDeviceGetAttribute, &shared, LG_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, ordinal));
  api(device)->capability = 10 * major + minor;
  snprintf(device->architecture, sizeof device->architecture, "sm_%d", api(device)->capability);
  device->info.memory_bytes = memory;
  device->native.compute_units = (uint32_t)units;
  device->shared_limit = (uint32_t)shared;
  return LG_OK;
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
static lg_status cuda_open(lg_device *device, int index) {
  LG_RT_TRY(start(device));
  int count = 0;
  LG_RT_TRY(CALL(cuDeviceGetCount, &count));
  if (index < 0 || index >= count)
    return lg_rt_fail(LG_NO_DEVICE, "there is no GPU %d: CUDA finds %d", index, count);
  LG_RT_TRY(CALL(cuDeviceGet, &api(device)->ordinal, index));
  LG_RT_TRY(describe(device));
  CUcontext context = NULL;
  LG_RT_TRY(CALL(cuDevicePrimaryCtxRetain, &context, api(device)->ordinal));
  device->native.device = context;
  LG_RT_TRY(cuda_enter(device));
  CUstream stream = NULL;
  lg_status status = CALL(cuStreamCreate, &stream, LG_CU_STREAM_NON_BLOCKING);
  cuda_leave(device);
  if (status == LG_OK)
    device->native.stream = stream;
  return status;
}

static lg_status cuda_adopt(lg_device *device, void *handle, void *stream) {
  LG_RT_TRY(start(device));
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
  if (device->adopted || !device->native.device)
    return;
  if (device->native.stream)
    api(device)->cuStreamDestroy_v2(device->native.stream);
  api(device)->cuDevicePrimaryCtxRelease_v2(api(device)->ordinal);
}

static int cuda_fit(const lg_device *device, const char *target) {
  int capability = ((const cuda_device *)device)->capability;
  int64_t built_for;
  if (strncmp(target, "sm_", 3) != 0 || !lg_rt_to_number(target + 3, &built_for) || built_for <= 0)
    return 0;
  return built_for == capability || (built_for < capability && built_for < HOPPER) ? (int)built_for : 0;
}

static CUdeviceptr address(lg_range range) {
  return (uintptr_t)range.handle + range.offset;
}

static lg_status cuda_synchronize(lg_device *device) {
  return CALL(cuStreamSynchronize, device->native.stream);
}

static lg_status cuda_allocate(lg_device *device, uint64_t size, void **handle) {
  CUdeviceptr allocated = 0;
  LG_RT_TRY(CALL(cuMemAlloc_v2, &allocated, size));
  *handle = (void *)(uintptr_t)allocated;
  return LG_OK;
}

static void cuda_free(lg_device *device, void *handle) {
  api(device)->cuMemFree_v2((uintptr_t)handle);
}

static lg_status cuda_write(lg_device *device, lg_range range, const void *data) {
  LG_RT_TRY(CALL(cuMemcpyHtoDAsync_v2, address(range), data, range.length, device->native.stream));
  return cuda_synchronize(device);
}

static lg_status cuda_read(lg_device *device, lg_range range, void *data) {
  LG_RT_TRY(CALL(cuMemcpyDtoHAsync_v2, data, address(range), range.length, device->native.stream));
  return cuda_synchronize(device);
}

static lg_status cuda_fill(lg_device *device, lg_range range, uint8_t value) {
  return CALL(cuMemsetD8Async, address(range), value, range.length, device->native.stream);
}

// A first launch may come while the stream is captured into a graph. Loading allocates, which would end a capture in
// any mode but the relaxed one.
static lg_status relax_capture(lg_device *device, CUstreamCaptureMode *before) {
  *before = LG_CU_STREAM_CAPTURE_MODE_RELAXED;
  return CALL(cuThreadExchangeStreamCaptureMode, before);
}

static lg_status cuda_load(lg_device *device, const char *code, size_t size, void **module) {
  (void)size;
  char log[LG_RT_MESSAGE_SIZE / 2] = "";
  CUjit_option options[] = {LG_CU_JIT_ERROR_LOG_BUFFER, LG_CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, (void *)(sizeof log - 1)};
  CUstreamCaptureMode mode;
  CUmodule loaded = NULL;
  LG_RT_TRY(relax_capture(device, &mode));
  lg_status status = CALL(cuModuleLoadDataEx, &loaded, code, LG_RT_COUNT(options), options, values);
  api(device)->cuThreadExchangeStreamCaptureMode(&mode);
  *module = loaded;
  return status != LG_OK && *log ? lg_rt_fail(status, "%s: %s", lg_status_message(), log) : status;
}

static void cuda_unload(lg_device *device, void *module) {
  api(device)->cuModuleUnload(module);
}

static lg_status find_function(lg_device *device, CUmodule module, const lg_kernel *kernel, CUfunction *function) {
  LG_RT_TRY(CALL(cuModuleGetFunction, function, module, kernel->name));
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
  LG_RT_TRY(relax_capture(device, &mode));
  lg_status status = find_function(device, module, kernel, &function);
  api(device)->cuThreadExchangeStreamCaptureMode(&mode);
  *handle = function;
  return status;
}

static lg_status cuda_dispatch(lg_device *device, const lg_kernel *kernel, lg_rt_function function,
                               const uint32_t grid[3], const lg_range *bindings, const uint32_t *constants) {
  CUdeviceptr pointers[LG_MAX_BINDINGS];
  void *arguments[LG_MAX_BINDINGS + LG_MAX_CONSTANTS], **argument = arguments;
  for (uint32_t i = 0; i < kernel->binding_count; i++) {
    pointers[i] = address(bindings[i]);
    *argument++ = &pointers[i];
  }
  for (uint32_t i = 0; i < kernel->constant_count; i++)
    *argument++ = (void *)&constants[i];
  lg_cu_launch_attribute overlap = {LG_CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {1}};
  lg_cu_launch_config config = {
      .grid = {grid[0], grid[1], grid[2]},
      .block = {kernel->workgroup_size, 1, 1},
      .shared_bytes = kernel->shared_bytes,
      .stream = device->native.stream,
      .attributes = &overlap,
      .attribute_count = kernel->overlap && api(device)->capability >= HOPPER,
  };
  return CALL(cuLaunchKernelEx, &config, function.handle, arguments, NULL);
}

const lg_rt_backend lg_rt_cuda = {
    .library = "libcuda.so.1",
    .variable = "LANEGEN_CUDA_LIBRARY",
    .extensions = {".cubin", ".ptx"},
    .device_size = sizeof(cuda_device),
    .open = cuda_open,
    .adopt = cuda_adopt,
    .close = cuda_close,
    .fit = cuda_fit,
    .enter = cuda_enter,
    .leave = cuda_leave,
    .synchronize = cuda_synchronize,
    .allocate = cuda_allocate,
    .free = cuda_free,
    .write = cuda_write,
    .read = cuda_read,
    .fill = cuda_fill,
    .load = cuda_load,
    .unload = cuda_unload,
    .find = cuda_find,
    .dispatch = cuda_dispatch,
};
