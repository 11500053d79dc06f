// Opening, locking and closing a device of any driver.
#include "device.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static const lg_rt_driver *const drivers[] = {
    [LG_DEVICE_HRX] = &lg_rt_hrx, [LG_DEVICE_CUDA] = &lg_rt_cuda, [LG_DEVICE_HIP] = &lg_rt_hip};

const char *lg_device_kind_name(lg_device_kind kind) {
  return (unsigned)kind < LG_RT_COUNT(drivers) ? drivers[kind]->name : NULL;
}

const char *lg_rt_resolve(void *driver, const lg_rt_symbol *symbols, size_t count, void *table) {
  for (size_t i = 0; i < count; i++) {
    void *address = dlsym(driver, symbols[i].name);
    if (!address)
      return symbols[i].name;
    memcpy((char *)table + symbols[i].offset, &address, sizeof address);
  }
  return NULL;
}

static lg_status load_driver(const lg_rt_driver *driver, const char *path, void **library) {
  // A driver has threads and exit handlers, so it stays once loaded.
  const int flags = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE;
  if (path)
    return (*library = dlopen(path, flags)) ? LG_OK : lg_rt_fail(LG_NO_DEVICE, "%s", dlerror());
  const char *named = getenv(driver->variable);
  if (named && *named)
    return (*library = dlopen(named, flags))
               ? LG_OK
               : lg_rt_fail(LG_NO_DEVICE, "cannot load the driver that %s names: %s", driver->variable, dlerror());
  char reason[LG_RT_MESSAGE_SIZE / 2] = "";
  for (const char *const *name = driver->libraries; *name; name++) {
    if ((*library = dlopen(*name, flags)))
      return LG_OK;
    // A library that is there but does not load says more than one that is absent.
    const char *error = dlerror();
    if (!*reason || strncmp(error, *name, strlen(*name)) != 0)
      snprintf(reason, sizeof reason, "%s", error);
  }
  return lg_rt_fail(LG_NO_DEVICE, "cannot load the driver (%s); %s, or name its library in %s", reason,
                    driver->how_to_get, driver->variable);
}

static lg_status create(lg_device_kind kind, const char *path, lg_device **created) {
  *created = NULL;
  if (!lg_device_kind_name(kind))
    return lg_rt_fail(LG_INVALID, "there is no device kind %d", (int)kind);
  void *library = NULL;
  LG_RT_TRY(load_driver(drivers[kind], path, &library));
  lg_device *device = calloc(1, drivers[kind]->device_size);
  if (!device || pthread_mutex_init(&device->lock, NULL) != 0) {
    free(device);
    dlclose(library);
    return lg_rt_out_of_memory();
  }
  device->driver = drivers[kind];
  device->native = (lg_device_native){.driver = library};
  device->info = (lg_device_info){.name = device->texts.name,
                                  .architecture = device->texts.architecture,
                                  .pci_id = device->texts.pci_id,
                                  .kind = kind,
                                  .index = -1};
  *created = device;
  return LG_OK;
}

static lg_status keep_if_ok(lg_status status, lg_device **device) {
  if (status != LG_OK) {
    lg_device_close(*device);
    *device = NULL;
    return status;
  }
  for (char *digit = (*device)->texts.pci_id; *digit; digit++)
    *digit = (char)tolower((unsigned char)*digit);
  return LG_OK;
}

static lg_status start_and_describe(lg_device *device, int index, int *count) {
  LG_RT_TRY(device->driver->start(device, count));
  if (index < 0 || index >= *count)
    return lg_rt_fail(LG_NO_DEVICE, "there is no GPU %d: %s finds %d", index, device->driver->name, *count);
  device->info.index = index;
  return device->driver->describe(device, index);
}

lg_status lg_rt_device_probe(lg_device_kind kind, int index, const char *path, int *count, lg_device **device) {
  static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER; // a driver's start-up is process-wide
  LG_RT_TRY(create(kind, path, device));
  pthread_mutex_lock(&starting);
  lg_status status = start_and_describe(*device, index, count);
  pthread_mutex_unlock(&starting);
  return keep_if_ok(status, device);
}

lg_status lg_device_open_driver(lg_device_kind kind, int index, const char *driver, lg_device **device) {
  LG_RT_NEED(device);
  int count = 0;
  LG_RT_TRY(lg_rt_device_probe(kind, index, driver, &count, device));
  return keep_if_ok((*device)->driver->open(*device), device);
}

lg_status lg_device_open(lg_device_kind kind, int index, lg_device **device) {
  return lg_device_open_driver(kind, index, NULL, device);
}

static lg_status adopt(lg_device_kind kind, void *handle, void *stream, lg_device **device) {
  LG_RT_NEED(device);
  LG_RT_TRY(create(kind, NULL, device));
  (*device)->adopted = true;
  return keep_if_ok((*device)->driver->adopt(*device, handle, stream), device);
}

lg_status lg_device_adopt_hrx(void *hrx_device, void *hrx_stream, lg_device **device) {
  return adopt(LG_DEVICE_HRX, hrx_device, hrx_stream, device);
}

lg_status lg_device_adopt_cuda(void *cuda_context, void *cuda_stream, lg_device **device) {
  return adopt(LG_DEVICE_CUDA, cuda_context, cuda_stream, device);
}

lg_status lg_device_adopt_hip(int hip_device, void *hip_stream, lg_device **device) {
  return adopt(LG_DEVICE_HIP, &hip_device, hip_stream, device);
}

void lg_device_close(lg_device *device) {
  if (!device)
    return;
  device->driver->close(device);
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

static lg_status enter_locked(lg_device *device) {
  return device->driver->enter ? device->driver->enter(device) : LG_OK;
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
  if (enter_locked(device) != LG_OK || device->driver->synchronize(device) != LG_OK)
    lg_rt_fail(LG_OK, "%s", message);
}

void lg_rt_device_leave(lg_device *device) {
  if (device->driver->leave)
    device->driver->leave(device);
  pthread_mutex_unlock(&device->lock);
}

lg_status lg_rt_device_leave_with(lg_device *device, lg_status status) {
  lg_rt_device_leave(device);
  return status;
}

lg_status lg_rt_dispatch(lg_device *device, void *stream, const lg_rt_launch *launch) {
  lg_status status = device->driver->dispatch(device, stream, launch);
  return status == LG_OK ? LG_OK : lg_rt_fail(status, "%s: %s", launch->kernel->name, lg_status_message());
}

lg_status lg_rt_dispatch_all(lg_device *device, void *stream, const lg_rt_launch *launches, size_t count) {
  for (size_t i = 0; i < count; i++)
    LG_RT_TRY(lg_rt_dispatch(device, stream, &launches[i]));
  return LG_OK;
}

lg_status lg_device_synchronize(lg_device *device) {
  LG_RT_NEED(device);
  LG_RT_TRY(lg_rt_device_enter(device));
  return lg_rt_device_leave_with(device, device->driver->synchronize(device));
}
