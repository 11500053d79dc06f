#include "bench/cublas.h"

#include "bench/time.h"
#include "trial/symbols.h"

// The values of cublas_api.h and library_types.h.
enum { OP_N = 0, OP_T = 1, REAL_32F = 0, REAL_16F = 2, COMPUTE_32F = 68, GEMM_DEFAULT = -1 };

// Without a workspace of its own, a captured product would allocate one inside the graph.
enum { WORKSPACE_BYTES = 64 << 20 };

typedef struct {
  void *handle;
  lg_input activations;
  lg_buffer workspace;
  int (*create)(void **handle);
  int (*destroy)(void *handle);
  int (*set_stream)(void *handle, void *stream);
  int (*set_workspace)(void *handle, void *workspace, size_t bytes);
  int (*gemm)(void *handle, int a_op, int b_op, int m, int n, int k, const void *alpha, const void *a, int a_type,
              int a_stride, const void *b, int b_type, int b_stride, const void *beta, void *c, int c_type,
              int c_stride, int compute_type, int algorithm);
} cublas;

static bool succeeded(int status, const char *call, lg_problem *problem) {
  return !status || lg_problem_set(problem, "%s failed with status %d", call, status);
}

static bool start(cublas *c, lg_device *device, const char *path, lg_problem *problem) {
  void *library = dlopen(path, RTLD_NOW); // never closed: CUDA's libraries leave handlers for the exit
  if (!library)
    return lg_problem_set(problem, "%s", dlerror());
  const lg_symbol symbols[] = {{"cublasCreate_v2", (void *)&c->create},
                               {"cublasDestroy_v2", (void *)&c->destroy},
                               {"cublasSetStream_v2", (void *)&c->set_stream},
                               {"cublasSetWorkspace_v2", (void *)&c->set_workspace},
                               {"cublasGemmEx", (void *)&c->gemm},
                               {0}};
  // Setting the stream resets the workspace, so it comes first.
  return lg_symbols_find(library, path, symbols, problem) &&
         lg_succeeded(lg_buffer_allocate(device, WORKSPACE_BYTES, &c->workspace), problem) &&
         succeeded(c->create(&c->handle), "cublasCreate", problem) &&
         succeeded(c->set_stream(c->handle, lg_device_handles(device)->stream), "cublasSetStream", problem) &&
         succeeded(c->set_workspace(c->handle, c->workspace.handle, WORKSPACE_BYTES), "cublasSetWorkspace", problem);
}

static bool place_halves(lg_rig *rig, const lg_input *floats, lg_input *halves, lg_problem *problem) {
  lg_input_shape(halves, lg_gguf_plain_type(LG_TYPE_F16), floats->tensor.ne);
  lg_input_hold(halves, floats->period);
  memcpy(halves->values, floats->values, (size_t)(floats->period * floats->tensor.ne[0]) * sizeof(float));
  lg_input_encode(halves);
  return lg_input_place(rig, halves, problem);
}

static void *address(const lg_tensor *tensor) {
  return (char *)tensor->buffer.handle + tensor->offset;
}

// cuBLAS is column-major, so it sees the weights as k by rows.
static bool launch(void *context, const lg_trial *trial, lg_problem *problem) {
  const cublas *c = context;
  const lg_tensor *weights = &trial->src[LG_SRC0].tensor, *x = &c->activations.tensor;
  int k = (int)weights->ne[0], rows = (int)weights->ne[1], tokens = (int)x->ne[1];
  const float one = 1, zero = 0;
  return succeeded(c->gemm(c->handle, OP_T, OP_N, rows, tokens, k, &one, address(weights), REAL_16F, k, address(x),
                           REAL_16F, k, &zero, address(&trial->dst.tensor), REAL_32F, rows, COMPUTE_32F, GEMM_DEFAULT),
                   "cublasGemmEx", problem);
}

bool lg_cublas_suits(const lg_bench *bench, const lg_trial *trial) {
  return bench->cuda && !trial->declared &&
         trial->op == lg_family_op(bench->rig->ops, LG_FAMILY_PRODUCT, false, false) &&
         trial->src[LG_SRC0].tensor.type == LG_TYPE_F16;
}

bool lg_cublas_time(lg_bench *bench, lg_trial *trial, const char *library, double *us, lg_problem *problem) {
  lg_rig *rig = bench->rig;
  cublas c = {0};
  lg_figures figures = {0};
  bool ok = start(&c, rig->device, library, problem) &&
            place_halves(rig, &trial->src[LG_SRC1], &c.activations, problem) &&
            lg_bench_time_contender(bench, trial, (lg_contender){launch, &c}, &figures, problem);
  if (c.handle)
    c.destroy(c.handle);
  lg_buffer_free(rig->device, c.workspace);
  lg_input_free(rig, &c.activations);
  *us = figures.us;
  return ok;
}
