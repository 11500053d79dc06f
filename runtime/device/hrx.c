// AMD GPUs, through libhrx: kernels, events and graphs.
#include "hrx.h"

#include <stdlib.h>
#include <string.h>

#define CALL LG_RT_HRX_CALL
#define api lg_rt_hrx_of

lg_status lg_rt_hrx_check(lg_device *device, const char *call, lg_hrx_status failure) {
  if (!failure)
    return LG_OK;
  lg_rt_hrx_device *hrx = api(device);
  const char *name = strstr(call, "hrx_");
  int code = hrx->hrx_status_code(failure);
  lg_status status = code == LG_HRX_OUT_OF_MEMORY ? LG_OUT_OF_MEMORY : LG_DEVICE_ERROR;
  char *text = NULL;
  size_t length = 0;
  lg_hrx_status unprintable = hrx->hrx_status_to_string(failure, &text, &length);
  if (unprintable) {
    hrx->hrx_status_ignore(unprintable);
    lg_rt_fail(status, "%s: HRX status %d", name, code);
  } else {
    lg_rt_fail(status, "%s: %s", name, text ? text : "");
    hrx->hrx_status_free_message(text);
  }
  hrx->hrx_status_ignore(failure);
  return status;
}

static lg_status hrx_synchronize(lg_device *device) {
  return CALL(hrx_stream_synchronize, device->native.stream);
}

// Kernels

static lg_status hrx_load(lg_device *device, char *code, size_t size, void **module) {
  return CALL(hrx_executable_load_data, device->native.device, code, size, "amdgpu", device->info.architecture, module);
}

static void hrx_unload(lg_device *device, void *module) {
  api(device)->hrx_executable_release(module);
}

static lg_status hrx_find(lg_device *device, void *module, const lg_kernel *kernel, void **handle) {
  uint32_t ordinal = 0;
  lg_hrx_export_info info = {0};
  LG_RT_TRY(CALL(hrx_executable_lookup_export_by_name, module, kernel->name, &ordinal));
  LG_RT_TRY(CALL(hrx_executable_export_info, module, ordinal, &info));
  uint32_t constant_bytes = kernel->constant_count * (uint32_t)sizeof(uint32_t);
  if (info.binding_count != kernel->binding_count || info.constant_byte_length != constant_bytes ||
      info.parameter_count != kernel->binding_count + kernel->constant_count)
    return lg_rt_fail(LG_BAD_LIBRARY,
                      "it takes %u buffers and %u bytes of constants in %u arguments; its plan has %u, %u and %u",
                      info.binding_count, info.constant_byte_length, info.parameter_count, kernel->binding_count,
                      constant_bytes, kernel->binding_count + kernel->constant_count);
  *handle = (void *)(uintptr_t)ordinal;
  return LG_OK;
}

// The result points into the launch and into `buffers`.
static lg_hrx_kernel_node restate(const lg_rt_launch *launch, lg_hrx_buffer_ref buffers[LG_MAX_BINDINGS]) {
  const lg_kernel *kernel = launch->kernel;
  const uint32_t *grid = launch->grid;
  for (uint32_t i = 0; i < kernel->binding_count; i++)
    buffers[i] =
        (lg_hrx_buffer_ref){launch->bindings[i].handle, launch->bindings[i].offset, launch->bindings[i].length};
  return (lg_hrx_kernel_node){
      .executable = launch->function.module,
      .ordinal = (uint32_t)(uintptr_t)launch->function.handle,
      .config = {{grid[0], grid[1], grid[2]}, {kernel->workgroup_size, 1, 1}, kernel->wave_size},
      .constants = launch->constants,
      .constants_size = kernel->constant_count * sizeof(uint32_t),
      .bindings = buffers,
      .binding_count = kernel->binding_count,
  };
}

