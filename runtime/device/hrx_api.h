// The part of libhrx's ABI that the runtime calls. Signatures and values are those of the headers in ROCm/hrx-system.
#ifndef LG_RT_HRX_API_H
#define LG_RT_HRX_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct lg_hrx_failure *lg_hrx_status; // NULL is success

enum {
  LG_HRX_INVALID_ARGUMENT = 3,
  LG_HRX_ALREADY_EXISTS = 6,
  LG_HRX_OUT_OF_MEMORY = 8,
  LG_HRX_UNAVAILABLE = 14,
  LG_HRX_PROPERTY_NAME = 0,
  LG_HRX_PROPERTY_ARCHITECTURE = 1,
  LG_HRX_PROPERTY_TOTAL_MEMORY = 2,
  LG_HRX_PROPERTY_COMPUTE_UNITS = 3,
  LG_HRX_MEMORY_DEVICE_LOCAL = 0x30,
  LG_HRX_USAGE_DEFAULT = 0xC03,
  LG_HRX_EVENT_DISABLE_TIMING = 2,
  LG_HRX_QUEUE_DISPATCHES = 1,
  LG_HRX_QUEUE_TRANSFERS = 2,
  LG_HRX_WAIT_YIELD = 1,
};

typedef struct {
  uint32_t workgroup_count[3], workgroup_size[3], subgroup_size;
} lg_hrx_dispatch_config;

typedef struct {
  void *buffer;
  size_t offset, length;
} lg_hrx_buffer_ref;

typedef struct {
  const char *name;
  uint32_t flags, constant_byte_length, binding_count, parameter_count, workgroup_size[3];
} lg_hrx_export_info;

typedef struct {
  void *executable;
  uint32_t ordinal;
  lg_hrx_dispatch_config config;
  const void *constants;
  size_t constants_size;
  const lg_hrx_buffer_ref *bindings;
  size_t binding_count;
  uint32_t flags;
} lg_hrx_kernel_node;

typedef struct {
  uint32_t queue_count;
  bool more_can_be_acquired;
  uint32_t roles;
  uint64_t rest[30]; // 7 today; libhrx fills in the whole struct, whatever it grows to
} lg_hrx_queue_family;

typedef struct {
  void *self, *control;
} lg_hrx_allocator;

typedef struct {
  const char *uri, *name;
} lg_hrx_device_info;

typedef struct {
  const char *uri;
  uint32_t wait_flags;
} lg_hrx_device_request;

// X(result, name, parameters). First, the calls that every version that we accept has alike.
// clang-format off
#define LG_HRX_CALLS(X) \
  X(int, hrx_status_code, (lg_hrx_status status)) \
  X(lg_hrx_status, hrx_status_to_string, (lg_hrx_status status, char **message, size_t *length)) \
  X(void, hrx_status_free_message, (char *message)) \
  X(void, hrx_status_ignore, (lg_hrx_status status)) \
  X(lg_hrx_status, hrx_device_get_property, (void *device, int property, void *value, size_t size)) \
  X(lg_hrx_status, hrx_device_memory_info, (void *device, size_t *unused, size_t *total)) \
  X(lg_hrx_status, hrx_stream_synchronize, (void *stream)) \
  X(void, hrx_stream_release, (void *stream)) \
  X(lg_hrx_status, hrx_buffer_allocate, (void *stream, size_t size, uint32_t type, uint32_t usage, void **buffer)) \
  X(void, hrx_buffer_release, (void *buffer)) \
  X(lg_hrx_status, hrx_stream_fill_buffer, \
    (void *stream, void *buffer, size_t offset, size_t size, const void *pattern, size_t pattern_size)) \
  X(lg_hrx_status, hrx_stream_copy_buffer, \
    (void *stream, void *from, size_t from_offset, void *to, size_t to_offset, size_t size)) \
  X(lg_hrx_status, hrx_executable_load_data, \
    (void *device, const void *data, size_t size, const char *family, const char *key, void **executable)) \
  X(lg_hrx_status, hrx_executable_lookup_export_by_name, (void *executable, const char *name, uint32_t *ordinal)) \
  X(lg_hrx_status, hrx_executable_export_info, (void *executable, uint32_t ordinal, lg_hrx_export_info *info)) \
  X(void, hrx_executable_release, (void *executable)) \
  X(lg_hrx_status, hrx_stream_dispatch, \
    (void *stream, void *executable, uint32_t ordinal, const lg_hrx_dispatch_config *config, const void *constants, \
     size_t constants_size, const lg_hrx_buffer_ref *bindings, size_t binding_count, uint32_t flags)) \
  X(lg_hrx_status, hrx_event_create, (void *device, int flags, void **event)) \
  X(lg_hrx_status, hrx_event_record, (void *event, void *stream)) \
  X(lg_hrx_status, hrx_event_synchronize, (void *event)) \
  X(void, hrx_event_release, (void *event)) \
  X(lg_hrx_status, hrx_graph_create, (void *device, uint32_t flags, void **graph)) \
  X(lg_hrx_status, hrx_graph_add_kernel_node, \
    (void *graph, void *const *after, size_t after_count, const lg_hrx_kernel_node *kernel, void **node)) \
  X(void, hrx_graph_release, (void *graph)) \
  X(lg_hrx_status, hrx_graph_exec_launch, (void *executable, void *stream)) \
  X(void, hrx_graph_exec_release, (void *executable))

