// What a driver provides, and the device that the runtime keeps on top of it.
#ifndef LG_RT_DEVICE_H
#define LG_RT_DEVICE_H

#include "plan/plan.h"

#include <pthread.h>

// One launch of a loaded kernel, with nothing left to work out.
typedef struct {
  const lg_kernel *kernel;
  lg_rt_function function;
  uint32_t grid[3];
  lg_range bindings[LG_MAX_BINDINGS];
  uint32_t constants[LG_MAX_CONSTANTS];
} lg_rt_launch;

// Transfers are queued on the device's stream.
typedef struct {
  lg_status (*available)(lg_device *device, uint64_t *bytes);
  lg_status (*allocate)(lg_device *device, uint64_t size, void **handle);
  void (*free)(lg_device *device, void *handle);
  lg_status (*allocate_host)(lg_device *device, size_t size, void **data);
  void (*free_host)(lg_device *device, void *data);
  lg_status (*upload)(lg_device *device, lg_range range, const void *data);
  lg_status (*download)(lg_device *device, lg_range range, void *data);
  lg_status (*copy)(lg_device *device, lg_range to, lg_range from);
  lg_status (*fill)(lg_device *device, lg_range range, uint8_t value);
} lg_rt_memory_calls;

typedef struct {
  lg_status (*create)(lg_device *device, bool timed, void **event);
  void (*destroy)(lg_device *device, void *event);
  lg_status (*record)(lg_device *device, void *event);
  lg_status (*synchronize)(lg_device *device, void *event);
  lg_status (*wait)(lg_device *device, void *event); // for any device of this driver; NULL if the host must wait

  // Both are NULL if the GPU keeps no time. `hold` keeps the stream from going on for so long.
  lg_status (*elapsed)(lg_device *device, void *first, void *second, double *us);
  lg_status (*hold)(lg_device *device, uint32_t us);
} lg_rt_event_calls;

typedef struct {
  lg_status (*build)(lg_device *device, const lg_rt_launch *launches, size_t count, void **graph);
  lg_status (*launch)(lg_device *device, void *graph);
  void (*destroy)(lg_device *device, void *graph);
} lg_rt_graph_calls;

typedef struct {
  const char *name;
  const char *libraries[6], *variable; // the driver's usual names, best first, and the variable that overrides them
  const char *how_to_get;              // for a user who has none
  const char *extensions[3];           // of code objects, best first
  size_t device_size;                  // of the struct that starts with an lg_device
  bool handles_are_addresses;
  bool graphs_outlive_handles; // a graph may be destroyed while it runs

  // With the driver loaded: `start`, `describe` and `open` in turn, or `adopt` alone. A listing stops after `describe`.
  // `close` follows whatever was done, even after a failure.
  lg_status (*start)(lg_device *device, int *count);
  lg_status (*describe)(lg_device *device, int index);
  lg_status (*open)(lg_device *device);
  lg_status (*adopt)(lg_device *device, void *handle, void *stream);
  void (*close)(lg_device *device);

  // Optional: they bracket each use of the calls below, under the device's lock.
  lg_status (*enter)(lg_device *device);
  void (*leave)(lg_device *device);

  // The code has a NUL after it, and outlives the module.
  lg_status (*load)(lg_device *device, char *code, size_t size, void **module);
  void (*unload)(lg_device *device, void *module);
  lg_status (*find)(lg_device *device, void *module, const lg_kernel *kernel, void **handle);
  lg_status (*dispatch)(lg_device *device, void *stream, const lg_rt_launch *launch);
  lg_status (*synchronize)(lg_device *device);

  const lg_rt_memory_calls *memory;
  const lg_rt_event_calls *events;
  const lg_rt_graph_calls *graphs;
} lg_rt_driver;

extern const lg_rt_driver lg_rt_hrx, lg_rt_cuda, lg_rt_hip;

typedef struct {
  char name[256], architecture[128], pci_id[32];
} lg_rt_device_texts;

struct lg_device {
  const lg_rt_driver *driver;
  lg_device_native native;
  lg_device_info info;
  lg_rt_device_texts texts; // what `info` points to
  uint32_t shared_limit;    // dynamic shared bytes a workgroup
  uint64_t allocated;       // bytes in its buffers
  bool adopted;
  pthread_mutex_t lock; // streams are not thread-safe, and an op's dispatches must stay together
};

// Loads and starts the driver, and describes one of its GPUs without opening it. `path` is NULL for the usual driver.
// `count` is how many GPUs it has, if it starts. The caller closes the device.
lg_status lg_rt_device_probe(lg_device_kind kind, int index, const char *path, int *count, lg_device **device);

// Each success is owed a lg_rt_device_leave.
lg_status lg_rt_device_enter(lg_device *device);
void lg_rt_device_leave(lg_device *device);
lg_status lg_rt_device_leave_with(lg_device *device, lg_status status);

// For destructors: enters and waits for the work so far. Always owed a lg_rt_device_leave, and keeps the status
// message, which the caller may be about to show.
void lg_rt_device_enter_idle(lg_device *device);

// Both need the device entered.
lg_status lg_rt_dispatch(lg_device *device, void *stream, const lg_rt_launch *launch);
lg_status lg_rt_dispatch_all(lg_device *device, void *stream, const lg_rt_launch *launches, size_t count);

bool lg_rt_ranges_overlap(const lg_device *device, lg_range a, lg_range b);

// Fails with LG_WRONG_TARGET unless the GPU can run code for this target.
lg_status lg_rt_check_target(const lg_device_info *device, const char *target);

typedef struct {
  const char *name;
  size_t offset; // of its pointer in the table
} lg_rt_symbol;

// NULL, or the name of the first that the driver lacks.
const char *lg_rt_resolve(void *driver, const lg_rt_symbol *symbols, size_t count, void *table);

#endif
