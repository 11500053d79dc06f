// The part of libhrx's ABI that the runtime calls. Signatures and values are those of hrx_runtime.h in ROCm/hrx-system.
#ifndef LG_RT_HRX_API_H
#define LG_RT_HRX_API_H

#include <stddef.h>
#include <stdint.h>

typedef struct lg_hrx_failure *lg_hrx_status; // NULL is success

enum {
  LG_HRX_ALREADY_EXISTS = 6,
  LG_HRX_OUT_OF_MEMORY = 8,
  LG_HRX_PROPERTY_NAME = 0,
  LG_HRX_PROPERTY_ARCHITECTURE = 1,
  LG_HRX_PROPERTY_TOTAL_MEMORY = 2,
  LG_HRX_MEMORY_DEVICE_LOCAL = 0x30,
  LG_HRX_USAGE_DEFAULT = 0xC03,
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

// X(result, name, parameters)
// clang-format off
#define LG_HRX_CALLS(X) \
  X(lg_hrx_status, hrx_gpu_initialize, (uint32_t flags)) \
  X(lg_hrx_status, hrx_gpu_device_count, (int *count)) \
  X(lg_hrx_status, hrx_gpu_device_get, (int index, void **device)) \
  X(lg_hrx_status, hrx_device_get_property, (void *device, int property, void *value, size_t size)) \
  X(lg_hrx_status, hrx_stream_create, (void *device, uint32_t flags, void **stream)) \
  X(lg_hrx_status, hrx_stream_synchronize, (void *stream)) \
  X(void, hrx_stream_release, (void *stream)) \
  X(lg_hrx_status, hrx_buffer_allocate, (void *stream, size_t size, uint32_t type, uint32_t usage, void **buffer)) \
  X(void, hrx_buffer_release, (void *buffer)) \
  X(lg_hrx_status, hrx_synchronous_h2d, (void *device, const void *data, void *buffer, size_t offset, size_t size)) \
  X(lg_hrx_status, hrx_synchronous_d2h, (void *device, void *buffer, size_t offset, void *data, size_t size)) \
  X(lg_hrx_status, hrx_stream_fill_buffer, \
    (void *stream, void *buffer, size_t offset, size_t size, const void *pattern, size_t pattern_size)) \
  X(lg_hrx_status, hrx_executable_load_data, \
    (void *device, const void *data, size_t size, const char *family, const char *key, void **executable)) \
  X(lg_hrx_status, hrx_executable_lookup_export_by_name, (void *executable, const char *name, uint32_t *ordinal)) \
  X(lg_hrx_status, hrx_executable_export_info, (void *executable, uint32_t ordinal, lg_hrx_export_info *info)) \
  X(void, hrx_executable_release, (void *executable)) \
  X(lg_hrx_status, hrx_stream_dispatch, \
    (void *stream, void *executable, uint32_t ordinal, const lg_hrx_dispatch_config *config, const void *constants, \
     size_t constants_size, const lg_hrx_buffer_ref *bindings, size_t binding_count, uint32_t flags)) \
  X(int, hrx_status_code, (lg_hrx_status status)) \
  X(lg_hrx_status, hrx_status_to_string, (lg_hrx_status status, char **message, size_t *length)) \
  X(void, hrx_status_free_message, (char *message)) \
  X(void, hrx_status_ignore, (lg_hrx_status status))
// clang-format on

#endif
