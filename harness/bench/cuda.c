#include "bench/cuda.h"

#include "bench/replay.h"
#include "bench/symbols.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CAPTURE_MODE_RELAXED = 2, FLOOR_THREADS = 512, FLOOR_LOADS = 4, FLOOR_LEAST_OPS = 32, VECTOR_BYTES = 16 };

struct lg_cuda_extras {
  lg_device *device;
  void *stream, *graph;
  lg_raw_kernel *floor;
  int (*set_context)(void *context);
  int (*error_text)(int error, const char **text);
  int (*copy)(unsigned long long to, unsigned long long from, size_t size, void *stream);
  int (*begin_capture)(void *stream, int mode);
  int (*end_capture)(void *stream, void **recording);
  int (*instantiate)(void **graph, void *recording, unsigned long long flags);
  int (*launch_graph)(void *graph, void *stream);
  int (*destroy_recording)(void *recording);
  int (*destroy_graph)(void *graph);
};

static bool succeeded(const lg_cuda_extras *cuda, int error, const char *call, lg_problem *problem) {
  const char *text = NULL;
  if (error)
    cuda->error_text(error, &text);
  return !error || lg_problem_set(problem, "%s failed with error %d: %s", call, error, text ? text : "unknown");
}

lg_cuda_extras *lg_cuda_extras_open(lg_device *device, lg_problem *problem) {
  const lg_device_native *native = lg_device_handles(device);
  lg_cuda_extras *cuda = lg_must_allocate(1, sizeof *cuda);
  *cuda = (lg_cuda_extras){.device = device, .stream = native->stream};
  const lg_symbol symbols[] = {
      {"cuCtxSetCurrent", (void *)&cuda->set_context},      {"cuGetErrorString", (void *)&cuda->error_text},
      {"cuMemcpyDtoDAsync_v2", (void *)&cuda->copy},        {"cuStreamBeginCapture_v2", (void *)&cuda->begin_capture},
      {"cuStreamEndCapture", (void *)&cuda->end_capture},   {"cuGraphInstantiateWithFlags", (void *)&cuda->instantiate},
      {"cuGraphLaunch", (void *)&cuda->launch_graph},       {"cuGraphDestroy", (void *)&cuda->destroy_recording},
      {"cuGraphExecDestroy", (void *)&cuda->destroy_graph}, {0}};
  if (lg_symbols_find(native->driver, "the CUDA driver", symbols, problem) &&
      succeeded(cuda, cuda->set_context(native->device), "cuCtxSetCurrent", problem))
    return cuda;
  free(cuda);
  return NULL;
}

void lg_cuda_extras_close(lg_cuda_extras *cuda) {
  if (cuda && cuda->floor)
    lg_raw_kernel_destroy(cuda->floor);
  free(cuda);
}

bool lg_cuda_copy(lg_cuda_extras *cuda, lg_buffer buffer, uint64_t to, uint64_t from, uint64_t size,
                  lg_problem *problem) {
  uintptr_t start = (uintptr_t)buffer.handle;
  return succeeded(cuda, cuda->copy(start + to, start + from, size, cuda->stream), "cuMemcpyDtoDAsync", problem);
}

static bool queue_graph(void *context, lg_problem *problem) {
  const lg_cuda_extras *cuda = context;
  return succeeded(cuda, cuda->launch_graph(cuda->graph, cuda->stream), "cuGraphLaunch", problem);
}

static bool wait_for_graph(void *context, lg_problem *problem) {
  return lg_succeeded(lg_device_synchronize(((lg_cuda_extras *)context)->device), problem);
}

bool lg_cuda_time(lg_cuda_extras *cuda, lg_launcher *launch, void *context, int64_t ops, double sustain_ms, double *us,
                  lg_problem *problem) {
  if (!succeeded(cuda, cuda->begin_capture(cuda->stream, CAPTURE_MODE_RELAXED), "cuStreamBeginCapture", problem))
    return false;
  bool ok = true;
  for (int64_t i = 0; ok && i < ops; i++)
    ok = launch(context, i, problem);
  void *recording = NULL;
  int ended = cuda->end_capture(cuda->stream, &recording); // also after a failure, to free the stream
  cuda->graph = NULL;
  ok = ok && succeeded(cuda, ended, "cuStreamEndCapture", problem) &&
       succeeded(cuda, cuda->instantiate(&cuda->graph, recording, 0), "cuGraphInstantiate", problem) &&
       lg_replay_time(&(lg_replay){cuda, queue_graph, wait_for_graph, ops}, sustain_ms, us, problem);
  if (cuda->graph)
    cuda->destroy_graph(cuda->graph);
  if (recording)
    cuda->destroy_recording(recording);
  return ok;
}

