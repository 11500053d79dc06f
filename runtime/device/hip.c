// AMD GPUs, through ROCm's HIP.
#include "amd.h"
#include "cuda_like.h"
#include "hip_api.h"

#include <stdlib.h>
#include <string.h>

// ROCm's versions, as 100 * major + minor.
enum { FIRST_WITH_VERSION_6_CODE = 603, FIRST_WITH_GENERIC_CODE = 604 };
enum { RDNA_WAVE_SIZE = 32 };

typedef struct {
  lg_rt_cuda_like like;
  int ordinal, version;
  int callers_ordinal;                                        // the thread's current device before hip_enter
#define POINTER(name, parameters) CUresult(*name) parameters; // NOLINT(bugprone-macro-parentheses)
  LG_HIP_CALLS(POINTER)
} hip_device;

typedef struct {
  CUmodule module;
  const char *code;
  size_t size;
} hip_module;

static hip_device *api(lg_device *device) {
  return (hip_device *)device;
}

#define CALL(name, ...) lg_rt_cuda_like_check(device, #name, api(device)->name(__VA_ARGS__))

static lg_status hip_start(lg_device *device, int *count) {
#define SYMBOL(name, parameters) {#name, offsetof(hip_device, name)},
  static const lg_rt_symbol symbols[] = {LG_HIP_CALLS(SYMBOL)};
  const char *missing = lg_rt_resolve(device->native.driver, symbols, LG_RT_COUNT(symbols), device);
  if (missing || (missing = lg_rt_cuda_like_resolve(device)))
    return lg_rt_fail(LG_NO_DEVICE, "this HIP is too old, or is not HIP (it lacks %s); %s", missing,
                      device->driver->how_to_get);
  if (LG_RT_LIKE_CALL(cuInit, 0) != LG_OK || LG_RT_LIKE_CALL(cuDeviceGetCount, count) != LG_OK)
    return lg_rt_amd_no_gpu(device, lg_status_message());
  int version = 0;
  LG_RT_TRY(CALL(hipRuntimeGetVersion, &version));
  api(device)->version = version / 100000;
  return LG_OK;
}

static lg_status hip_describe(lg_device *device, int index) {
  lg_hip_properties properties = {0};
  int units = 0, wave_size = 0;
  api(device)->ordinal = api(device)->callers_ordinal = index;
  LG_RT_TRY(lg_rt_cuda_like_describe(device, index));
  LG_RT_TRY(CALL(hipGetDevicePropertiesR0600, &properties, index));
  LG_RT_TRY(CALL(hipDeviceGetAttribute, &units, LG_HIP_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, index));
  LG_RT_TRY(CALL(hipDeviceGetAttribute, &wave_size, LG_HIP_DEVICE_ATTRIBUTE_WARP_SIZE, index));
  LG_RT_TRY(CALL(hipDeviceGetAttribute, &device->info.integrated, LG_HIP_DEVICE_ATTRIBUTE_INTEGRATED, index));
  snprintf(device->texts.architecture, sizeof device->texts.architecture, "%.127s", properties.architecture);
  device->info.integrated |= lg_rt_amd_is_integrated(device->texts.architecture);
  // On RDNA, HIP counts pairs of compute units.
  device->info.compute_units = (uint32_t)units * (wave_size == RDNA_WAVE_SIZE ? 2 : 1);
  return LG_OK;
}

// The current device belongs to the thread, and HIP refuses work for another.
static lg_status hip_enter(lg_device *device) {
  hip_device *hip = api(device);
  LG_RT_TRY(CALL(hipGetDevice, &hip->callers_ordinal));
  return hip->callers_ordinal == hip->ordinal ? LG_OK : CALL(hipSetDevice, hip->ordinal);
}

static void hip_leave(lg_device *device) {
  hip_device *hip = api(device);
  if (hip->callers_ordinal != hip->ordinal)
    hip->hipSetDevice(hip->callers_ordinal);
  hip->callers_ordinal = hip->ordinal;
}

// `handle` points to the device's number.
static lg_status hip_adopt(lg_device *device, void *handle, void *stream) {
  int index = *(const int *)handle, count = 0;
  LG_RT_TRY(hip_start(device, &count));
  if (index == -1)
    LG_RT_TRY(CALL(hipGetDevice, &index));
  if (index < 0 || index >= count)
    return lg_rt_fail(LG_NO_DEVICE, "there is no GPU %d: HIP finds %d", index, count);
  device->native.stream = stream;
  return hip_describe(device, index);
}

