#include "machine/fences.h"

#include <stdlib.h>

enum { WIDEST_STORE = 16 };

typedef struct {
  unsigned wave;
  lg_store store;
} wave_store;

typedef struct {
  uintptr_t at;
  unsigned size, wave;
} lane_store;

// Stores may stay in flight over a whole loop of barriers, while few phases read their bytes. So a barrier only copies
// them, and the first check after it sorts them by address.
struct lg_unfenced_stores {
  wave_store *stores;
  lane_store *sorted;
  size_t store_count, sorted_count;
};

static struct lg_unfenced_stores *unfenced_of(const lg_wave *wave) {
  lg_machine *machine = wave->machine;
  size_t most = (size_t)LG_QUEUE_SIZE * machine->most_waves;
  if (!machine->unfenced && (machine->unfenced = calloc(1, sizeof *machine->unfenced))) {
    machine->unfenced->stores = malloc(most * sizeof(wave_store));
    machine->unfenced->sorted = malloc(most * machine->lanes * sizeof(lane_store));
  }
  if (!machine->unfenced || !machine->unfenced->stores || !machine->unfenced->sorted)
    lg_fault(wave, LG_WHOLE_WAVE, "out of memory");
  return machine->unfenced;
}

void lg_forget_unfenced_stores(lg_machine *machine) {
  if (machine->unfenced)
    machine->unfenced->store_count = machine->unfenced->sorted_count = 0;
}

void lg_free_unfenced_stores(lg_machine *machine) {
  if (machine->unfenced) {
    free(machine->unfenced->stores);
    free(machine->unfenced->sorted);
  }
  free(machine->unfenced);
}

void lg_note_unfenced_stores(lg_machine *machine) {
  // A workgroup on one compute unit has one cache, which keeps its accesses in order. CDNA has no other mode.
  enum { SPANS_TWO_COMPUTE_UNITS = 1 << 29 };
  lg_forget_unfenced_stores(machine);
  if (!(machine->program->kernel->descriptor.rsrc1 & SPANS_TWO_COMPUTE_UNITS))
    return;
  for (const lg_wave *wave = machine->waves; wave != machine->waves + machine->wave_count; wave++) {
    const lg_queue *queue = &wave->queues[LG_STORE_QUEUE];
    for (uint32_t i = queue->finished; i != queue->issued; i++) {
      struct lg_unfenced_stores *unfenced = unfenced_of(wave);
      if (wave->stores[i % LG_QUEUE_SIZE].lanes)
        unfenced->stores[unfenced->store_count++] = (wave_store){wave->index, wave->stores[i % LG_QUEUE_SIZE]};
    }
  }
}

bool lg_others_have_unfenced_stores(const lg_wave *wave) {
  const struct lg_unfenced_stores *unfenced = wave->machine->unfenced;
  for (size_t i = 0; unfenced && i < unfenced->store_count; i++)
    if (unfenced->stores[i].wave != wave->index)
      return true;
  return false;
}

static int by_address(const void *left, const void *right) {
  const lane_store *a = left, *b = right;
  return (a->at > b->at) - (a->at < b->at);
}

static void sort(struct lg_unfenced_stores *unfenced) {
  for (const wave_store *next = unfenced->stores; next != unfenced->stores + unfenced->store_count; next++)
    LG_EACH_LANE(lane, next->store.lanes) {
      unfenced->sorted[unfenced->sorted_count++] =
          (lane_store){(uintptr_t)next->store.at[lane], next->store.size, next->wave};
    }
  qsort(unfenced->sorted, unfenced->sorted_count, sizeof(lane_store), by_address);
}

static size_t first_after(const struct lg_unfenced_stores *unfenced, uintptr_t address) {
  size_t low = 0;
  for (size_t high = unfenced->sorted_count; low < high;) {
    size_t middle = (low + high) / 2;
    if (unfenced->sorted[middle].at > address)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

void lg_check_fenced(const lg_wave *wave, unsigned lane, const uint8_t *at, unsigned size) {
  struct lg_unfenced_stores *unfenced = wave->machine->unfenced;
  if (!unfenced || !unfenced->store_count)
    return;
  if (!unfenced->sorted_count)
    sort(unfenced);
  uintptr_t start = (uintptr_t)at;
  const lane_store *end = unfenced->sorted + unfenced->sorted_count;
  for (const lane_store *store = unfenced->sorted + first_after(unfenced, start - WIDEST_STORE);
       store != end && store->at < start + size; store++)
    if (store->wave != wave->index && start < store->at + store->size)
      lg_fault(wave, (int)lane, "a race: wave %u stored these bytes, and the barrier did not fence global memory",
               store->wave);
}
