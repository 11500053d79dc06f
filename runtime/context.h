// A library's kernels on a device.
#ifndef LG_RT_CONTEXT_H
#define LG_RT_CONTEXT_H

#include "device/device.h"

struct lg_context {
  lg_device *device;
  const lg_library *library;
  lg_planner *planner;
  lg_buffer counters;           // LG_COUNTERS
  struct lg_rt_object *objects; // those loaded. The device's lock guards them, and each kernel's `function`

  pthread_mutex_t graph_lock; // guards the rest, and the context's graphs. It is taken before the device's
  lg_buffer scratch;          // all its graphs keep their workspace and their moved values here
  uint64_t scratch_moves;
};

#endif
