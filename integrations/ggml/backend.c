#include "backend.h"

#include "buffer.h"
#include "ggml/host.h"
#include "log.h"

#include <stdlib.h>

typedef struct {
  gg_backend handle;
  gg_backend *cpu; // for fallback.c
} session;

static lg_gpu *gpu_of(const gg_backend *backend) {
  return lg_gpu_of(backend->device);
}

static const char *get_name(gg_backend *backend) {
  return gpu_of(backend)->name;
}

// Graphs

static int graph_compute(gg_backend *backend, gg_cgraph *graph) {
  session *own = backend->context;
  return lg_shelf_run(gpu_of(backend), graph, &own->cpu);
}

// The order stays: the runtime moves whatever temporary would stand in a fusion's way.
static void graph_optimize(gg_backend *backend, gg_cgraph *graph) {
  lg_forecast_note(&gpu_of(backend)->forecast, graph);
}

// Transfers

static void set_tensor_async(gg_backend *backend, gg_tensor *tensor, const void *data, size_t offset, size_t size) {
  lg_ggml_upload(gpu_of(backend), tensor, data, offset, size);
}

static void get_tensor_async(gg_backend *backend, const gg_tensor *tensor, void *data, size_t offset, size_t size) {
  lg_ggml_download(gpu_of(backend), tensor, data, offset, size);
}

// Between two GPUs, ggml copies through the host.
static bool cpy_tensor_async(gg_backend *source, gg_backend *backend, const gg_tensor *from, gg_tensor *to) {
  return source->device == backend->device && lg_ggml_copy(gpu_of(backend), from, to);
}

static void synchronize(gg_backend *backend) {
  lg_queue_finish(&gpu_of(backend)->queue);
}

// Events

gg_event *lg_ggml_event_new(gg_device *device) {
  gg_event *event = malloc(sizeof *event);
  lg_event *mark = NULL;
  if (!event || lg_event_create(lg_gpu_of(device)->device, &mark) != LG_OK) {
    free(event);
    return NULL;
  }
  *event = (gg_event){device, mark};
  return event;
}

void lg_ggml_event_free(gg_device *device, gg_event *event) {
  (void)device;
  lg_event_destroy(event->context);
  free(event);
}

void lg_ggml_event_synchronize(gg_device *device, gg_event *event) {
  (void)device;
  lg_ggml_require(lg_event_synchronize(event->context));
}

static void event_record(gg_backend *backend, gg_event *event) {
  lg_queue_enter(&gpu_of(backend)->queue);
  lg_ggml_require(lg_event_record(event->context));
  lg_queue_leave(&gpu_of(backend)->queue);
}

static void event_wait(gg_backend *backend, gg_event *event) {
  if (event->device == backend->device) // one queue is in order anyway
    return;
  lg_queue_enter(&gpu_of(backend)->queue);
  lg_ggml_require(lg_device_wait(gpu_of(backend)->device, event->context));
  lg_queue_leave(&gpu_of(backend)->queue);
}

static void free_backend(gg_backend *backend) {
  session *own = backend->context;
  synchronize(backend);
  if (own->cpu)
    ggml.backend_free(own->cpu);
  free(own);
}

gg_backend *lg_ggml_start_backend(gg_device *device, const char *parameters) {
  (void)parameters;
  static uint8_t guid[16] = {0x4c, 0x9e, 0x27, 0xb1, 0x6a, 0x03, 0x4f, 0xd8,
                             0x95, 0x71, 0xe2, 0x3c, 0x58, 0xad, 0x10, 0xc6};
  static const gg_backend_calls calls = {.get_name = get_name,
                                         .free = free_backend,
                                         .set_tensor_async = set_tensor_async,
                                         .get_tensor_async = get_tensor_async,
                                         .cpy_tensor_async = cpy_tensor_async,
                                         .synchronize = synchronize,
                                         .graph_compute = graph_compute,
                                         .event_record = event_record,
                                         .event_wait = event_wait,
                                         .graph_optimize = graph_optimize};
  session *own = calloc(1, sizeof *own);
  if (!own)
    return NULL;
  own->handle = (gg_backend){&guid, calls, device, own};
  return &own->handle;
}
