#include "cuda_like.h"

#include <unistd.h>

#define CALL LG_RT_LIKE_CALL

static lg_rt_cuda_like *api(lg_device *device) {
  return (lg_rt_cuda_like *)device;
}

#define CUDA_SYMBOL(name, hip_name, parameters) {#name, offsetof(lg_rt_cuda_like, name)},
#define HIP_SYMBOL(name, hip_name, parameters) {#hip_name, offsetof(lg_rt_cuda_like, name)},
static const lg_rt_symbol cuda_symbols[] = {LG_CU_LIKE_CALLS(CUDA_SYMBOL)};
static const lg_rt_symbol hip_symbols[] = {LG_CU_LIKE_CALLS(HIP_SYMBOL)};

static const lg_rt_symbol *symbols(const lg_device *device) {
  return device->info.kind == LG_DEVICE_CUDA ? cuda_symbols : hip_symbols;
}

const char *lg_rt_cuda_like_resolve(lg_device *device) {
  return lg_rt_resolve(device->native.driver, symbols(device), LG_RT_COUNT(cuda_symbols), device);
}

const char *lg_rt_cuda_like_name(const lg_device *device, size_t offset) {
  return symbols(device)[(offset - cuda_symbols[0].offset) / sizeof(void *)].name;
}

lg_status lg_rt_cuda_like_check(lg_device *device, const char *call, CUresult result) {
  if (!result)
    return LG_OK;
  const char *text = NULL;
  if (api(device)->cuGetErrorString(result, &text) || !text)
    text = "unknown error";
  return lg_rt_fail(result == LG_CUDA_ERROR_OUT_OF_MEMORY ? LG_OUT_OF_MEMORY : LG_DEVICE_ERROR, "%s: %s (%s error %u)",
                    call, text, device->driver->name, result);
}

lg_status lg_rt_cuda_like_describe(lg_device *device, CUdevice ordinal) {
  lg_rt_device_texts *texts = &device->texts;
  size_t memory = 0;
  LG_RT_TRY(CALL(cuDeviceGetName, texts->name, (int)sizeof texts->name, ordinal));
  LG_RT_TRY(CALL(cuDeviceGetPCIBusId, texts->pci_id, (int)sizeof texts->pci_id, ordinal));
  LG_RT_TRY(CALL(cuDeviceTotalMem_v2, &memory, ordinal));
  device->info.memory_bytes = memory;
  return LG_OK;
}

// Streams and modules

static lg_status create_stream(lg_device *device, CUstream *created) {
  CUstream stream = NULL;
  LG_RT_TRY(CALL(cuStreamCreate, &stream, LG_CU_STREAM_NON_BLOCKING));
  *created = stream;
  return LG_OK;
}

lg_status lg_rt_cuda_like_create_stream(lg_device *device) {
  CUstream stream = NULL;
  LG_RT_TRY(lg_rt_device_enter(device));
  lg_status status = lg_rt_device_leave_with(device, create_stream(device, &stream));
  device->native.stream = stream;
  return status;
}

void lg_rt_cuda_like_destroy_streams(lg_device *device) {
  if (api(device)->recorder)
    api(device)->cuStreamDestroy_v2(api(device)->recorder);
  if (!device->adopted && device->native.stream)
    api(device)->cuStreamDestroy_v2(device->native.stream);
}

lg_status lg_rt_cuda_like_synchronize(lg_device *device) {
  return CALL(cuStreamSynchronize, device->native.stream);
}

void lg_rt_cuda_like_unload(lg_device *device, void *module) {
  api(device)->cuModuleUnload(module);
}

lg_status lg_rt_cuda_like_relax_capture(lg_device *device, CUstreamCaptureMode *before) {
  *before = LG_CU_STREAM_CAPTURE_MODE_RELAXED;
  return CALL(cuThreadExchangeStreamCaptureMode, before);
}

lg_status lg_rt_cuda_like_restore_capture(lg_device *device, CUstreamCaptureMode before, lg_status status) {
  api(device)->cuThreadExchangeStreamCaptureMode(&before);
  return status;
}

// Memory

static lg_status available(lg_device *device, uint64_t *bytes) {
  size_t unused = 0, total = 0;
  LG_RT_TRY(CALL(cuMemGetInfo_v2, &unused, &total));
  *bytes = unused;
  return LG_OK;
}

