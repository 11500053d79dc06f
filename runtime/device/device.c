// Devices and buffers: the checks and the locking that both kinds share.
#include "device.h"

#include "library.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char *lg_rt_resolve(void *driver, const lg_rt_symbol *symbols, size_t count, void *table) {
  for (size_t i = 0; i < count; i++) {
    void *address = dlsym(driver, symbols[i].name);
    if (!address)
      return symbols[i].name;
    memcpy((char *)table + symbols[i].offset, &address, sizeof address);
  }
  return NULL;
}

static lg_status create(lg_device_kind kind, const char *path, lg_device **created) {
  if (kind != LG_DEVICE_HRX && kind != LG_DEVICE_CUDA)
    return lg_rt_fail(LG_INVALID, "there is no device kind %d", (int)kind);
  const lg_rt_backend *backend = kind == LG_DEVICE_HRX ? &lg_rt_hrx : &lg_rt_cuda;
  const char *named = path ? path : getenv(backend->variable);
  // A driver has threads and exit handlers, so it stays once loaded.
  void *driver = dlopen(named && *named ? named : backend->library, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!driver && path)
    return lg_rt_fail(LG_NO_DEVICE, "%s", dlerror());
  if (!driver)
    return lg_rt_fail(LG_NO_DEVICE, "cannot load the driver (%s may name it): %s", backend->variable, dlerror());
  lg_device *device = calloc(1, backend->device_size);
  if (!device || pthread_mutex_init(&device->lock, NULL) != 0) {
    free(device);
    dlclose(driver);
    return lg_rt_out_of_memory();
  }
  device->backend = backend;
  device->native = (lg_device_native){.kind = kind, .driver = driver};
  device->info = (lg_device_info){.name = device->name, .architecture = device->architecture};
  *created = device;
  return LG_OK;
}

static lg_status keep_if_ok(lg_status status, lg_device **device) {
  if (status != LG_OK) {
    lg_device_close(*device);
    *device = NULL;
  }
  return status;
}

lg_status lg_device_open_driver(lg_device_kind kind, int index, const char *driver, lg_device **device) {
  static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER; // a driver's start-up is process-wide
  LG_RT_NEED(device);
  *device = NULL;
  LG_RT_TRY(create(kind, driver, device));
  pthread_mutex_lock(&opening);
  lg_status status = (*device)->backend->open(*device, index);
  pthread_mutex_unlock(&opening);
  return keep_if_ok(status, device);
}

lg_status lg_device_open(lg_device_kind kind, int index, lg_device **device) {
  return lg_device_open_driver(kind, index, NULL, device);
}

static lg_status adopt(lg_device_kind kind, void *handle, void *stream, lg_device **device) {
  LG_RT_NEED(device);
  *device = NULL;
  LG_RT_TRY(create(kind, NULL, device));
  (*device)->adopted = true;
  return keep_if_ok((*device)->backend->adopt(*device, handle, stream), device);
}

lg_status lg_device_adopt_hrx(void *hrx_device, void *hrx_stream, lg_device **device) {
  return adopt(LG_DEVICE_HRX, hrx_device, hrx_stream, device);
}

lg_status lg_device_adopt_cuda(void *cuda_context, void *cuda_stream, lg_device **device) {
  return adopt(LG_DEVICE_CUDA, cuda_context, cuda_stream, device);
}

void lg_device_close(lg_device *device) {
  if (!device)
    return;
  device->backend->close(device);
  dlclose(device->native.driver);
  pthread_mutex_destroy(&device->lock);
  free(device);
}

const lg_device_info *lg_device_describe(const lg_device *device) {
  return device ? &device->info : NULL;
}
const lg_device_native *lg_device_handles(const lg_device *device) {
  return &device->native;
}

lg_status lg_device_pick_target(const lg_device *device, const lg_library *library, const char **target) {
  LG_RT_TRY(lg_rt_library_check(library));
  char built_for[LG_RT_MESSAGE_SIZE / 2] = "no GPU";
  size_t length = 0;
  const char *previous = "";
  int best = 0;
  for (size_t i = 0; i < library->file_count; i++) {
    const char *name = library->files[i].target;
    if (strcmp(name, previous) == 0)
      continue;
    previous = name;
    int fit = device->backend->fit(device, name);
    if (fit > best) {
      best = fit;
      *target = name;
    }
    if (length < sizeof built_for)
      length += (size_t)snprintf(built_for + length, sizeof built_for - length, "%s%s", length ? ", " : "", name);
  }
  if (best)
    return LG_OK;
  return lg_rt_fail(LG_WRONG_TARGET, "the kernels were built for %s, and the device (%s) is %s", built_for,
                    device->name, device->architecture);
}

