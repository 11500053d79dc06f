#include "hrx_api.h"
#include "mock.h"

#include <stdio.h>
#include <string.h>

#define DECLARE(result, name, parameters) result name parameters;
LG_HRX_CALLS(DECLARE)
LG_HRX_CALLS_WITHOUT_QUEUES(DECLARE)
LG_HRX_GLOBAL_START(DECLARE)

struct lg_hrx_failure {
  int code;
  const char *text;
};

static lg_hrx_status failure(int code, const char *text) {
  lg_hrx_status status = mock_hold(sizeof *status);
  *status = (struct lg_hrx_failure){code, text};
  return status;
}

#define MAY_FAIL                                                                                                       \
  if (mock_fails(__func__))                                                                                            \
  return failure(13, "planted")
#define REQUIRE(condition)                                                                                             \
  if (!(condition))                                                                                                    \
  return failure(3, #condition)

#ifndef MOCK_OLD
void hrx_runtime_set_device_event_sink(void) {}
#endif

int hrx_status_code(lg_hrx_status status) {
  return status->code;
}
void hrx_status_ignore(lg_hrx_status status) {
  mock_release(status);
}
void hrx_status_free_message(char *message) {
  mock_release(message);
}
void hrx_stream_release(void *stream) {
  mock_release(stream);
}
void hrx_buffer_release(void *buffer) {
  mock_release(buffer);
}
void hrx_executable_release(void *executable) {
  mock_release(executable);
}

lg_hrx_status hrx_status_to_string(lg_hrx_status status, char **message, size_t *length) {
  MAY_FAIL;
  *length = strlen(status->text);
  *message = memcpy(mock_hold(*length + 1), status->text, *length + 1);
  return NULL;
}

lg_hrx_status hrx_gpu_initialize(uint32_t flags) {
  MAY_FAIL;
  REQUIRE(flags == 0);
  if (mock.device_count < 0)
    return failure(14, "no KFD driver");
  if (mock.initialized)
    return failure(6, "initialized already");
  mock.initialized = true;
  return NULL;
}

lg_hrx_status hrx_gpu_device_count(int *count) {
  MAY_FAIL;
  *count = mock.device_count;
  return NULL;
}

lg_hrx_status hrx_gpu_device_get(int index, void **device) {
  MAY_FAIL;
  REQUIRE(mock.initialized && index < mock.device_count);
  *device = &mock;
  return NULL;
}

lg_hrx_status hrx_device_get_property(void *device, int property, void *value, size_t size) {
  MAY_FAIL;
  REQUIRE(device == &mock && property <= 3);
  if (property == 3)
    *(uint32_t *)value = 40;
  else if (property == 2)
    *(uint64_t *)value = UINT64_C(96) << 30;
  else
    snprintf(value, size, "%s", property ? mock.architecture : "mock Radeon");
  return NULL;
}

lg_hrx_status hrx_stream_create(void *device, uint32_t flags, void **stream) {
  MAY_FAIL;
  REQUIRE(device == &mock && flags == 0);
  *stream = mock_hold(1);
  return NULL;
}

lg_hrx_status hrx_stream_synchronize(void *stream) {
  MAY_FAIL;
  REQUIRE(stream);
  mock.queued = false;
  return NULL;
}

lg_hrx_status hrx_buffer_allocate(void *stream, size_t size, uint32_t type, uint32_t usage, void **buffer) {
  MAY_FAIL;
  REQUIRE(stream && size && type == 0x30 && usage == 0xC03);
  if (size > 1 << 30)
    return failure(8, "no room");
  *buffer = mock_hold(size);
  return NULL;
}

lg_hrx_status hrx_synchronous_h2d(void *device, const void *data, void *buffer, size_t offset, size_t size) {
  MAY_FAIL;
  REQUIRE(device == &mock && !mock.queued);
  memcpy((char *)buffer + offset, data, size);
  return NULL;
}

lg_hrx_status hrx_synchronous_d2h(void *device, void *buffer, size_t offset, void *data, size_t size) {
  MAY_FAIL;
  REQUIRE(device == &mock && !mock.queued);
  memcpy(data, (char *)buffer + offset, size);
  return NULL;
}

lg_hrx_status hrx_stream_fill_buffer(void *stream, void *buffer, size_t offset, size_t size, const void *pattern,
                                     size_t pattern_size) {
  MAY_FAIL;
  REQUIRE(stream && pattern_size == 1);
  memset((char *)buffer + offset, *(const char *)pattern, size);
  mock.queued = true;
  return NULL;
}

lg_hrx_status hrx_stream_copy_buffer(void *stream, void *from, size_t from_offset, void *to, size_t to_offset,
                                     size_t size) {
  MAY_FAIL;
  REQUIRE(stream);
  memcpy((char *)to + to_offset, (char *)from + from_offset, size);
  mock.queued = true;
  return NULL;
}

lg_hrx_status hrx_device_memory_info(void *device, size_t *unused, size_t *total) {
  MAY_FAIL;
  REQUIRE(device == &mock);
  *unused = (size_t)90 << 30;
  *total = (size_t)96 << 30;
  return NULL;
}

lg_hrx_status hrx_event_create(void *device, int flags, void **event) {
  MAY_FAIL;
  REQUIRE(device == &mock && flags == 2);
  *event = mock_hold(1);
  return NULL;
}

lg_hrx_status hrx_event_record(void *event, void *stream) {
  MAY_FAIL;
  REQUIRE(event && stream);
  return NULL;
}

lg_hrx_status hrx_event_synchronize(void *event) {
  MAY_FAIL;
  REQUIRE(event);
  return NULL;
}

void hrx_event_release(void *event) {
  mock_release(event);
}

// These graphs hold nothing. The simulator's are the ones that run.
// A graph is its launches, which leave the log until it is launched.
typedef struct {
  size_t count;
  mock_launch launches[8];
} mock_graph;

lg_hrx_status hrx_graph_create(void *device, uint32_t flags, void **graph) {
  MAY_FAIL;
  REQUIRE(device && flags == 0);
  *graph = mock_hold(sizeof(mock_graph));
  return NULL;
}

lg_hrx_status hrx_graph_add_kernel_node(void *graph, void *const *after, size_t after_count,
                                        const lg_hrx_kernel_node *kernel, void **node) {
  mock_graph *own = graph;
  REQUIRE(own->count < 8 && after_count == (own->count > 0) && (!after_count || *after == graph));
  lg_hrx_status status =
      hrx_stream_dispatch(NULL, kernel->executable, kernel->ordinal, &kernel->config, kernel->constants,
                          kernel->constants_size, kernel->bindings, kernel->binding_count, 0);
  if (!status)
    own->launches[own->count++] = mock.launches[--mock.launch_count % MOCK_LOG_SIZE];
  *node = graph;
  return status;
}

lg_hrx_status hrx_graph_instantiate(void *graph, uint32_t flags, void **executable) {
  lg_hrx_status status = hrx_graph_create(graph, flags, executable);
  if (!status)
    *(mock_graph *)*executable = *(mock_graph *)graph;
  mock.graphs_built += !status;
  return status;
}

lg_hrx_status hrx_graph_exec_launch(void *executable, void *stream) {
  MAY_FAIL;
  const mock_graph *graph = executable;
  for (size_t i = 0; i < graph->count; i++) {
    mock_launch *launch = &mock.launches[mock.launch_count++ % MOCK_LOG_SIZE];
    *launch = graph->launches[i];
    launch->stream = stream;
  }
  mock.graphs_launched++;
  mock.queued = true;
  return NULL;
}

void hrx_graph_release(void *graph) {
  mock_release(graph);
}

void hrx_graph_exec_release(void *executable) {
  mock_release(executable);
}

lg_hrx_status hrx_executable_load_data(void *device, const void *data, size_t size, const char *family, const char *key,
                                       void **executable) {
  *(mock.five_argument_loader ? (void **)key : executable) = NULL;
  MAY_FAIL;
  REQUIRE(device == &mock && strcmp(family, "amdgpu") == 0);
  snprintf(mock.load_key, sizeof mock.load_key, "%s", key);
  *executable = mock_load(data, size);
  return *executable ? NULL : failure(3, "not an ELF file");
}

lg_hrx_status hrx_executable_lookup_export_by_name(void *executable, const char *name, uint32_t *ordinal) {
  MAY_FAIL;
  int found = mock_find(executable, name);
  *ordinal = (uint32_t)found;
  return found < 0 ? failure(5, "no such export") : NULL;
}

lg_hrx_status hrx_executable_export_info(void *executable, uint32_t ordinal, lg_hrx_export_info *info) {
  MAY_FAIL;
  const mock_kernel *kernel = &((mock_module *)executable)->kernels[ordinal];
  *info = (lg_hrx_export_info){.name = kernel->name,
                               .constant_byte_length = 4 * kernel->constant_count,
                               .binding_count = kernel->buffer_count,
                               .parameter_count = kernel->buffer_count + kernel->constant_count};
  return NULL;
}

lg_hrx_status hrx_stream_dispatch(void *stream, void *executable, uint32_t ordinal,
                                  const lg_hrx_dispatch_config *config, const void *constants, size_t constants_size,
                                  const lg_hrx_buffer_ref *bindings, size_t binding_count, uint32_t flags) {
  MAY_FAIL;
  const mock_kernel *kernel = &((mock_module *)executable)->kernels[ordinal];
  REQUIRE(constants_size == 4 * kernel->constant_count && binding_count == kernel->buffer_count && flags == 0);
  REQUIRE(config->workgroup_size[1] == 1 && config->workgroup_size[2] == 1);
  mock_launch *launch = mock_record(kernel, config->workgroup_count, config->workgroup_size[0], stream);
  launch->wave_size = config->subgroup_size;
  for (size_t i = 0; i < binding_count; i++) {
    REQUIRE(bindings[i].buffer && bindings[i].length);
    launch->addresses[i] = (uintptr_t)bindings[i].buffer + bindings[i].offset;
    launch->lengths[i] = bindings[i].length;
  }
  memcpy(launch->constants, constants, constants_size);
  return NULL;
}
