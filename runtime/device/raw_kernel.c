// Kernels from outside any library, such as the benchmark's streaming floor.
#include "device.h"

#include <stdlib.h>
#include <string.h>

struct lg_raw_kernel {
  lg_device *device;
  lg_kernel kernel;
  lg_rt_function function;
  _Alignas(max_align_t) char code[];
};

static lg_status load(lg_raw_kernel *raw, size_t size) {
  lg_device *device = raw->device;
  void *module = NULL;
  LG_RT_TRY(device->driver->load(device, raw->code, size, &module));
  raw->function.module = module;
  return device->driver->find(device, module, &raw->kernel, &raw->function.handle);
}

lg_status lg_raw_kernel_load(lg_device *device, const void *code, size_t size, const lg_kernel *kernel,
                             lg_raw_kernel **loaded) {
  *loaded = NULL;
  if (kernel->binding_count > LG_MAX_BINDINGS || kernel->constant_count > LG_MAX_CONSTANTS)
    return lg_rt_fail(LG_INVALID, "%s has too many arguments", kernel->name);
  lg_raw_kernel *raw = calloc(1, sizeof *raw + size + 1);
  if (!raw)
    return lg_rt_out_of_memory();
  raw->device = device;
  raw->kernel = *kernel;
  memcpy(raw->code, code, size);
  lg_status status = lg_rt_device_enter(device);
  if (status == LG_OK) {
    status = load(raw, size);
    lg_rt_device_leave(device);
  }
  if (status != LG_OK) {
    lg_raw_kernel_destroy(raw);
    return lg_rt_fail(status, "%s: %s", kernel->name, lg_status_message());
  }
  *loaded = raw;
  return LG_OK;
}

lg_status lg_raw_kernel_launch(lg_raw_kernel *raw, const uint32_t grid[3], const lg_range *bindings,
                               const uint32_t *constants) {
  lg_rt_launch launch = {&raw->kernel, raw->function, {grid[0], grid[1], grid[2]}, {{0}}, {0}};
  for (uint32_t i = 0; i < raw->kernel.binding_count; i++)
    launch.bindings[i] = bindings[i];
  for (uint32_t i = 0; i < raw->kernel.constant_count; i++)
    launch.constants[i] = constants[i];
  lg_device *device = raw->device;
  LG_RT_TRY(lg_rt_device_enter(device));
  return lg_rt_device_leave_with(device, lg_rt_dispatch(device, device->native.stream, &launch));
}

void lg_raw_kernel_destroy(lg_raw_kernel *raw) {
  if (raw && raw->function.module) {
    lg_rt_device_enter_idle(raw->device);
    raw->device->driver->unload(raw->device, raw->function.module);
    lg_rt_device_leave(raw->device);
  }
  free(raw);
}
