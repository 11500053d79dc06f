// The part of the amdgpu compute driver's interface that the stand-in serves. The numbers and layouts are those of
// Linux's <linux/kfd_ioctl.h>, which needs libdrm's headers and, on older systems, lacks calls that ROCr makes.
#ifndef LG_KFD_ABI_H
#define LG_KFD_ABI_H

#include <stdint.h>

enum { KFD_IOCTL_TYPE = 'K', KFD_MAJOR_VERSION = 1, KFD_MINOR_VERSION = 20 };

enum {
  KFD_GET_VERSION = 0x01,
  KFD_CREATE_QUEUE = 0x02,
  KFD_DESTROY_QUEUE = 0x03,
  KFD_SET_MEMORY_POLICY = 0x04,
  KFD_GET_CLOCK_COUNTERS = 0x05,
  KFD_UPDATE_QUEUE = 0x07,
  KFD_CREATE_EVENT = 0x08,
  KFD_DESTROY_EVENT = 0x09,
  KFD_SET_EVENT = 0x0a,
  KFD_RESET_EVENT = 0x0b,
  KFD_WAIT_EVENTS = 0x0c,
  KFD_SET_SCRATCH_BACKING = 0x11,
  KFD_GET_TILE_CONFIG = 0x12,
  KFD_SET_TRAP_HANDLER = 0x13,
  KFD_GET_APERTURES = 0x14,
  KFD_ACQUIRE_VM = 0x15,
  KFD_ALLOCATE = 0x16,
  KFD_FREE = 0x17,
  KFD_MAP = 0x18,
  KFD_UNMAP = 0x19,
  KFD_SET_CU_MASK = 0x1a,
  KFD_SHARE_RANGE = 0x20,
  KFD_SET_XNACK_MODE = 0x21,
  KFD_AVAILABLE_MEMORY = 0x23,
  KFD_RUNTIME_ENABLE = 0x25,
};

typedef struct {
  uint32_t major, minor;
} kfd_version;

typedef struct {
  uint64_t gpu, cpu, system, system_frequency;
} kfd_clocks;

typedef struct {
  uint64_t lds_base, lds_limit, scratch_base, scratch_limit, memory_base, memory_limit;
  uint32_t gpu_id, padding;
} kfd_aperture;

typedef struct {
  kfd_aperture *apertures;
  uint32_t count;
} kfd_apertures;

enum { KFD_VRAM = 1 << 0, KFD_USER_POINTER = 1 << 2 };
typedef struct {
  uint64_t address, size, handle;
  uint64_t offset; // in: the user's pointer, if one; out: where to map the device file
  uint32_t gpu_id, flags;
} kfd_allocation;

typedef struct {
  uint64_t handle, gpu_ids;
  uint32_t gpu_count, gpus_done;
} kfd_mapping;

enum { KFD_SET_ATTRIBUTES = 0 };
typedef struct {
  uint64_t address, size;
  uint32_t operation, attribute_count;
} kfd_shared_range;

enum { KFD_SDMA_QUEUE = 1, KFD_AQL_QUEUE = 2 };
typedef struct {
  uint64_t ring, write_pointer, read_pointer, doorbell_offset;
  uint32_t ring_bytes, gpu_id, type, percentage, priority, id;
} kfd_new_queue;

enum { KFD_MAX_EVENTS = 4096 };
typedef struct {
  uint64_t page_offset;
  uint32_t trigger, type, resets_itself, node, id, slot;
} kfd_new_event;

typedef struct {
  uint64_t age; // as the caller last saw it, or 0
  uint64_t exception[3], extension;
  uint32_t id, padding;
} kfd_awaited_event;

enum { KFD_WAIT_COMPLETE, KFD_WAIT_TIMEOUT };
typedef struct {
  kfd_awaited_event *events;
  uint32_t count, waits_for_all, milliseconds, result;
} kfd_wait;

#endif
