#include "bench/cuda.h"

#include "bench/replay.h"
#include "trial/symbols.h"

#include <stdlib.h>

enum { CAPTURE_MODE_RELAXED = 2 };

struct lg_cuda_extras {
  lg_device *device;
  void *stream, *graph;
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
