// What holds for an AMD GPU under either of its drivers.
#ifndef LG_RT_AMD_H
#define LG_RT_AMD_H

#include "device.h"

// Fails with LG_NO_DEVICE: the driver's own reason, and what the user can do about it.
lg_status lg_rt_amd_no_gpu(const lg_device *device, const char *reason);

bool lg_rt_amd_is_integrated(const char *architecture);

// A code object for a family of processors, such as gfx11-generic.
bool lg_rt_amd_is_generic(const char *code, size_t size);

// Labels a code object of version 6 as version 5, unless it is generic: that is all that version 6 added.
void lg_rt_amd_label_version_5(char *code, size_t size);

// The size of a kernel's arguments, by its descriptor. False if the code object has no such kernel.
bool lg_rt_amd_argument_bytes(const char *code, size_t size, const char *kernel, uint32_t *bytes);

#endif
