#include "cuda_api.h"
#include "mock.h"

#include <stdio.h>
#include <string.h>

#define DECLARE(name, parameters) CUresult name parameters;
#define DECLARE_SHARED(name, hip_name, parameters) DECLARE(name, parameters)
LG_CU_CALLS(DECLARE)
LG_CU_LIKE_CALLS(DECLARE_SHARED)

enum { INVALID_VALUE = 1, NO_DEVICE = 100, INVALID_CONTEXT = 201, NO_BINARY = 209, NOT_FOUND = 500, CAPTURING = 900 };

static _Thread_local void *context_below;
static _Thread_local CUstreamCaptureMode capture_mode;

#define MAY_FAIL                                                                                                       \
  if (mock_fails(__func__))                                                                                            \
  return 999
#define IN_CONTEXT                                                                                                     \
  MAY_FAIL;                                                                                                            \
  if (mock_current_context != &mock)                                                                                   \
  return INVALID_CONTEXT
#define MAY_ALLOCATE                                                                                                   \
  IN_CONTEXT;                                                                                                          \
  if (mock.capturing && capture_mode != 2)                                                                             \
  return CAPTURING

// What releases something does so even when it reports a failure.
static CUresult released(void *held, const char *call) {
  mock_release(held);
  return mock_fails(call) ? 999 : 0;
}

CUresult cuStreamDestroy_v2(CUstream stream) {
  return released(stream, __func__);
}
CUresult cuMemFree_v2(CUdeviceptr address) {
  return released((void *)(uintptr_t)address, __func__);
}
CUresult cuModuleUnload(CUmodule module) {
  return released(module, __func__);
}
CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  return released(NULL, __func__) + (device != 7);
}

CUresult cuInit(unsigned flags) {
  MAY_FAIL;
  return flags ? INVALID_VALUE : mock.device_count <= 0 ? NO_DEVICE : 0;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
  MAY_FAIL;
  *text = error == NO_DEVICE ? "no CUDA-capable device is detected" : error == 999 ? "planted" : "refused";
  return 0;
}

CUresult cuDriverGetVersion(int *version) {
  MAY_FAIL;
  *version = mock.cuda_version;
  return 0;
}

CUresult cuDeviceGetPCIBusId(char *id, int size, CUdevice device) {
  MAY_FAIL;
  snprintf(id, (size_t)size, "0000:C1:00.0");
  return device != 7;
}

CUresult cuMemGetInfo_v2(size_t *unused, size_t *total) {
  IN_CONTEXT;
  *unused = (size_t)90 << 30;
  *total = (size_t)96 << 30;
  return 0;
}

CUresult cuMemHostAlloc(void **data, size_t size, unsigned flags) {
  MAY_ALLOCATE;
  *data = mock_hold(size);
  return flags != 1;
}

CUresult cuMemFreeHost(void *data) {
  return released(data, __func__);
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  IN_CONTEXT;
  *event = mock_hold(sizeof(size_t));
  return flags & ~2U;
}

// The clock is the number of launches so far, in milliseconds.
CUresult cuEventRecord(CUevent event, CUstream stream) {
  (void)stream;
  IN_CONTEXT;
  *(size_t *)event = mock.launch_count;
  return 0;
}

CUresult cuLaunchHostFunc(CUstream stream, void (*function)(void *), void *argument) {
  (void)stream;
  IN_CONTEXT;
  function(argument);
  return 0;
}

CUresult cuEventElapsedTime(float *ms, CUevent first, CUevent second) {
  IN_CONTEXT;
  *ms = (float)(*(size_t *)second - *(size_t *)first);
  return 0;
}

CUresult cuEventSynchronize(CUevent event) {
  IN_CONTEXT;
  return !event;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  (void)stream;
  IN_CONTEXT;
  return !event || flags;
}

CUresult cuEventDestroy_v2(CUevent event) {
  return released(event, __func__);
}

CUresult cuDeviceGetCount(int *count) {
  MAY_FAIL;
  *count = mock.device_count;
  return 0;
}

CUresult cuDeviceGet(CUdevice *device, int index) {
  MAY_FAIL;
  *device = 7 + index;
  return 0;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  MAY_FAIL;
  snprintf(name, (size_t)size, "mock GeForce");
  return device != 7;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  MAY_FAIL;
  const int values[98] = {
      [16] = 132, [75] = mock.capability / 10, [76] = mock.capability % 10, [97] = mock.shared_limit};
  *value = values[attribute];
  return device != 7;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
  MAY_FAIL;
  *bytes = (size_t)96 << 30;
  return device != 7;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  MAY_FAIL;
  mock.held++;
  *context = (CUcontext)&mock;
  return device != 7;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  MAY_FAIL;
  *context = mock_current_context;
  return 0;
}

