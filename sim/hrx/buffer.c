#include "hrx/handles.h"

#include <stdlib.h>
#include <string.h>

hrx_status_t hrx_buffer_allocate(hrx_stream_t stream, size_t size, uint32_t type, uint32_t usage,
                                 hrx_buffer_t *buffer) {
  LG_REQUIRE(stream && buffer && size > 0);
  *buffer = NULL;
  if (size > LG_MAX_MEMORY_BYTES) // libhrx does not call this running out of memory
    return lg_hrx_error(HRX_STATUS_INVALID_ARGUMENT, "the simulator cannot allocate %zu bytes at once", size);
  *buffer = calloc(1, sizeof **buffer);
  if (!*buffer || !lg_allocate_memory(&(*buffer)->memory, size)) {
    free(*buffer);
    *buffer = NULL;
    return lg_hrx_error(HRX_STATUS_OUT_OF_MEMORY, "the simulator cannot allocate %zu bytes", size);
  }
  (*buffer)->references = 1;
  (*buffer)->device_index = stream->device->index;
  (*buffer)->mappable = (type & HRX_MEMORY_TYPE_HOST_VISIBLE) && (usage & HRX_BUFFER_USAGE_MAPPING);
  return NULL;
}

hrx_status_t lg_check_range(hrx_buffer_t buffer, size_t offset, size_t size) {
  if (!buffer)
    return lg_hrx_error(HRX_STATUS_INVALID_ARGUMENT, "a buffer is NULL");
  if (offset > buffer->memory.size || size > buffer->memory.size - offset)
    return lg_hrx_error(HRX_STATUS_OUT_OF_RANGE, "%zu bytes at offset %zu pass the end of a buffer of %zu", size,
                        offset, buffer->memory.size);
  return NULL;
}

static hrx_status_t reach(hrx_buffer_t buffer, size_t offset, size_t size, void **bytes) {
  hrx_status_t status = lg_check_range(buffer, offset, size);
  if (status)
    return status;
  pthread_mutex_lock(&lg_simulator_lock);
  *bytes = lg_touch_memory(&buffer->memory, offset, size);
  pthread_mutex_unlock(&lg_simulator_lock);
  return NULL;
}

hrx_status_t lg_hrx_write(hrx_device_t device, const void *from, hrx_buffer_t to, size_t offset, size_t size) {
  LG_REQUIRE(lg_hrx_is_device(device) && from);
  void *bytes = NULL;
  hrx_status_t status = reach(to, offset, size, &bytes);
  if (bytes)
    memcpy(bytes, from, size);
  return status;
}

hrx_status_t lg_hrx_read(hrx_device_t device, hrx_buffer_t from, size_t offset, void *to, size_t size) {
  LG_REQUIRE(lg_hrx_is_device(device) && to);
  void *bytes = NULL;
  hrx_status_t status = reach(from, offset, size, &bytes);
  if (bytes)
    memcpy(to, bytes, size);
  return status;
}

hrx_status_t hrx_buffer_map(hrx_buffer_t buffer, uint16_t flags, size_t offset, size_t size, void **pointer) {
  LG_REQUIRE(buffer && pointer && flags);
  if (!buffer->mappable)
    return lg_hrx_error(HRX_STATUS_FAILED_PRECONDITION, "mapping needs host-visible memory and a mapping usage");
  return reach(buffer, offset, size, pointer);
}

hrx_status_t hrx_buffer_unmap(hrx_buffer_t buffer) {
  LG_REQUIRE(buffer);
  return NULL;
}

void hrx_buffer_retain(hrx_buffer_t buffer) {
  if (buffer)
    buffer->references++;
}

void hrx_buffer_release(hrx_buffer_t buffer) {
  if (buffer && --buffer->references == 0) {
    lg_free_memory(&buffer->memory);
    free(buffer);
  }
}
