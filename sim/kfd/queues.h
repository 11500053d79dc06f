// The GPU's queues: rings of packets in its memory, which the runtime fills while the GPU reads.
#ifndef LG_KFD_QUEUES_H
#define LG_KFD_QUEUES_H

#include "kfd/driver.h"

#include <stdatomic.h>

typedef struct lg_ring {
  // Runs the next packet, and returns true, unless there is none or it must still wait.
  bool (*step)(struct lg_ring *ring, uint64_t doorbell);
  uint64_t address, bytes, read_pointer;
  uint64_t position; // in packets for AQL, and in bytes for SDMA
} lg_ring;

bool lg_step_aql(lg_ring *ring, uint64_t doorbell);
bool lg_step_sdma(lg_ring *ring, uint64_t doorbell);

// HSA's kernel dispatch packet.
typedef struct {
  _Atomic uint16_t header;
  uint16_t setup, workgroup_size[3], reserved0;
  uint32_t items[3], scratch_bytes, lds_bytes;
  uint64_t descriptor, arguments, reserved1, signal;
} lg_aql_dispatch;

// `address` is the packet's own.
void lg_kfd_run_kernel(const lg_aql_dispatch *packet, uint64_t address);

static inline _Atomic uint64_t *lg_kfd_counter(uint64_t address) {
  return lg_kfd_bytes(address, sizeof(uint64_t));
}

#endif