// clang-format off
#define FLOOR_LOAD(i, registers) \
  "  mad.lo.u32 index" #i ", step, " #i ", at;\n  setp.lt.u32 p" #i ", index" #i ", count;\n" \
  "  mad.wide.u32 address" #i ", index" #i ", 16, start;\n" \
  "  @p" #i " ld.global.cs.v4.u32 {" registers "}, [address" #i "];\n"
#define FOLD(pair) "  lop3.b32 sum, sum, " pair ", 0x96;\n"

// Each thread has four 16-byte loads in flight. The store keeps them alive: it needs `never` to be 0, and that is 1.
static const char floor_source[] =
  ".version 7.8\n.target %s\n.address_size 64\n"
  ".visible .entry lg_floor(.param .u64 data, .param .u32 vectors, .param .u32 never) {\n"
  "  .reg .pred p<5>;\n  .reg .b32 at, step, count, sum, index<4>, v<16>;\n  .reg .b64 start, address<4>;\n"
  "  %s\n"
  "  ld.param.u64 start, [data];\n  cvta.to.global.u64 start, start;\n  ld.param.u32 count, [vectors];\n"
  "  mov.u32 v0, %%ctaid.x;\n  mov.u32 v1, %%ntid.x;\n  mov.u32 v2, %%tid.x;\n  mov.u32 v3, %%nctaid.x;\n"
  "  mad.lo.u32 at, v0, v1, v2;\n  mul.lo.u32 step, v1, v3;\n  mov.u32 sum, 0;\n"
  "next:\n"
  FLOOR_LOAD(0, "v0, v1, v2, v3") FLOOR_LOAD(1, "v4, v5, v6, v7")
  FLOOR_LOAD(2, "v8, v9, v10, v11") FLOOR_LOAD(3, "v12, v13, v14, v15")
  FOLD("v0, v1") FOLD("v2, v3") FOLD("v4, v5") FOLD("v6, v7")
  FOLD("v8, v9") FOLD("v10, v11") FOLD("v12, v13") FOLD("v14, v15")
  "  mad.lo.u32 at, step, 4, at;\n  setp.lt.u32 p4, at, count;\n  @p4 bra next;\n"
  "  ld.param.u32 v0, [never];\n  or.b32 sum, sum, v0;\n  setp.eq.u32 p4, sum, 0;\n"
  "  @p4 st.global.u32 [start], sum;\n  ret;\n}\n";
// clang-format on

// Where the GPU has dependent launch, the floor uses it as llama.cpp does: no load starts before the wait.
static bool load_floor(lg_cuda_extras *cuda, lg_problem *problem) {
  bool overlaps = strtol(lg_device_describe(cuda->device)->architecture + strlen("sm_"), NULL, 10) >= 90;
  char code[sizeof floor_source + 128];
  snprintf(code, sizeof code, floor_source, overlaps ? "sm_90" : "sm_80",
           overlaps ? "griddepcontrol.wait;\n  griddepcontrol.launch_dependents;" : "");
  const lg_kernel kernel = {.object = "the streaming floor",
                            .name = "lg_floor",
                            .workgroup_size = FLOOR_THREADS,
                            .wave_size = 32,
                            .binding_count = 1,
                            .constant_count = 2,
                            .overlap = overlaps};
  return lg_succeeded(lg_raw_kernel_load(cuda->device, code, strlen(code), &kernel, &cuda->floor), problem);
}

typedef struct {
  lg_raw_kernel *kernel;
  lg_buffer buffer;
  uint64_t stride, bytes;
  int64_t copies;
  uint32_t workgroups;
} floor_launches;

static bool launch_floor(void *context, int64_t index, lg_problem *problem) {
  const floor_launches *all = context;
  const lg_range range = {all->buffer.handle, (uint64_t)(index % all->copies) * all->stride, all->bytes};
  const uint32_t grid[] = {all->workgroups, 1, 1}, constants[] = {(uint32_t)(all->bytes / VECTOR_BYTES), 1};
  return lg_succeeded(lg_raw_kernel_launch(all->kernel, grid, &range, constants), problem);
}

bool lg_cuda_floor(lg_cuda_extras *cuda, lg_buffer buffer, uint64_t stride, int64_t copies, uint64_t bytes, double *us,
                   lg_problem *problem) {
  if (!cuda->floor && !load_floor(cuda, problem))
    return false;
  uint32_t units = lg_device_handles(cuda->device)->compute_units;
  const uint32_t grids[] = {2 * units, 4 * units, (uint32_t)(bytes / VECTOR_BYTES / FLOOR_THREADS / FLOOR_LOADS + 1)};
  double best = INFINITY;
  for (int i = 0; i < 3; i++) {
    floor_launches launches = {cuda->floor, buffer, stride, bytes, copies, grids[i]};
    double time;
    if (!lg_cuda_time(cuda, launch_floor, &launches, (FLOOR_LEAST_OPS + copies - 1) / copies * copies, 0, &time,
                      problem))
      return false;
    best = fmin(best, time);
  }
  *us = best;
  return true;
}
