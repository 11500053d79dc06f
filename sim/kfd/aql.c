// The command processor: HSA's packets, AMD's two of its own, and their signals.
#include "kfd/queues.h"

enum { VENDOR, INVALID, DISPATCH, BARRIER_AND, BARRIER_OR = 5 };
enum { VENDOR_PM4 = 1, VENDOR_BARRIER_VALUE = 2 };
enum { EQUAL, NOT_EQUAL, LESS, AT_LEAST };
enum { DEPENDENCIES = 5 };

// Each starts with the header, and ends with the signal of its completion.
typedef union {
  lg_aql_dispatch dispatch;
  struct {
    uint64_t header, signals[DEPENDENCIES];
  } barrier;
  struct {
    uint64_t header, signal;
    int64_t value, mask;
    uint32_t condition;
  } value_barrier;
} aql_packet;

// ROCr's amd_signal_t.
typedef struct {
  int64_t kind;
  _Atomic int64_t value;
  uint64_t mailbox;
  uint32_t event, reserved;
  uint64_t start_tick, end_tick;
} amd_signal;

static amd_signal *signal_at(uint64_t address) {
  return lg_kfd_bytes(address, sizeof(amd_signal));
}

static bool barrier_is_open(const aql_packet *packet, bool needs_all) {
  int given = 0, done = 0;
  for (int i = 0; i < DEPENDENCIES; i++)
    if (packet->barrier.signals[i]) {
      given++;
      done += signal_at(packet->barrier.signals[i])->value == 0;
    }
  return done == given || (done && !needs_all);
}

static bool value_barrier_is_open(const aql_packet *packet) {
  if (!packet->value_barrier.signal)
    return true;
  int64_t value = signal_at(packet->value_barrier.signal)->value & packet->value_barrier.mask;
  int64_t wanted = packet->value_barrier.value;
  switch (packet->value_barrier.condition) {
  case EQUAL:
    return value == wanted;
  case NOT_EQUAL:
    return value != wanted;
  case LESS:
    return value < wanted;
  case AT_LEAST:
    return value >= wanted;
  default:
    lg_kfd_fault("a barrier has the unknown condition %u", packet->value_barrier.condition);
  }
}

// Returns false if the packet is not written yet, or must wait.
static bool run_packet(const aql_packet *packet, uint64_t address) {
  unsigned type = packet->dispatch.header & UINT8_MAX, format = packet->dispatch.setup & UINT8_MAX;
  if (type == INVALID)
    return false;
  if (type == BARRIER_AND || type == BARRIER_OR)
    return barrier_is_open(packet, type == BARRIER_AND);
  if (type == VENDOR && format == VENDOR_BARRIER_VALUE)
    return value_barrier_is_open(packet);
  if (type == DISPATCH)
    lg_kfd_run_kernel(&packet->dispatch, address);
  else if (type != VENDOR || format != VENDOR_PM4) // with which ROCr only flushes caches
    lg_kfd_fault("an unknown AQL packet, of type %u and format %u", type, format);
  return true;
}

static void complete(amd_signal *signal, uint64_t start) {
  // The runtime may free the signal as soon as its value falls.
  uint32_t event = signal->mailbox ? signal->event : 0;
  signal->start_tick = start / LG_NANOSECONDS_A_TICK;
  signal->end_tick = lg_kfd_now() / LG_NANOSECONDS_A_TICK;
  signal->value--;
  if (event)
    (void)lg_kfd_set_event(event, true);
}

// The doorbell holds the number of the last packet written.
bool lg_step_aql(lg_ring *ring, uint64_t doorbell) {
  if (ring->position > doorbell)
    return false;
  uint64_t start = lg_kfd_now(), address = ring->address + ring->position * sizeof(aql_packet) % ring->bytes;
  aql_packet *packet = lg_kfd_bytes(address, sizeof *packet);
  if (!run_packet(packet, address))
    return false;
  uint64_t signal = packet->dispatch.signal;
  packet->dispatch.header = INVALID;
  *lg_kfd_counter(ring->read_pointer) = ++ring->position;
  if (signal)
    complete(signal_at(signal), start);
  return true;
}
