#include "device.h"

#include "backend.h"
#include "buffer.h"
#include "ggml/host.h"
#include "log.h"
#include "support.h"

#include <stdio.h>
#include <strings.h>

static const char *get_name(gg_device *device) {
  return lg_gpu_of(device)->name;
}

static const char *get_description(gg_device *device) {
  return lg_gpu_of(device)->description;
}

static void get_memory(gg_device *device, size_t *available, size_t *total) {
  uint64_t bytes = 0;
  lg_ggml_require(lg_device_free_memory(lg_gpu_of(device)->device, &bytes));
  *available = bytes;
  *total = lg_device_describe(lg_gpu_of(device)->device)->memory_bytes;
}

static int get_type(gg_device *device) {
  return lg_gpu_of(device)->type;
}

static void get_props(gg_device *device, gg_device_props *props) {
  const lg_device_info *info = lg_device_describe(lg_gpu_of(device)->device);
  *props = (gg_device_props){
      .name = get_name(device),
      .description = get_description(device),
      .type = get_type(device),
      .device_id = info->pci_id[0] ? info->pci_id : NULL,
      // In memory that the host shares, a mapped model would lie twice.
      .caps = {.async = true, .host_buffer = true, .events = true, .mmap_support = !info->integrated}};
  get_memory(device, &props->memory_free, &props->memory_total);
}

static gg_buffer_type *get_buffer_type(gg_device *device) {
  return &lg_gpu_of(device)->memory;
}

static gg_buffer_type *get_host_buffer_type(gg_device *device) {
  return &lg_gpu_of(device)->pinned_memory;
}

// Not pinned memory: llama.cpp would write the next batch's inputs there while kernels still read them.
static bool supports_buft(gg_device *device, gg_buffer_type *type) {
  return type == get_buffer_type(device);
}

static lg_status start(lg_gpu *gpu, const lg_device_info *info, const lg_library *library) {
  const char *target = NULL;
  lg_status status = lg_library_target(library, info, &target);
  if (status == LG_OK)
    status = lg_device_open(info->kind, info->index, &gpu->device);
  if (status == LG_OK)
    status = lg_context_create(gpu->device, library, &gpu->context);
  if (status == LG_OK)
    status = lg_queue_start(&gpu->queue, gpu->device);
  if (status == LG_OK)
    gpu->vocabulary = (lg_vocabulary){
        .library = library, .target = target, .signatures = lg_planner_signatures(lg_context_planner(gpu->context))};
  return status;
}

bool lg_gpu_open(lg_gpu *gpu, const lg_device_info *info, const lg_library *library, gg_reg *registry, size_t number) {
  static const gg_device_calls calls = {.get_name = get_name,
                                        .get_description = get_description,
                                        .get_memory = get_memory,
                                        .get_type = get_type,
                                        .get_props = get_props,
                                        .init_backend = lg_ggml_start_backend,
                                        .get_buffer_type = get_buffer_type,
                                        .get_host_buffer_type = get_host_buffer_type,
                                        .supports_op = lg_ggml_supports_op,
                                        .supports_buft = supports_buft,
                                        .offload_op = lg_ggml_offload_op,
                                        .event_new = lg_ggml_event_new,
                                        .event_free = lg_ggml_event_free,
                                        .event_synchronize = lg_ggml_event_synchronize};
  *gpu = (lg_gpu){.handle = {calls, registry, gpu},
                  .shelf.lock = PTHREAD_MUTEX_INITIALIZER,
                  .forecast.lock = PTHREAD_MUTEX_INITIALIZER};
  if (start(gpu, info, library) != LG_OK) {
    lg_ggml_warn_once("lanegen: not using %s device %d: %s", lg_device_kind_name(info->kind), info->index,
                      lg_status_message());
    lg_context_destroy(gpu->context);
    lg_device_close(gpu->device);
    return false;
  }
  snprintf(gpu->name, sizeof gpu->name, "LANEGEN%zu", number);
  snprintf(gpu->pinned_name, sizeof gpu->pinned_name, "%s_Host", gpu->name);
  snprintf(gpu->description, sizeof gpu->description, "%s (%s, %s)", info->name, info->architecture,
           lg_device_kind_name(info->kind));
  lg_ggml_describe_memory(gpu);
  return true;
}

void lg_gpu_choose_type(lg_gpu *gpu, bool any_of_ours_is_discrete) {
  const lg_device_info *info = lg_device_describe(gpu->device);
  gpu->type = info->integrated && any_of_ours_is_discrete ? GG_DEVICE_IGPU : GG_DEVICE_GPU;
  for (size_t i = 0; i < ggml.backend_dev_count(); i++) {
    gg_device_props room[4] = {0}; // a fork's may be longer than ours
    const gg_device_props *other = room;
    ggml.backend_dev_get_props(ggml.backend_dev_get(i), room);
    if (other->type != GG_DEVICE_GPU)
      continue;
    bool comparable = other->device_id && info->pci_id[0];
    bool same = comparable && strcasecmp(other->device_id, info->pci_id) == 0;
    if (comparable && !same && !info->integrated)
      continue;
    // It may be the same card, or a faster one.
    gpu->type = GG_DEVICE_IGPU;
    lg_ggml_warn_once("%s: llama.cpp prefers %s unless it is given `--device %s`", gpu->name, other->name, gpu->name);
    return;
  }
}