static lg_status hrx_dispatch(lg_device *device, void *stream, const lg_rt_launch *launch) {
  lg_hrx_buffer_ref buffers[LG_MAX_BINDINGS];
  lg_hrx_kernel_node call = restate(launch, buffers);
  return CALL(hrx_stream_dispatch, stream, call.executable, call.ordinal, &call.config, call.constants,
              call.constants_size, call.bindings, call.binding_count, 0);
}

// Events. Older versions stamp them with the host's time as they are queued, so we time nothing by them. Two GPUs may
// be in different groups, so the host waits for another device's event.

static lg_status create_event(lg_device *device, bool timed, void **event) {
  (void)timed;
  return CALL(hrx_event_create, device->native.device, LG_HRX_EVENT_DISABLE_TIMING, event);
}

static void destroy_event(lg_device *device, void *event) {
  api(device)->hrx_event_release(event);
}

static lg_status record_event(lg_device *device, void *event) {
  return CALL(hrx_event_record, event, device->native.stream);
}

static lg_status synchronize_event(lg_device *device, void *event) {
  return CALL(hrx_event_synchronize, event);
}

static const lg_rt_event_calls events = {
    .create = create_event, .destroy = destroy_event, .record = record_event, .synchronize = synchronize_event};

// Graphs

typedef struct {
  void *nodes, *executable; // older versions need the first for as long as the second
} hrx_graph;

static void destroy_graph(lg_device *device, void *handle) {
  hrx_graph *graph = handle;
  if (graph->executable)
    api(device)->hrx_graph_exec_release(graph->executable);
  if (graph->nodes)
    api(device)->hrx_graph_release(graph->nodes);
  free(graph);
}

static lg_status chain_launches(lg_device *device, const lg_rt_launch *launches, size_t count, hrx_graph *graph) {
  LG_RT_TRY(CALL(hrx_graph_create, device->native.device, 0, &graph->nodes));
  void *last = NULL;
  for (size_t i = 0; i < count; i++) {
    lg_hrx_buffer_ref buffers[LG_MAX_BINDINGS];
    lg_hrx_kernel_node node = restate(&launches[i], buffers);
    void *before = last;
    LG_RT_TRY(CALL(hrx_graph_add_kernel_node, graph->nodes, &before, i > 0, &node, &last));
  }
  if (api(device)->queue)
    return CALL(with_queues.hrx_graph_instantiate, graph->nodes, api(device)->queue, 0, &graph->executable);
  return CALL(without_queues.hrx_graph_instantiate, graph->nodes, 0, &graph->executable);
}

static lg_status build_graph(lg_device *device, const lg_rt_launch *launches, size_t count, void **built) {
  hrx_graph *graph = calloc(1, sizeof *graph);
  if (!graph)
    return lg_rt_out_of_memory();
  lg_status status = chain_launches(device, launches, count, graph);
  if (status == LG_OK)
    *built = graph;
  else
    destroy_graph(device, graph);
  return status;
}

static lg_status launch_graph(lg_device *device, void *graph) {
  return CALL(hrx_graph_exec_launch, ((hrx_graph *)graph)->executable, device->native.stream);
}

static const lg_rt_graph_calls graphs = {build_graph, launch_graph, destroy_graph};

const lg_rt_driver lg_rt_hrx = {
    .name = "HRX",
    .libraries = {"libhrx.so.0"},
    .variable = "LANEGEN_HRX_LIBRARY",
    .how_to_get = "install libhrx from ROCm/hrx-system",
    .extensions = {".hsaco"},
    .device_size = sizeof(lg_rt_hrx_device),
    .start = lg_rt_hrx_start,
    .describe = lg_rt_hrx_describe,
    .open = lg_rt_hrx_open,
    .adopt = lg_rt_hrx_adopt,
    .close = lg_rt_hrx_close,
    .load = hrx_load,
    .unload = hrx_unload,
    .find = hrx_find,
    .dispatch = hrx_dispatch,
    .synchronize = hrx_synchronize,
    .memory = &lg_rt_hrx_memory,
    .events = &events,
    .graphs = &graphs,
};