CUresult cuCtxGetDevice(CUdevice *device) {
  IN_CONTEXT;
  *device = 7;
  return 0;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  MAY_FAIL;
  context_below = mock_current_context;
  mock_current_context = context;
  mock_pushed++;
  return 0;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
  *context = mock_current_context;
  mock_current_context = context_below;
  mock_pushed--;
  MAY_FAIL;
  return 0;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  IN_CONTEXT;
  *stream = mock_hold(1);
  return flags != 1;
}

CUresult cuStreamSynchronize(CUstream stream) {
  (void)stream;
  IN_CONTEXT;
  mock.queued = false;
  return mock.capturing ? CAPTURING : 0;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  if (*mode == 2) {
    MAY_FAIL;
  }
  CUstreamCaptureMode before = capture_mode;
  capture_mode = *mode;
  *mode = before;
  return 0;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size) {
  MAY_ALLOCATE;
  if (size > 1 << 30)
    return 2;
  *address = (uintptr_t)mock_hold(size);
  return 0;
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr address, const void *data, size_t size, CUstream stream) {
  (void)stream;
  IN_CONTEXT;
  memcpy((void *)(uintptr_t)address, data, size);
  mock.queued = true;
  return 0;
}

CUresult cuMemcpyDtoHAsync_v2(void *data, CUdeviceptr address, size_t size, CUstream stream) {
  return cuMemcpyHtoDAsync_v2((uintptr_t)data, (void *)(uintptr_t)address, size, stream);
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t size, CUstream stream) {
  (void)stream;
  IN_CONTEXT;
  memset((void *)(uintptr_t)address, value, size);
  mock.queued = true;
  return 0;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values) {
  MAY_ALLOCATE;
  if ((*module = (CUmodule)mock_load(image, strlen(image))))
    return 0;
  if (count == 2 && options[0] == 5 && options[1] == 6)
    snprintf(values[0], (size_t)values[1], "ptxas fatal: line 1");
  return NO_BINARY;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  MAY_ALLOCATE; // the driver loads lazily
  int found = mock_find((mock_module *)module, name);
  if (found < 0)
    return NOT_FOUND;
  *function = (CUfunction) & ((mock_module *)module)->kernels[found];
  return 0;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
  IN_CONTEXT;
  *value = ((mock_kernel *)function)->shared_limit;
  return attribute != 8;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  IN_CONTEXT;
  ((mock_kernel *)function)->shared_limit = value;
  return attribute != 8 || value > mock.shared_limit;
}

#ifndef MOCK_OLD
CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return cuMemcpyHtoDAsync_v2(to, (void *)(uintptr_t)from, size, stream);
}

// A graph is the launches that were logged during its capture. They leave the log until it is launched.
typedef struct {
  size_t count;
  mock_launch launches[];
} mock_graph;

static size_t capture_start;

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
  IN_CONTEXT;
  capture_start = mock.launch_count;
  return !stream || mode != 2;
}

static mock_graph *graph_of(const mock_launch *launches, size_t count) {
  mock_graph *graph = mock_hold(sizeof *graph + count * sizeof *launches);
  graph->count = count;
  memcpy(graph->launches, launches, count * sizeof *launches);
  return graph;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  size_t count = mock.launch_count - capture_start;
  mock.launch_count = capture_start;
  IN_CONTEXT;
  *graph = (CUgraph)graph_of(&mock.launches[capture_start % MOCK_LOG_SIZE], count);
  return !stream;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
  IN_CONTEXT;
  *executable = (CUgraphExec)graph_of(((mock_graph *)graph)->launches, ((mock_graph *)graph)->count);
  mock.graphs_built++;
  return flags != 0;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  IN_CONTEXT;
  const mock_graph *graph = (mock_graph *)executable;
  for (size_t i = 0; i < graph->count; i++) {
    mock_launch *launch = &mock.launches[mock.launch_count++ % MOCK_LOG_SIZE];
    *launch = graph->launches[i];
    launch->stream = stream;
  }
  mock.graphs_launched++;
  return 0;
}

CUresult cuGraphDestroy(CUgraph graph) {
  return released(graph, __func__);
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return released(executable, __func__);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra) {
  IN_CONTEXT;
  const mock_kernel *kernel = (mock_kernel *)function;
  if (extra || (int)config->shared_bytes > kernel->shared_limit || config->block[1] != 1 || config->block[2] != 1)
    return INVALID_VALUE;
  mock_launch *launch = mock_record(kernel, config->grid, config->block[0], config->stream);
  launch->shared_bytes = config->shared_bytes;
  launch->overlap = config->attribute_count == 1 && config->attributes->id == 6 && config->attributes->value[0] == 1;
  for (unsigned i = 0; i < kernel->buffer_count; i++)
    launch->addresses[i] = *(CUdeviceptr *)*arguments++;
  for (unsigned i = 0; i < kernel->constant_count; i++)
    launch->constants[i] = *(uint32_t *)*arguments++;
  return 0;
}
#endif