static lg_status load_module(lg_device *device, hip_module *loading) {
  int version = api(device)->version;
  if (version < FIRST_WITH_GENERIC_CODE && lg_rt_amd_is_generic(loading->code, loading->size))
    return lg_rt_fail(LG_WRONG_TARGET, "ROCm %d.%d loads no generic code: build with --target %.*s, or install 6.4",
                      version / 100, version % 100, (int)strcspn(device->info.architecture, ":"),
                      device->info.architecture);
  CUstreamCaptureMode mode;
  LG_RT_TRY(lg_rt_cuda_like_relax_capture(device, &mode));
  CUresult result = api(device)->hipModuleLoadData(&loading->module, loading->code);
  if (result == LG_HIP_ERROR_NO_BINARY_FOR_GPU)
    return lg_rt_cuda_like_restore_capture(
        device, mode,
        lg_rt_fail(LG_WRONG_TARGET, "ROCm %d.%d refuses this code for %s: build with --target native, or update ROCm",
                   version / 100, version % 100, device->info.architecture));
  return lg_rt_cuda_like_restore_capture(device, mode, lg_rt_cuda_like_check(device, "hipModuleLoadData", result));
}

static lg_status hip_load(lg_device *device, char *code, size_t size, void **module) {
  hip_module *loading = malloc(sizeof *loading);
  if (!loading)
    return lg_rt_out_of_memory();
  if (api(device)->version < FIRST_WITH_VERSION_6_CODE)
    lg_rt_amd_label_version_5(code, size);
  *loading = (hip_module){NULL, code, size};
  lg_status status = load_module(device, loading);
  if (status == LG_OK)
    *module = loading;
  else
    free(loading);
  return status;
}

static void hip_unload(lg_device *device, void *module) {
  lg_rt_cuda_like_unload(device, ((hip_module *)module)->module);
  free(module);
}

static size_t argument_bytes(const lg_kernel *kernel) {
  return kernel->binding_count * sizeof(CUdeviceptr) + kernel->constant_count * sizeof(uint32_t);
}

// HIP would launch with too few arguments, or too small a workgroup, and say nothing.
static lg_status hip_find(lg_device *device, void *module, const lg_kernel *kernel, void **handle) {
  const hip_module *loaded = module;
  CUfunction function = NULL;
  int threads = 0;
  uint32_t bytes = 0;
  if (!lg_rt_amd_argument_bytes(loaded->code, loaded->size, kernel->name, &bytes))
    return lg_rt_fail(LG_BAD_LIBRARY, "the code object has no such kernel");
  LG_RT_TRY(LG_RT_LIKE_CALL(cuModuleGetFunction, &function, loaded->module, kernel->name));
  LG_RT_TRY(CALL(hipFuncGetAttribute, &threads, LG_HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function));
  if (bytes != argument_bytes(kernel) || (uint32_t)threads != kernel->workgroup_size)
    return lg_rt_fail(LG_BAD_LIBRARY, "it takes %u bytes of arguments and %d threads; its plan has %zu and %u", bytes,
                      threads, argument_bytes(kernel), kernel->workgroup_size);
  *handle = function;
  return LG_OK;
}

static lg_status hip_dispatch(lg_device *device, void *stream, const lg_rt_launch *launch) {
  const lg_kernel *kernel = launch->kernel;
  CUdeviceptr arguments[LG_MAX_BINDINGS + LG_MAX_CONSTANTS / 2 + 1];
  for (uint32_t i = 0; i < kernel->binding_count; i++)
    arguments[i] = lg_rt_address(launch->bindings[i]);
  memcpy(&arguments[kernel->binding_count], launch->constants, kernel->constant_count * sizeof(uint32_t));
  size_t size = argument_bytes(kernel);
  void *extra[] = {(void *)LG_HIP_LAUNCH_PARAM_BUFFER_POINTER, arguments, (void *)LG_HIP_LAUNCH_PARAM_BUFFER_SIZE,
                   &size, (void *)LG_HIP_LAUNCH_PARAM_END};
  return CALL(hipModuleLaunchKernel, launch->function.handle, launch->grid[0], launch->grid[1], launch->grid[2],
              kernel->workgroup_size, 1, 1, 0, stream, NULL, extra);
}

const lg_rt_driver lg_rt_hip = {
    .name = "HIP",
    // ROCm 5 is only found to be called too old.
    .libraries = {"libamdhip64.so.7", "libamdhip64.so.6", "/opt/rocm/lib/libamdhip64.so.7",
                  "/opt/rocm/lib/libamdhip64.so.6", "libamdhip64.so.5"},
    .variable = "LANEGEN_HIP_LIBRARY",
    .how_to_get = "install the HIP runtime of ROCm 6.1 or later",
    .extensions = {".hsaco"},
    .device_size = sizeof(hip_device),
    .handles_are_addresses = true,
    .start = hip_start,
    .describe = hip_describe,
    .open = lg_rt_cuda_like_create_stream,
    .adopt = hip_adopt,
    .close = lg_rt_cuda_like_destroy_streams,
    .enter = hip_enter,
    .leave = hip_leave,
    .load = hip_load,
    .unload = hip_unload,
    .find = hip_find,
    .dispatch = hip_dispatch,
    .synchronize = lg_rt_cuda_like_synchronize,
    .memory = &lg_rt_cuda_like_memory,
    .events = &lg_rt_cuda_like_events,
    .graphs = &lg_rt_cuda_like_graphs,
};