static lg_status enter_locked(lg_device *device) {
  return device->backend->enter ? device->backend->enter(device) : LG_OK;
}

lg_status lg_rt_device_enter(lg_device *device) {
  pthread_mutex_lock(&device->lock);
  lg_status status = enter_locked(device);
  if (status != LG_OK)
    pthread_mutex_unlock(&device->lock);
  return status;
}

void lg_rt_device_enter_idle(lg_device *device) {
  char message[LG_RT_MESSAGE_SIZE];
  snprintf(message, sizeof message, "%s", lg_status_message());
  pthread_mutex_lock(&device->lock);
  if (enter_locked(device) != LG_OK || device->backend->synchronize(device) != LG_OK)
    lg_rt_fail(LG_OK, "%s", message);
}

void lg_rt_device_leave(lg_device *device) {
  if (device->backend->leave)
    device->backend->leave(device);
  pthread_mutex_unlock(&device->lock);
}

static lg_status leave_with(lg_device *device, lg_status status) {
  lg_rt_device_leave(device);
  return status;
}

lg_status lg_device_synchronize(lg_device *device) {
  LG_RT_NEED(device);
  LG_RT_TRY(lg_rt_device_enter(device));
  return leave_with(device, device->backend->synchronize(device));
}

lg_status lg_buffer_allocate(lg_device *device, uint64_t size, lg_buffer *buffer) {
  LG_RT_NEED(buffer);
  *buffer = (lg_buffer){0};
  LG_RT_NEED(device);
  if (!size)
    return LG_OK;
  void *handle = NULL;
  LG_RT_TRY(lg_rt_device_enter(device));
  lg_status status = leave_with(device, device->backend->allocate(device, size, &handle));
  if (status != LG_OK)
    return lg_rt_fail(status, "cannot allocate %" PRIu64 " bytes: %s", size, lg_status_message());
  *buffer = (lg_buffer){handle, size};
  return LG_OK;
}

void lg_buffer_free(lg_device *device, lg_buffer buffer) {
  if (!device || !buffer.handle)
    return;
  lg_rt_device_enter_idle(device);
  device->backend->free(device, buffer.handle);
  lg_rt_device_leave(device);
}

static lg_status enter_range(lg_device *device, lg_buffer buffer, uint64_t offset, uint64_t size) {
  LG_RT_NEED(device);
  if (!buffer.handle || offset > buffer.size || size > buffer.size - offset)
    return lg_rt_fail(LG_INVALID, "%" PRIu64 " bytes at offset %" PRIu64 " do not fit in a buffer of %" PRIu64, size,
                      offset, buffer.handle ? buffer.size : 0);
  return lg_rt_device_enter(device);
}

lg_status lg_buffer_write(lg_device *device, lg_buffer buffer, uint64_t offset, const void *data, size_t size) {
  if (!size)
    return LG_OK;
  LG_RT_NEED(data);
  LG_RT_TRY(enter_range(device, buffer, offset, size));
  return leave_with(device, device->backend->write(device, (lg_range){buffer.handle, offset, size}, data));
}

lg_status lg_buffer_read(lg_device *device, lg_buffer buffer, uint64_t offset, void *data, size_t size) {
  if (!size)
    return LG_OK;
  LG_RT_NEED(data);
  LG_RT_TRY(enter_range(device, buffer, offset, size));
  return leave_with(device, device->backend->read(device, (lg_range){buffer.handle, offset, size}, data));
}

lg_status lg_buffer_fill(lg_device *device, lg_buffer buffer, uint64_t offset, uint8_t value, uint64_t size) {
  if (!size)
    return LG_OK;
  LG_RT_TRY(enter_range(device, buffer, offset, size));
  return leave_with(device, device->backend->fill(device, (lg_range){buffer.handle, offset, size}, value));
}
