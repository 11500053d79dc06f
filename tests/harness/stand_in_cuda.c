#include "stand_in_cuda.h"

#include "cuda_api.h"

#include <math.h>
#include <string.h>

enum { INVALID_VALUE = 1, CAPTURE_INVALIDATED = 901 };

stand_in_state stand_in;

CUresult load_listed_kernels(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values);

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values) {
  return load_listed_kernels(module, strstr(image, ".entry lg_floor(") ? "lg_floor 1 2;" : image, count, options,
                             values);
}

static float from_half(uint16_t bits) {
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  return (bits >> 15 ? -1.0F : 1.0F) *
         (exponent ? ldexpf((float)(1024 + fraction), exponent - 25) : ldexpf((float)fraction, -24));
}

// C = transpose(A) * B, all column-major. The grid holds m, n and k, and the constants the leading dimensions.
static void execute_gemm(const mock_launch *launch) {
  const uint16_t *a = (const uint16_t *)(uintptr_t)launch->addresses[0],
                 *b = (const uint16_t *)(uintptr_t)launch->addresses[1];
  float *c = (float *)(uintptr_t)launch->addresses[2];
  for (uint32_t m = 0; m < launch->grid[0]; m++)
    for (uint32_t n = 0; n < launch->grid[1]; n++) {
      float sum = 0;
      for (uint32_t k = 0; k < launch->grid[2]; k++)
        sum += from_half(a[m * launch->constants[0] + k]) * from_half(b[n * launch->constants[1] + k]);
      c[n * launch->constants[2] + m] = sum;
    }
}

static void execute(const mock_launch *launch) {
  if (strcmp(launch->kernel, "gemm") == 0)
    execute_gemm(launch);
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

static CUresult submit(const mock_launch *launch, void *stream) {
  if (!mock.capturing)
    execute(launch);
  else if (stream == stand_in.stream && stand_in.node_count < MOCK_LOG_SIZE && !stand_in.refuses_nodes)
    stand_in.nodes[stand_in.node_count++] = *launch;
  else
    return CAPTURE_INVALIDATED;
  return 0;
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
  return submit(&launch, config->stream);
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

typedef struct {
  void *stream, *workspace;
} cublas_handle;

int cublasCreate_v2(cublas_handle **handle) {
  *handle = mock_hold(sizeof **handle);
  return mock_current_context != &mock;
}

int cublasDestroy_v2(cublas_handle *handle) {
  mock_release(handle);
  return 0;
}

int cublasSetStream_v2(cublas_handle *handle, void *stream) {
  *handle = (cublas_handle){stream, NULL};
  return 0;
}

int cublasSetWorkspace_v2(cublas_handle *handle, void *workspace, size_t bytes) {
  handle->workspace = workspace;
  return !bytes;
}

int cublasGemmEx(cublas_handle *handle, int a_op, int b_op, int m, int n, int k, const float *alpha, const void *a,
                 int a_type, int lda, const void *b, int b_type, int ldb, const float *beta, void *c, int c_type,
                 int ldc, int compute_type, int algorithm) {
  const int modes[] = {a_op, b_op, a_type, b_type, c_type, compute_type, algorithm}, known[] = {1, 0, 2, 2, 0, 68, -1};
  if (memcmp(modes, known, sizeof known) != 0 || *alpha != 1 || *beta != 0 || !handle->workspace)
    return INVALID_VALUE;
  const mock_launch launch = {.kernel = "gemm",
                              .grid = {m, n, k},
                              .addresses = {(uintptr_t)a, (uintptr_t)b, (uintptr_t)c},
                              .constants = {lda, ldb, ldc}};
  return stand_in.cublas_status ? stand_in.cublas_status : (int)submit(&launch, handle->stream);
}
