// The part of libhrx's interface (ROCm/hrx-system, with the six-argument loader) that the simulator implements.
// libhrx has changed some calls under their old names. With LG_HRX_HAS_QUEUES, this declares the newer forms.
#ifndef LG_SIM_HRX_H
#define LG_SIM_HRX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct hrx_status *hrx_status_t; // NULL for success
typedef struct hrx_device *hrx_device_t;
typedef struct hrx_stream *hrx_stream_t;
typedef struct hrx_buffer *hrx_buffer_t;
typedef struct hrx_executable *hrx_executable_t;
typedef struct hrx_event *hrx_event_t;
typedef struct hrx_graph *hrx_graph_t;
typedef struct hrx_graph_node *hrx_graph_node_t;
typedef struct hrx_graph_exec *hrx_graph_exec_t;
typedef struct hrx_queue *hrx_queue_t;
typedef struct hrx_runtime *hrx_runtime_t;
typedef struct hrx_device_group *hrx_device_group_t;

enum {
  HRX_STATUS_INVALID_ARGUMENT = 3,
  HRX_STATUS_NOT_FOUND = 5,
  HRX_STATUS_ALREADY_EXISTS = 6,
  HRX_STATUS_OUT_OF_MEMORY = 8,
  HRX_STATUS_FAILED_PRECONDITION = 9,
  HRX_STATUS_ABORTED = 10,
  HRX_STATUS_OUT_OF_RANGE = 11,
  HRX_STATUS_UNIMPLEMENTED = 12,
  HRX_STATUS_UNAVAILABLE = 14,
};
enum {
  HRX_DEVICE_PROPERTY_NAME,
  HRX_DEVICE_PROPERTY_ARCHITECTURE,
  HRX_DEVICE_PROPERTY_TOTAL_MEMORY,
  HRX_DEVICE_PROPERTY_COMPUTE_UNITS
};
enum { HRX_QUEUE_ROLE_DISPATCH = 1, HRX_QUEUE_ROLE_TRANSFER = 2 };
enum { HRX_EVENT_FLAG_DISABLE_TIMING = 2 };
enum { HRX_MEMORY_TYPE_HOST_VISIBLE = 0x2, HRX_MEMORY_TYPE_DEVICE_LOCAL = 0x30 };
enum { HRX_BUFFER_USAGE_DEFAULT = 0xc03, HRX_BUFFER_USAGE_MAPPING = 0x03000000 };

typedef struct {
  uint32_t workgroup_count[3], workgroup_size[3], subgroup_size;
} hrx_dispatch_config_t;

typedef struct {
  hrx_buffer_t buffer;
  size_t offset, length;
} hrx_buffer_ref_t;

typedef struct {
  const char *name;
  uint32_t flags, constant_byte_length, binding_count, parameter_count, workgroup_size[3];
} hrx_executable_export_info_t;

typedef struct {
  hrx_executable_t executable;
  uint32_t export_ordinal;
  hrx_dispatch_config_t config;
  const void *constants;
  size_t constants_size;
  const hrx_buffer_ref_t *bindings;
  size_t binding_count;
  uint32_t flags;
} hrx_graph_kernel_node_attrs_t;

typedef struct {
  uint32_t provisioned_queue_count;
  bool supports_acquisition;
  uint32_t roles, placements;
  uint64_t features;
  size_t priority_count;
  const int32_t *priorities;
  uint32_t execution_unit_count;
  size_t execution_resource_count, execution_resource_group_count;
} hrx_queue_family_info_t;

typedef struct {
  void *self, *ctl;
} hrx_host_allocator_t;

typedef struct {
  const char *uri, *name;
} hrx_device_info_t;

typedef struct {
  const char *uri;
  uint32_t completion_wait_flags;
} hrx_device_create_params_t;

#pragma GCC visibility push(default)

int hrx_status_code(hrx_status_t status);
hrx_status_t hrx_status_to_string(hrx_status_t status, char **message, size_t *length);
void hrx_status_free_message(char *message);
void hrx_status_ignore(hrx_status_t status);

void hrx_runtime_version(int *major, int *minor, int *patch);

// The older start-up. Clients look for the first name to tell libhrx's generations apart.
hrx_status_t hrx_runtime_set_device_event_sink(void);
hrx_status_t hrx_gpu_initialize(uint32_t flags);
hrx_status_t hrx_gpu_shutdown(void);
hrx_status_t hrx_gpu_device_count(int *count);
hrx_status_t hrx_gpu_device_get(int index, hrx_device_t *device);

// The newer one.
hrx_host_allocator_t hrx_host_allocator_system(void);
void hrx_host_allocator_free(hrx_host_allocator_t allocator, void *memory);
hrx_status_t hrx_runtime_create(const void *options, hrx_host_allocator_t allocator, hrx_runtime_t *runtime);
void hrx_runtime_release(hrx_runtime_t runtime);
hrx_status_t hrx_runtime_query_available_devices(hrx_runtime_t runtime, const char *driver,
                                                 hrx_host_allocator_t allocator, size_t *count,
                                                 hrx_device_info_t **infos);
hrx_status_t hrx_device_group_create(hrx_runtime_t runtime, size_t count, const hrx_device_create_params_t *devices,
                                     hrx_device_group_t *group);
hrx_device_t hrx_device_group_get_device(hrx_device_group_t group, size_t index);
void hrx_device_group_release(hrx_device_group_t group);

