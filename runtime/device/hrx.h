// A device of libhrx, as its files share it.
#ifndef LG_RT_HRX_H
#define LG_RT_HRX_H

#include "device.h"
#include "hrx_api.h"

// libhrx has changed signatures under the same names and version number. Only the symbols that came with each change
// tell which a library has, so each group of calls is resolved only where it is certain, and is otherwise NULL.
typedef struct {
  lg_device base;
  void *queue; // that of the stream; NULL in a libhrx without queues
#define LG_RT_POINTER(result, name, parameters) result(*name) parameters; // NOLINT(bugprone-macro-parentheses)
  LG_HRX_CALLS(LG_RT_POINTER)
  struct {
    LG_HRX_CALLS_WITHOUT_QUEUES(LG_RT_POINTER)
  } without_queues;
  struct {
    LG_HRX_CALLS_WITH_QUEUES(LG_RT_POINTER)
  } with_queues;
  LG_HRX_GLOBAL_START(LG_RT_POINTER)
  LG_HRX_GROUP_START(LG_RT_POINTER)
} lg_rt_hrx_device;

static inline lg_rt_hrx_device *lg_rt_hrx_of(lg_device *device) {
  return (lg_rt_hrx_device *)device;
}

// Turns a failure into ours, and frees it. `call` may start with its group's name.
lg_status lg_rt_hrx_check(lg_device *device, const char *call, lg_hrx_status failure);
#define LG_RT_HRX_CALL(name, ...) lg_rt_hrx_check(device, #name, lg_rt_hrx_of(device)->name(__VA_ARGS__))

// hrx_open.c
lg_status lg_rt_hrx_start(lg_device *device, int *count);
lg_status lg_rt_hrx_describe(lg_device *device, int index);
lg_status lg_rt_hrx_open(lg_device *device);
lg_status lg_rt_hrx_adopt(lg_device *device, void *handle, void *stream);
void lg_rt_hrx_close(lg_device *device);

// hrx_memory.c
extern const lg_rt_memory_calls lg_rt_hrx_memory;

#endif
