// A stand-in for the amdgpu kernel driver, so that AMD's own runtimes start with no GPU and run their queues on the
// simulator.
//
//   preload.c   libc's calls for /dev/kfd and /sys   drm.c      libdrm's calls
//   topology.c  the files that describe the GPU      ioctl.c    the driver's calls
//   memory.c    the GPU's page table                 events.c   interrupts, and waiting for them
//   queues.c    a thread that plays the GPU          aql.c, sdma.c, kernels.c   its packets
//
// One lock guards everything. A call holds it unless it is asleep, and the GPU holds it while it runs a packet.
#ifndef LG_KFD_DRIVER_H
#define LG_KFD_DRIVER_H

#include "kfd/abi.h"
#include "machine/memory.h"
#include "object/processors.h"

#include <pthread.h>
#include <stdio.h>
#include <time.h>

// Declares a function under the name of the library call that it replaces.
#define LG_REPLACES(name) __asm__(#name) __attribute__((visibility("default")))

enum { LG_GPU_ID = 4242, LG_RENDER_MINOR = 128, LG_NODES = 2, LG_NANOSECONDS_A_TICK = 10 };
#define LG_VRAM_BYTES (UINT64_C(32) << 30)

// /dev/kfd and the render node are one file in memory. Allocations follow these parts of it.
enum { LG_EVENT_PAGE_OFFSET = 1 << 20, LG_DOORBELL_OFFSET = 2 << 20, LG_ALLOCATIONS_OFFSET = 3 << 20 };

extern pthread_mutex_t lg_kfd_lock;

const lg_processor *lg_kfd_processor(void);
uint64_t lg_kfd_now(void); // in nanoseconds
// Gives up the lock until the condition is signalled, or until lg_kfd_now() reaches `deadline`, and then returns false.
bool lg_kfd_sleep(pthread_cond_t *condition, uint64_t deadline);
// Ends the process, as a fault of the GPU does.
__attribute__((format(printf, 1, 2))) _Noreturn void lg_kfd_fault(const char *format, ...);

// These take the lock themselves.
int lg_kfd_open(void);
bool lg_kfd_owns(int descriptor);
int lg_kfd_call(unsigned number, void *arguments);

// Returns false if the topology has no file of this name.
bool lg_kfd_describe(const char *name, FILE *file);

// A driver's call returns 0 or an errno.
void *lg_kfd_map_file(uint64_t offset, size_t size);
int lg_kfd_allocate(kfd_allocation *request);
int lg_kfd_free(uint64_t handle);
int lg_kfd_set_mapped(kfd_mapping *request, bool mapped);
int lg_kfd_share(const kfd_shared_range *request);
uint64_t lg_kfd_free_bytes(void);
// The mapping that holds a GPU address, or NULL, and the address at which it starts.
const lg_memory *lg_kfd_find(uint64_t address, uint64_t *start);
// Where the host finds these bytes. Faults unless they are mapped.
void *lg_kfd_bytes(uint64_t address, uint64_t size);

int lg_kfd_create_event(kfd_new_event *request);
int lg_kfd_destroy_event(uint32_t id);
int lg_kfd_set_event(uint32_t id, bool signalled);
int lg_kfd_wait(kfd_wait *request);

int lg_kfd_create_queue(kfd_new_queue *request);
int lg_kfd_destroy_queue(uint32_t id);
void lg_kfd_wake_gpu(void);

#endif
