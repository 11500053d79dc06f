// HIP copies much of the CUDA driver's interface under other names. This is the part that both devices share: streams,
// memory, events and graphs.
#ifndef LG_RT_CUDA_LIKE_H
#define LG_RT_CUDA_LIKE_H

#include "cuda_api.h"
#include "device.h"

// The start of a CUDA or a HIP device. Each call goes by CUDA's name.
typedef struct {
  lg_device base;
  CUstream recorder; // graphs are captured here, where no other work can come between
#define LG_RT_POINTER(name, hip_name, parameters) CUresult(*name) parameters; // NOLINT(bugprone-macro-parentheses)
  LG_CU_LIKE_CALLS(LG_RT_POINTER)
} lg_rt_cuda_like;

// NULL, or the name of the first call that the driver lacks.
const char *lg_rt_cuda_like_resolve(lg_device *device);

lg_status lg_rt_cuda_like_check(lg_device *device, const char *call, CUresult result);

// Makes a shared call, and names it in a failure as this device's driver does.
#define LG_RT_LIKE_CALL(name, ...)                                                                                     \
  lg_rt_cuda_like_check(device, lg_rt_cuda_like_name(device, offsetof(lg_rt_cuda_like, name)),                         \
                        ((lg_rt_cuda_like *)device)->name(__VA_ARGS__))
const char *lg_rt_cuda_like_name(const lg_device *device, size_t offset);

// The device's name, memory and PCI address.
lg_status lg_rt_cuda_like_describe(lg_device *device, CUdevice ordinal);

lg_status lg_rt_cuda_like_create_stream(lg_device *device);
void lg_rt_cuda_like_destroy_streams(lg_device *device);
lg_status lg_rt_cuda_like_synchronize(lg_device *device);
void lg_rt_cuda_like_unload(lg_device *device, void *module);

// A first launch may come while the caller captures the stream into a graph. Loading allocates, which would end a
// capture in any mode but the relaxed one. `restore` passes `status` on.
lg_status lg_rt_cuda_like_relax_capture(lg_device *device, CUstreamCaptureMode *before);
lg_status lg_rt_cuda_like_restore_capture(lg_device *device, CUstreamCaptureMode before, lg_status status);

static inline CUdeviceptr lg_rt_address(lg_range range) {
  return (uintptr_t)range.handle + range.offset;
}

extern const lg_rt_memory_calls lg_rt_cuda_like_memory;
extern const lg_rt_event_calls lg_rt_cuda_like_events;
extern const lg_rt_graph_calls lg_rt_cuda_like_graphs;

#endif
