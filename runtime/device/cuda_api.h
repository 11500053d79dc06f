// The part of the CUDA driver's ABI that the runtime calls. Signatures and values are those of NVIDIA's cuda.h; where
// that is installed, a test compares them.
#ifndef LG_RT_CUDA_API_H
#define LG_RT_CUDA_API_H

#include <stddef.h>

// The test defines these as cuda.h's own types.
#ifndef LG_CU_TYPES_GIVEN
typedef unsigned CUresult, CUdevice_attribute, CUfunction_attribute, CUjit_option, CUstreamCaptureMode;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct lg_cu_launch_config CUlaunchConfig;
#endif

// X(name, value)
// clang-format off
#define LG_CU_VALUES(X) \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2) \
  X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
  X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
  X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8) \
  X(CU_JIT_ERROR_LOG_BUFFER, 5) \
  X(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6) \
  X(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6) \
  X(CU_STREAM_CAPTURE_MODE_RELAXED, 2) \
  X(CU_STREAM_NON_BLOCKING, 1)

// X(name, parameters); each returns a CUresult.
#define LG_CU_CALLS(X) \
  X(cuInit, (unsigned flags)) \
  X(cuGetErrorString, (CUresult error, const char **text)) \
  X(cuDeviceGetCount, (int *count)) \
  X(cuDeviceGet, (CUdevice *device, int index)) \
  X(cuDeviceGetName, (char *name, int size, CUdevice device)) \
  X(cuDeviceGetAttribute, (int *value, CUdevice_attribute attribute, CUdevice device)) \
  X(cuDeviceTotalMem_v2, (size_t *bytes, CUdevice device)) \
  X(cuDevicePrimaryCtxRetain, (CUcontext *context, CUdevice device)) \
  X(cuDevicePrimaryCtxRelease_v2, (CUdevice device)) \
  X(cuCtxGetCurrent, (CUcontext *context)) \
  X(cuCtxGetDevice, (CUdevice *device)) \
  X(cuCtxPushCurrent_v2, (CUcontext context)) \
  X(cuCtxPopCurrent_v2, (CUcontext *context)) \
  X(cuStreamCreate, (CUstream *stream, unsigned flags)) \
  X(cuStreamSynchronize, (CUstream stream)) \
  X(cuStreamDestroy_v2, (CUstream stream)) \
  X(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *mode)) \
  X(cuMemAlloc_v2, (CUdeviceptr *address, size_t size)) \
  X(cuMemFree_v2, (CUdeviceptr address)) \
  X(cuMemcpyHtoDAsync_v2, (CUdeviceptr address, const void *data, size_t size, CUstream stream)) \
  X(cuMemcpyDtoHAsync_v2, (void *data, CUdeviceptr address, size_t size, CUstream stream)) \
  X(cuMemsetD8Async, (CUdeviceptr address, unsigned char value, size_t size, CUstream stream)) \
  X(cuModuleLoadDataEx, (CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values)) \
  X(cuModuleUnload, (CUmodule module)) \
  X(cuModuleGetFunction, (CUfunction *function, CUmodule module, const char *name)) \
  X(cuFuncGetAttribute, (int *value, CUfunction_attribute attribute, CUfunction function)) \
  X(cuFuncSetAttribute, (CUfunction function, CUfunction_attribute attribute, int value)) \
  X(cuLaunchKernelEx, (const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra))
// clang-format on

#define LG_CU_ENUMERATOR(name, value) LG_##name = (value),
enum { LG_CU_VALUES(LG_CU_ENUMERATOR) };

typedef struct {
  unsigned id;
  _Alignas(8) int value[16]; // a union of 64 bytes
} lg_cu_launch_attribute;

typedef struct lg_cu_launch_config {
  unsigned grid[3], block[3], shared_bytes;
  CUstream stream;
  lg_cu_launch_attribute *attributes;
  unsigned attribute_count;
} lg_cu_launch_config;

#endif
