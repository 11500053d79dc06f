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
typedef struct CUevent_st *CUevent;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphExec_st *CUgraphExec;
typedef struct lg_cu_launch_config CUlaunchConfig;
#endif

// X(name, value)
// clang-format off
#define LG_CU_VALUES(X) \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2) \
  X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
  X(CU_DEVICE_ATTRIBUTE_INTEGRATED, 18) \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
  X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
  X(CU_EVENT_DISABLE_TIMING, 2) \
  X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8) \
  X(CU_JIT_ERROR_LOG_BUFFER, 5) \
  X(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6) \
  X(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6) \
  X(CU_MEMHOSTALLOC_PORTABLE, 1) \
  X(CU_STREAM_CAPTURE_MODE_RELAXED, 2) \
  X(CU_STREAM_NON_BLOCKING, 1)

// X(name, HIP's name, parameters): the calls that HIP has too, with the same values. Each returns a CUresult.
#define LG_CU_LIKE_CALLS(X) \
  X(cuInit, hipInit, (unsigned flags)) \
  X(cuGetErrorString, hipDrvGetErrorString, (CUresult error, const char **text)) \
  X(cuDeviceGetCount, hipGetDeviceCount, (int *count)) \
  X(cuDeviceGetName, hipDeviceGetName, (char *name, int size, CUdevice device)) \
  X(cuDeviceGetPCIBusId, hipDeviceGetPCIBusId, (char *id, int size, CUdevice device)) \
  X(cuDeviceTotalMem_v2, hipDeviceTotalMem, (size_t *bytes, CUdevice device)) \
  X(cuStreamCreate, hipStreamCreateWithFlags, (CUstream *stream, unsigned flags)) \
  X(cuStreamSynchronize, hipStreamSynchronize, (CUstream stream)) \
  X(cuStreamDestroy_v2, hipStreamDestroy, (CUstream stream)) \
  X(cuModuleGetFunction, hipModuleGetFunction, (CUfunction *function, CUmodule module, const char *name)) \
  X(cuModuleUnload, hipModuleUnload, (CUmodule module)) \
  X(cuMemGetInfo_v2, hipMemGetInfo, (size_t *unused, size_t *total)) \
  X(cuMemAlloc_v2, hipMalloc, (CUdeviceptr *address, size_t size)) \
  X(cuMemFree_v2, hipFree, (CUdeviceptr address)) \
  X(cuMemHostAlloc, hipHostMalloc, (void **data, size_t size, unsigned flags)) \
  X(cuMemFreeHost, hipHostFree, (void *data)) \
  X(cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync, (CUdeviceptr address, const void *data, size_t size, CUstream stream)) \
  X(cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, (void *data, CUdeviceptr address, size_t size, CUstream stream)) \
  X(cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync, (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)) \
  X(cuMemsetD8Async, hipMemsetD8Async, (CUdeviceptr address, unsigned char value, size_t size, CUstream stream)) \
  X(cuEventCreate, hipEventCreateWithFlags, (CUevent *event, unsigned flags)) \
  X(cuEventRecord, hipEventRecord, (CUevent event, CUstream stream)) \
  X(cuEventSynchronize, hipEventSynchronize, (CUevent event)) \
  X(cuEventElapsedTime, hipEventElapsedTime, (float *ms, CUevent first, CUevent second)) \
  X(cuEventDestroy_v2, hipEventDestroy, (CUevent event)) \
  X(cuLaunchHostFunc, hipLaunchHostFunc, (CUstream stream, void (*function)(void *), void *argument)) \
  X(cuStreamWaitEvent, hipStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags)) \
  X(cuThreadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *mode)) \
  X(cuStreamBeginCapture_v2, hipStreamBeginCapture, (CUstream stream, CUstreamCaptureMode mode)) \
  X(cuStreamEndCapture, hipStreamEndCapture, (CUstream stream, CUgraph *graph)) \
  X(cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags, \
    (CUgraphExec *executable, CUgraph graph, unsigned long long flags)) \
  X(cuGraphDestroy, hipGraphDestroy, (CUgraph graph)) \
  X(cuGraphLaunch, hipGraphLaunch, (CUgraphExec executable, CUstream stream)) \
  X(cuGraphExecDestroy, hipGraphExecDestroy, (CUgraphExec executable))

// X(name, parameters): CUDA's own.
#define LG_CU_CALLS(X) \
  X(cuDriverGetVersion, (int *version)) \
  X(cuDeviceGet, (CUdevice *device, int index)) \
  X(cuDeviceGetAttribute, (int *value, CUdevice_attribute attribute, CUdevice device)) \
  X(cuDevicePrimaryCtxRetain, (CUcontext *context, CUdevice device)) \
  X(cuDevicePrimaryCtxRelease_v2, (CUdevice device)) \
  X(cuCtxGetCurrent, (CUcontext *context)) \
  X(cuCtxGetDevice, (CUdevice *device)) \
  X(cuCtxPushCurrent_v2, (CUcontext context)) \
  X(cuCtxPopCurrent_v2, (CUcontext *context)) \
  X(cuModuleLoadDataEx, (CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values)) \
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
