// The copy engine: the SDMA packets that ROCr writes. Each function runs one, and gives its length in words, or 0 if it
// must wait.
#include "kfd/queues.h"

#include <string.h>

// An opcode, with its sub-opcode in the second byte.
enum {
  NOP = 0,
  LINEAR_COPY = 1,
  FENCE = 5,
  TRAP = 6,
  POLL = 8,
  ATOMIC = 10,
  FILL = 11,
  TIMESTAMP = 13 | 2 << 8,
  CACHE_CONTROL = 17 | 1 << 8,
};
enum { COUNT_MASK = (1 << 30) - 1, WORD_BYTES = 4 };

static uint64_t wide(const uint32_t *words) {
  return words[0] | (uint64_t)words[1] << 32;
}

static _Atomic uint32_t *word_at(uint64_t address) {
  return lg_kfd_bytes(address, WORD_BYTES);
}

static unsigned copy(const uint32_t *packet) {
  size_t size = (packet[1] & COUNT_MASK) + 1;
  memmove(lg_kfd_bytes(wide(packet + 5), size), lg_kfd_bytes(wide(packet + 3), size), size);
  return 7;
}

static unsigned fill(const uint32_t *packet) {
  size_t count = (packet[4] & COUNT_MASK) / WORD_BYTES + 1;
  uint32_t *words = lg_kfd_bytes(wide(packet + 1), count * WORD_BYTES);
  for (size_t i = 0; i < count; i++)
    words[i] = packet[3];
  return 5;
}

// ROCr waits for a word of memory to equal a value, or uses the packet on a register to flush a cache.
static unsigned poll(const uint32_t *packet) {
  bool is_memory = packet[0] >> 31;
  return is_memory && (*word_at(wide(packet + 1)) & packet[4]) != packet[3] ? 0 : 6;
}

static unsigned run_packet(const uint32_t *packet) {
  enum { NOP_COUNT_MASK = (1 << 14) - 1, EVENT_MASK = (1 << 28) - 1 };
  switch (packet[0] & UINT16_MAX) {
  case NOP:
    return 1 + (packet[0] >> 16 & NOP_COUNT_MASK);
  case LINEAR_COPY:
    return copy(packet);
  case FILL:
    return fill(packet);
  case POLL:
    return poll(packet);
  case FENCE:
    *word_at(wide(packet + 1)) = packet[3];
    return 4;
  case TRAP:
    (void)lg_kfd_set_event(packet[1] & EVENT_MASK, true);
    return 2;
  case ATOMIC: // always an addition to a signal
    *lg_kfd_counter(wide(packet + 1)) += wide(packet + 3);
    return 8;
  case TIMESTAMP:
    *lg_kfd_counter(wide(packet + 1)) = lg_kfd_now() / LG_NANOSECONDS_A_TICK;
    return 3;
  case CACHE_CONTROL:
    return 5;
  default:
    lg_kfd_fault("an unknown SDMA packet, which starts with 0x%x", packet[0]);
  }
}

// The doorbell holds the count of bytes written. No packet wraps round the ring.
bool lg_step_sdma(lg_ring *ring, uint64_t doorbell) {
  if (ring->position >= doorbell)
    return false;
  uint64_t words = run_packet(lg_kfd_bytes(ring->address + ring->position % ring->bytes, WORD_BYTES));
  *lg_kfd_counter(ring->read_pointer) = ring->position += words * WORD_BYTES;
  return words != 0;
}