static lg_status allocate(lg_device *device, uint64_t size, void **handle) {
  CUdeviceptr allocated = 0;
  LG_RT_TRY(CALL(cuMemAlloc_v2, &allocated, size));
  *handle = (void *)(uintptr_t)allocated;
  return LG_OK;
}

static void free_buffer(lg_device *device, void *handle) {
  api(device)->cuMemFree_v2((uintptr_t)handle);
}

static lg_status allocate_host(lg_device *device, size_t size, void **data) {
  return CALL(cuMemHostAlloc, data, size, LG_CU_MEMHOSTALLOC_PORTABLE);
}

static void free_host(lg_device *device, void *data) {
  api(device)->cuMemFreeHost(data);
}

static lg_status upload(lg_device *device, lg_range range, const void *data) {
  return CALL(cuMemcpyHtoDAsync_v2, lg_rt_address(range), data, range.length, device->native.stream);
}

static lg_status download(lg_device *device, lg_range range, void *data) {
  return CALL(cuMemcpyDtoHAsync_v2, data, lg_rt_address(range), range.length, device->native.stream);
}

static lg_status copy(lg_device *device, lg_range to, lg_range from) {
  return CALL(cuMemcpyDtoDAsync_v2, lg_rt_address(to), lg_rt_address(from), to.length, device->native.stream);
}

static lg_status fill(lg_device *device, lg_range range, uint8_t value) {
  return CALL(cuMemsetD8Async, lg_rt_address(range), value, range.length, device->native.stream);
}

const lg_rt_memory_calls lg_rt_cuda_like_memory = {available, allocate, free_buffer, allocate_host, free_host,
                                                   upload,    download, copy,        fill};

// Events

static lg_status create_event(lg_device *device, bool timed, void **event) {
  CUevent created = NULL;
  LG_RT_TRY(CALL(cuEventCreate, &created, timed ? 0 : LG_CU_EVENT_DISABLE_TIMING));
  *event = created;
  return LG_OK;
}

static void destroy_event(lg_device *device, void *event) {
  api(device)->cuEventDestroy_v2(event);
}

static lg_status record_event(lg_device *device, void *event) {
  return CALL(cuEventRecord, event, device->native.stream);
}

static lg_status synchronize_event(lg_device *device, void *event) {
  return CALL(cuEventSynchronize, event);
}

static lg_status wait_for_event(lg_device *device, void *event) {
  return CALL(cuStreamWaitEvent, device->native.stream, event, 0);
}

static lg_status elapsed(lg_device *device, void *first, void *second, double *us) {
  float ms = 0;
  LG_RT_TRY(CALL(cuEventElapsedTime, &ms, first, second));
  *us = 1e3 * ms;
  return LG_OK;
}

static void sleep_us(void *us) {
  usleep((useconds_t)(uintptr_t)us);
}

static lg_status hold(lg_device *device, uint32_t us) {
  return CALL(cuLaunchHostFunc, device->native.stream, sleep_us, (void *)(uintptr_t)us);
}

const lg_rt_event_calls lg_rt_cuda_like_events = {create_event,   destroy_event, record_event, synchronize_event,
                                                  wait_for_event, elapsed,       hold};

// Graphs

static lg_status build_graph(lg_device *device, const lg_rt_launch *launches, size_t count, void **graph) {
  lg_rt_cuda_like *calls = api(device);
  if (!calls->recorder)
    LG_RT_TRY(create_stream(device, &calls->recorder));
  LG_RT_TRY(CALL(cuStreamBeginCapture_v2, calls->recorder, LG_CU_STREAM_CAPTURE_MODE_RELAXED));
  lg_status status = lg_rt_dispatch_all(device, calls->recorder, launches, count);
  CUgraph captured = NULL;
  CUgraphExec executable = NULL;
  if (status == LG_OK)
    status = CALL(cuStreamEndCapture, calls->recorder, &captured);
  else // frees the stream for the next capture
    calls->cuStreamEndCapture(calls->recorder, &captured);
  if (status == LG_OK)
    status = CALL(cuGraphInstantiateWithFlags, &executable, captured, 0);
  if (captured)
    calls->cuGraphDestroy(captured);
  if (status == LG_OK)
    *graph = executable;
  return status;
}

static lg_status launch_graph(lg_device *device, void *graph) {
  return CALL(cuGraphLaunch, graph, device->native.stream);
}

static void destroy_graph(lg_device *device, void *graph) {
  api(device)->cuGraphExecDestroy(graph);
}

const lg_rt_graph_calls lg_rt_cuda_like_graphs = {build_graph, launch_graph, destroy_graph};
