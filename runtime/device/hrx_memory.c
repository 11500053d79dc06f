// Buffers and transfers, through libhrx.
#include "hrx.h"

#include <stdlib.h>

#define CALL LG_RT_HRX_CALL
#define api lg_rt_hrx_of

// Some versions cannot say, and older ones call all of it free. What this device holds is certainly not.
static lg_status available(lg_device *device, uint64_t *bytes) {
  uint64_t memory = device->info.memory_bytes, rest = memory > device->allocated ? memory - device->allocated : 0;
  size_t unused = 0, total = 0;
  lg_hrx_status failure = api(device)->hrx_device_memory_info(device->native.device, &unused, &total);
  if (failure && api(device)->hrx_status_code(failure) != LG_HRX_UNAVAILABLE)
    return lg_rt_hrx_check(device, "hrx_device_memory_info", failure);
  if (failure)
    api(device)->hrx_status_ignore(failure);
  *bytes = !failure && unused < rest ? unused : rest;
  return LG_OK;
}

static lg_status allocate(lg_device *device, uint64_t size, void **handle) {
  lg_hrx_status failure = api(device)->hrx_buffer_allocate(device->native.stream, size, LG_HRX_MEMORY_DEVICE_LOCAL,
                                                           LG_HRX_USAGE_DEFAULT, handle);
  // The only argument that can be invalid is a size over what the memory's pool gives at once.
  bool too_large = failure && api(device)->hrx_status_code(failure) == LG_HRX_INVALID_ARGUMENT;
  lg_status status = lg_rt_hrx_check(device, "hrx_buffer_allocate", failure);
  return too_large ? LG_OUT_OF_MEMORY : status;
}

static void free_buffer(lg_device *device, void *handle) {
  api(device)->hrx_buffer_release(handle);
}

// libhrx stages its transfers, so any host memory does as well as pinned memory.
static lg_status allocate_host(lg_device *device, size_t size, void **data) {
  (void)device;
  return posix_memalign(data, LG_ALIGNMENT, size) == 0 ? LG_OK : lg_rt_out_of_memory();
}

static void free_host(lg_device *device, void *data) {
  (void)device;
  free(data);
}

// Before queues, a transfer was not ordered behind the stream's work, whichever call made it.
static lg_status upload(lg_device *device, lg_range range, const void *data) {
  if (api(device)->queue)
    return CALL(with_queues.hrx_stream_copy_h2d, device->native.stream, data, range.handle, range.offset, range.length);
  LG_RT_TRY(device->driver->synchronize(device));
  return CALL(without_queues.hrx_synchronous_h2d, device->native.device, data, range.handle, range.offset,
              range.length);
}

static lg_status download(lg_device *device, lg_range range, void *data) {
  if (api(device)->queue)
    return CALL(with_queues.hrx_stream_copy_d2h, device->native.stream, range.handle, range.offset, data, range.length);
  LG_RT_TRY(device->driver->synchronize(device));
  return CALL(without_queues.hrx_synchronous_d2h, device->native.device, range.handle, range.offset, data,
              range.length);
}

static lg_status copy(lg_device *device, lg_range to, lg_range from) {
  return CALL(hrx_stream_copy_buffer, device->native.stream, from.handle, from.offset, to.handle, to.offset, to.length);
}

static lg_status fill(lg_device *device, lg_range range, uint8_t value) {
  return CALL(hrx_stream_fill_buffer, device->native.stream, range.handle, range.offset, range.length, &value, 1);
}

const lg_rt_memory_calls lg_rt_hrx_memory = {available, allocate, free_buffer, allocate_host, free_host,
                                             upload,    download, copy,        fill};
