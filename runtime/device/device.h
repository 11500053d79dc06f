// What a kind of device provides.
#ifndef LG_RT_DEVICE_H
#define LG_RT_DEVICE_H

#include "plan/plan.h"

#include <pthread.h>

typedef struct {
  const char *library, *variable; // the driver's usual name, and the variable that overrides it
  const char *extensions[3];      // of code objects, best first
  size_t device_size;             // of the struct that starts with an lg_device

  // With the driver loaded. `close` follows either, even after a failure.
  lg_status (*open)(lg_device *device, int index);
  lg_status (*adopt)(lg_device *device, void *handle, void *stream);
  void (*close)(lg_device *device);

  // 0 if code for this target cannot run on the device; higher is better.
  int (*fit)(const lg_device *device, const char *target);

  // Optional: they bracket each use of the calls below, under the device's lock.
  lg_status (*enter)(lg_device *device);
  void (*leave)(lg_device *device);

  lg_status (*synchronize)(lg_device *device);
  lg_status (*allocate)(lg_device *device, uint64_t size, void **handle);
  void (*free)(lg_device *device, void *handle);
  lg_status (*write)(lg_device *device, lg_range range, const void *data);
  lg_status (*read)(lg_device *device, lg_range range, void *data);
  lg_status (*fill)(lg_device *device, lg_range range, uint8_t value);

  // The code has a NUL after it, and outlives the module.
  lg_status (*load)(lg_device *device, const char *code, size_t size, void **module);
  void (*unload)(lg_device *device, void *module);
  lg_status (*find)(lg_device *device, void *module, const lg_kernel *kernel, void **handle);
  lg_status (*dispatch)(lg_device *device, const lg_kernel *kernel, lg_rt_function function, const uint32_t grid[3],
                        const lg_range *bindings, const uint32_t *constants);
} lg_rt_backend;

extern const lg_rt_backend lg_rt_hrx, lg_rt_cuda;

struct lg_device {
  const lg_rt_backend *backend;
  lg_device_native native;
  lg_device_info info;
  uint32_t shared_limit; // dynamic shared bytes a workgroup
  bool adopted;
  pthread_mutex_t lock; // streams are not thread-safe, and an op's dispatches must stay together
  char name[256], architecture[128];
};

// Each success is owed a lg_rt_device_leave.
lg_status lg_rt_device_enter(lg_device *device);
void lg_rt_device_leave(lg_device *device);

// For destructors: enters and waits for the work so far. Always owed a lg_rt_device_leave, and keeps the status
// message, which the caller may be about to show.
void lg_rt_device_enter_idle(lg_device *device);

typedef struct {
  const char *name;
  size_t offset; // of its pointer in the table
} lg_rt_symbol;

// NULL, or the name of the first that the driver lacks.
const char *lg_rt_resolve(void *driver, const lg_rt_symbol *symbols, size_t count, void *table);

#endif