#define LG_HRX_CALLS_WITHOUT_QUEUES(X) \
  X(lg_hrx_status, hrx_stream_create, (void *device, uint32_t flags, void **stream)) \
  X(lg_hrx_status, hrx_synchronous_h2d, (void *device, const void *data, void *buffer, size_t offset, size_t size)) \
  X(lg_hrx_status, hrx_synchronous_d2h, (void *device, void *buffer, size_t offset, void *data, size_t size)) \
  X(lg_hrx_status, hrx_graph_instantiate, (void *graph, uint32_t flags, void **executable))

#define LG_HRX_CALLS_WITH_QUEUES(X) \
  X(size_t, hrx_device_queue_family_count, (void *device)) \
  X(lg_hrx_status, hrx_device_query_queue_family, (void *device, uint32_t family, lg_hrx_queue_family *info)) \
  X(void *, hrx_device_get_queue, (void *device, uint32_t family, uint32_t ordinal)) \
  X(void *, hrx_stream_get_queue, (void *stream)) \
  X(lg_hrx_status, hrx_stream_create, (void *queue, uint32_t flags, void **stream)) \
  X(lg_hrx_status, hrx_stream_copy_h2d, (void *stream, const void *data, void *buffer, size_t offset, size_t size)) \
  X(lg_hrx_status, hrx_stream_copy_d2h, (void *stream, void *buffer, size_t offset, void *data, size_t size)) \
  X(lg_hrx_status, hrx_graph_instantiate, (void *graph, void *queue, uint32_t flags, void **executable))

#define LG_HRX_GLOBAL_START(X) \
  X(lg_hrx_status, hrx_gpu_initialize, (uint32_t flags)) \
  X(lg_hrx_status, hrx_gpu_device_count, (int *count)) \
  X(lg_hrx_status, hrx_gpu_device_get, (int index, void **device))

#define LG_HRX_GROUP_START(X) \
  X(lg_hrx_allocator, hrx_host_allocator_system, (void)) \
  X(void, hrx_host_allocator_free, (lg_hrx_allocator allocator, void *memory)) \
  X(lg_hrx_status, hrx_runtime_create, (const void *options, lg_hrx_allocator allocator, void **runtime)) \
  X(void, hrx_runtime_release, (void *runtime)) \
  X(lg_hrx_status, hrx_runtime_query_available_devices, \
    (void *runtime, const char *driver, lg_hrx_allocator allocator, size_t *count, lg_hrx_device_info **infos)) \
  X(lg_hrx_status, hrx_device_group_create, \
    (void *runtime, size_t count, const lg_hrx_device_request *devices, void **group)) \
  X(void *, hrx_device_group_get_device, (void *group, size_t index))
// clang-format on

#endif