hrx_status_t hrx_device_memory_info(hrx_device_t device, size_t *unused, size_t *total);
hrx_status_t hrx_device_get_property(hrx_device_t device, int property, void *value, size_t value_size);
void hrx_device_retain(hrx_device_t device);
void hrx_device_release(hrx_device_t device);

hrx_status_t hrx_buffer_allocate(hrx_stream_t stream, size_t size, uint32_t type, uint32_t usage, hrx_buffer_t *buffer);
hrx_status_t hrx_buffer_map(hrx_buffer_t buffer, uint16_t flags, size_t offset, size_t size, void **pointer);
hrx_status_t hrx_buffer_unmap(hrx_buffer_t buffer);
void hrx_buffer_retain(hrx_buffer_t buffer);
void hrx_buffer_release(hrx_buffer_t buffer);

hrx_status_t hrx_executable_load_data(hrx_device_t device, const void *data, size_t size, const char *family,
                                      const char *key, hrx_executable_t *executable);
hrx_status_t hrx_executable_export_count(hrx_executable_t executable, size_t *count);
hrx_status_t hrx_executable_lookup_export_by_name(hrx_executable_t executable, const char *name, uint32_t *ordinal);
hrx_status_t hrx_executable_export_info(hrx_executable_t executable, uint32_t ordinal,
                                        hrx_executable_export_info_t *info);
void hrx_executable_retain(hrx_executable_t executable);
void hrx_executable_release(hrx_executable_t executable);

hrx_status_t hrx_stream_copy_buffer(hrx_stream_t stream, hrx_buffer_t from, size_t from_offset, hrx_buffer_t to,
                                    size_t to_offset, size_t size);
hrx_status_t hrx_stream_fill_buffer(hrx_stream_t stream, hrx_buffer_t buffer, size_t offset, size_t size,
                                    const void *pattern, size_t pattern_size);
hrx_status_t hrx_stream_dispatch(hrx_stream_t stream, hrx_executable_t executable, uint32_t ordinal,
                                 const hrx_dispatch_config_t *config, const void *constants, size_t constants_size,
                                 const hrx_buffer_ref_t *bindings, size_t binding_count, uint32_t flags);
hrx_status_t hrx_stream_flush(hrx_stream_t stream);
hrx_status_t hrx_stream_wait(hrx_stream_t stream);
hrx_status_t hrx_stream_synchronize(hrx_stream_t stream);
void hrx_stream_retain(hrx_stream_t stream);
void hrx_stream_release(hrx_stream_t stream);

hrx_status_t hrx_event_create(hrx_device_t device, int flags, hrx_event_t *event);
hrx_status_t hrx_event_record(hrx_event_t event, hrx_stream_t stream);
hrx_status_t hrx_event_synchronize(hrx_event_t event);
void hrx_event_release(hrx_event_t event);

hrx_status_t hrx_graph_create(hrx_device_t device, uint32_t flags, hrx_graph_t *graph);
hrx_status_t hrx_graph_add_kernel_node(hrx_graph_t graph, const hrx_graph_node_t *after, size_t after_count,
                                       const hrx_graph_kernel_node_attrs_t *kernel, hrx_graph_node_t *node);
void hrx_graph_release(hrx_graph_t graph);
hrx_status_t hrx_graph_exec_launch(hrx_graph_exec_t executable, hrx_stream_t stream);
void hrx_graph_exec_release(hrx_graph_exec_t executable);

#ifdef LG_HRX_HAS_QUEUES
size_t hrx_device_queue_family_count(hrx_device_t device);
hrx_status_t hrx_device_query_queue_family(hrx_device_t device, uint32_t family, hrx_queue_family_info_t *info);
hrx_queue_t hrx_device_get_queue(hrx_device_t device, uint32_t family, uint32_t ordinal);
hrx_queue_t hrx_stream_get_queue(hrx_stream_t stream);
hrx_status_t hrx_stream_create(hrx_queue_t queue, uint32_t flags, hrx_stream_t *stream);
hrx_status_t hrx_synchronous_h2d(hrx_queue_t queue, const void *from, hrx_buffer_t to, size_t offset, size_t size);
hrx_status_t hrx_synchronous_d2h(hrx_queue_t queue, hrx_buffer_t from, size_t offset, void *to, size_t size);
hrx_status_t hrx_stream_copy_h2d(hrx_stream_t stream, const void *from, hrx_buffer_t to, size_t offset, size_t size);
hrx_status_t hrx_stream_copy_d2h(hrx_stream_t stream, hrx_buffer_t from, size_t offset, void *to, size_t size);
hrx_status_t hrx_graph_instantiate(hrx_graph_t graph, hrx_queue_t queue, uint32_t flags, hrx_graph_exec_t *executable);
#else
hrx_status_t hrx_stream_create(hrx_device_t device, uint32_t flags, hrx_stream_t *stream);
hrx_status_t hrx_synchronous_h2d(hrx_device_t device, const void *from, hrx_buffer_t to, size_t offset, size_t size);
hrx_status_t hrx_synchronous_d2h(hrx_device_t device, hrx_buffer_t from, size_t offset, void *to, size_t size);
hrx_status_t hrx_graph_instantiate(hrx_graph_t graph, uint32_t flags, hrx_graph_exec_t *executable);
#endif

#pragma GCC visibility pop

#endif
