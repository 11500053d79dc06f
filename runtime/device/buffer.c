// Memory on the device and pinned memory on the host, and transfers between them.
#include "device.h"

#include <inttypes.h>

lg_status lg_device_free_memory(lg_device *device, uint64_t *bytes) {
  LG_RT_NEED(bytes);
  *bytes = 0;
  LG_RT_NEED(device);
  LG_RT_TRY(lg_rt_device_enter(device));
  return lg_rt_device_leave_with(device, device->driver->memory->available(device, bytes));
}

lg_status lg_buffer_allocate(lg_device *device, uint64_t size, lg_buffer *buffer) {
  LG_RT_NEED(buffer);
  *buffer = (lg_buffer){0};
  LG_RT_NEED(device);
  if (!size)
    return LG_OK;
  void *handle = NULL;
  LG_RT_TRY(lg_rt_device_enter(device));
  lg_status status = device->driver->memory->allocate(device, size, &handle);
  device->allocated += status == LG_OK ? size : 0;
  lg_rt_device_leave(device);
  if (status != LG_OK)
    return lg_rt_fail(status, "cannot allocate %" PRIu64 " bytes: %s", size, lg_status_message());
  *buffer = (lg_buffer){handle, size};
  return LG_OK;
}

void lg_buffer_free(lg_device *device, lg_buffer buffer) {
  if (!device || !buffer.handle)
    return;
  lg_rt_device_enter_idle(device);
  device->driver->memory->free(device, buffer.handle);
  device->allocated -= buffer.size < device->allocated ? buffer.size : device->allocated;
  lg_rt_device_leave(device);
}

lg_status lg_host_allocate(lg_device *device, size_t size, void **data) {
  LG_RT_NEED(data);
  *data = NULL;
  LG_RT_NEED(device);
  if (!size)
    return LG_OK;
  void *allocated = NULL;
  LG_RT_TRY(lg_rt_device_enter(device));
  lg_status status = lg_rt_device_leave_with(device, device->driver->memory->allocate_host(device, size, &allocated));
  if (status != LG_OK)
    return lg_rt_fail(status, "cannot pin %zu bytes: %s", size, lg_status_message());
  *data = allocated;
  return LG_OK;
}

void lg_host_free(lg_device *device, void *data) {
  if (!device || !data)
    return;
  lg_rt_device_enter_idle(device);
  device->driver->memory->free_host(device, data);
  lg_rt_device_leave(device);
}

static lg_status check_range(lg_buffer buffer, uint64_t offset, uint64_t size) {
  if (buffer.handle && offset <= buffer.size && size <= buffer.size - offset)
    return LG_OK;
  return lg_rt_fail(LG_INVALID, "%" PRIu64 " bytes at offset %" PRIu64 " do not fit in a buffer of %" PRIu64, size,
                    offset, buffer.handle ? buffer.size : 0);
}

static lg_status enter_range(lg_device *device, lg_buffer buffer, uint64_t offset, uint64_t size) {
  LG_RT_NEED(device);
  LG_RT_TRY(check_range(buffer, offset, size));
  return lg_rt_device_enter(device);
}

lg_status lg_buffer_upload(lg_device *device, lg_buffer buffer, uint64_t offset, const void *data, size_t size) {
  if (!size)
    return LG_OK;
  LG_RT_NEED(data);
  LG_RT_TRY(enter_range(device, buffer, offset, size));
  const lg_range range = {buffer.handle, offset, size};
  return lg_rt_device_leave_with(device, device->driver->memory->upload(device, range, data));
}

lg_status lg_buffer_download(lg_device *device, lg_buffer buffer, uint64_t offset, void *data, size_t size) {
  if (!size)
    return LG_OK;
  LG_RT_NEED(data);
  LG_RT_TRY(enter_range(device, buffer, offset, size));
  const lg_range range = {buffer.handle, offset, size};
  return lg_rt_device_leave_with(device, device->driver->memory->download(device, range, data));
}

lg_status lg_buffer_write(lg_device *device, lg_buffer buffer, uint64_t offset, const void *data, size_t size) {
  LG_RT_TRY(lg_buffer_upload(device, buffer, offset, data, size));
  return size ? lg_device_synchronize(device) : LG_OK;
}

lg_status lg_buffer_read(lg_device *device, lg_buffer buffer, uint64_t offset, void *data, size_t size) {
  LG_RT_TRY(lg_buffer_download(device, buffer, offset, data, size));
  return size ? lg_device_synchronize(device) : LG_OK;
}

lg_status lg_buffer_fill(lg_device *device, lg_buffer buffer, uint64_t offset, uint8_t value, uint64_t size) {
  if (!size)
    return LG_OK;
  LG_RT_TRY(enter_range(device, buffer, offset, size));
  const lg_range range = {buffer.handle, offset, size};
  return lg_rt_device_leave_with(device, device->driver->memory->fill(device, range, value));
}

bool lg_rt_ranges_overlap(const lg_device *device, lg_range a, lg_range b) {
  if (device->driver->handles_are_addresses) {
    a.offset += (uintptr_t)a.handle;
    b.offset += (uintptr_t)b.handle;
  } else if (a.handle != b.handle) {
    return false;
  }
  return a.length && b.length && a.offset < b.offset + b.length && b.offset < a.offset + a.length;
}

lg_status lg_buffer_copy(lg_device *device, lg_buffer to, uint64_t to_offset, lg_buffer from, uint64_t from_offset,
                         uint64_t size) {
  if (!size)
    return LG_OK;
  LG_RT_TRY(check_range(from, from_offset, size));
  LG_RT_TRY(enter_range(device, to, to_offset, size));
  const lg_range target = {to.handle, to_offset, size}, source = {from.handle, from_offset, size};
  return lg_rt_device_leave_with(device, lg_rt_ranges_overlap(device, target, source)
                                             ? lg_rt_fail(LG_INVALID, "a copy's two ranges overlap")
                                             : device->driver->memory->copy(device, target, source));
}
