#include "stand_in_cuda.h"

#include "cuda_api.h"

#include <string.h>

enum { INVALID_VALUE = 1, CAPTURE_INVALIDATED = 901 };

stand_in_state stand_in;

CUresult load_listed_kernels(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values);

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values) {
  return load_listed_kernels(module, strstr(image, ".entry lg_floor(") ? "lg_floor 1 2;" : image, count, options,
                             values);
}

static void execute(const mock_launch *launch) {
  if (strcmp(launch->kernel, "product") != 0)
    return;
  const float *weights = (const float *)(uintptr_t)launch->addresses[0],
              *x = (const float *)(uintptr_t)launch->addresses[1];
  float *result = (float *)(uintptr_t)launch->addresses[2];
  for (uint32_t row = 0; row < launch->grid[0]; row++) {
    result[row] = 0;
    for (uint32_t i = 0; i < launch->constants[0]; i++)
      result[row] += weights[row * launch->constants[0] + i] * x[i];
  }
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra) {
  (void)extra;
  const mock_kernel *kernel = (const mock_kernel *)function;
  mock_launch launch = {.grid = {config->grid[0]}, .overlap = config->attribute_count == 1};
  memcpy(launch.kernel, kernel->name, sizeof launch.kernel);
  for (unsigned i = 0; i < kernel->buffer_count; i++)
    launch.addresses[i] = *(CUdeviceptr *)*arguments++;
  for (unsigned i = 0; i < kernel->constant_count; i++)
    launch.constants[i] = *(uint32_t *)*arguments++;
  if (!mock.capturing)
    execute(&launch);
  else if (config->stream == stand_in.stream && stand_in.node_count < MOCK_LOG_SIZE && !stand_in.refuses_nodes)
    stand_in.nodes[stand_in.node_count++] = launch;
  else
    return CAPTURE_INVALIDATED;
  return 0;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  mock_current_context = context;
  return 0;
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  (void)stream;
  memcpy((void *)(uintptr_t)to, (const void *)(uintptr_t)from, size);
  return mock_current_context != &mock;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
  if (mock.capturing || mode > 2)
    return INVALID_VALUE;
  mock.capturing = true;
  stand_in.stream = stream;
  stand_in.node_count = 0;
  return 0;
}

CUresult cuStreamEndCapture(CUstream stream, void **recording) {
  mock.capturing = false;
  *recording = mock_hold(1);
  return stream != stand_in.stream;
}

CUresult cuGraphInstantiateWithFlags(void **graph, void *recording, unsigned long long flags) {
  *graph = mock_hold(1);
  return !recording || flags;
}

CUresult cuGraphLaunch(void *graph, CUstream stream) {
  for (size_t i = 0; i < stand_in.node_count; i++)
    execute(&stand_in.nodes[i]);
  return !graph || stream != stand_in.stream;
}

CUresult cuGraphDestroy(void *recording) {
  mock_release(recording);
  return 0;
}

CUresult cuGraphExecDestroy(void *graph) {
  return cuGraphDestroy(graph);
}
