// The part of HIP's ABI that CUDA's lacks. Signatures and values are those of hip_runtime_api.h in ROCm 6 and 7.
#ifndef LG_RT_HIP_API_H
#define LG_RT_HIP_API_H

#include "cuda_api.h"

enum {
  LG_HIP_ERROR_NO_BINARY_FOR_GPU = 209,
  LG_HIP_DEVICE_ATTRIBUTE_INTEGRATED = 16,
  LG_HIP_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 63,
  LG_HIP_DEVICE_ATTRIBUTE_WARP_SIZE = 87,
  LG_HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0,
  LG_HIP_LAUNCH_PARAM_BUFFER_POINTER = 1,
  LG_HIP_LAUNCH_PARAM_BUFFER_SIZE = 2,
  LG_HIP_LAUNCH_PARAM_END = 3,
};

// hipDeviceProp_tR0600, whose name pins its layout.
typedef struct {
  _Alignas(8) char before[1160];
  char architecture[256];
  char after[56];
} lg_hip_properties;

// X(name, parameters); each returns a hipError_t.
// clang-format off
#define LG_HIP_CALLS(X) \
  X(hipRuntimeGetVersion, (int *version)) \
  X(hipGetDevicePropertiesR0600, (lg_hip_properties *properties, int device)) \
  X(hipDeviceGetAttribute, (int *value, unsigned attribute, int device)) \
  X(hipGetDevice, (int *device)) \
  X(hipSetDevice, (int device)) \
  X(hipModuleLoadData, (CUmodule *module, const void *image)) \
  X(hipFuncGetAttribute, (int *value, unsigned attribute, CUfunction function)) \
  X(hipModuleLaunchKernel, (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, \
    unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **arguments, void **extra))
// clang-format on

#endif
