#include "machine/handover.h"

#include "machine/fences.h"
#include "machine/instruction.h"

#include <stdlib.h>

static void append(lg_machine *machine, lg_byte_list *list, lg_released_bytes entry) {
  if (list->count == list->capacity) {
    size_t capacity = 2 * list->capacity + LG_QUEUE_SIZE;
    lg_released_bytes *entries = realloc(list->entries, capacity * sizeof *entries);
    if (!entries)
      lg_fault_in_code(machine, machine->program->kernel->entry, "out of memory");
    *list = (lg_byte_list){entries, list->count, capacity};
  }
  list->entries[list->count++] = entry;
}

void lg_note_written_line(lg_machine *machine, lg_line *line) {
  append(machine, &machine->handover.written, (lg_released_bytes){.line = line});
}

static bool has_in_flight(const lg_wave *wave, bool atomics_only) {
  for (const lg_queue *queue = &wave->queues[LG_LOAD_QUEUE]; queue <= &wave->queues[LG_STORE_QUEUE]; queue++)
    for (uint32_t i = queue->finished; i != queue->issued; i++) {
      const lg_instruction *instruction = queue->entries[i % LG_QUEUE_SIZE];
      if (instruction->unit == LG_GLOBAL_UNIT &&
          (atomics_only ? instruction->memory.kind == LG_ATOMIC : instruction->memory.kind != LG_READ))
        return true;
    }
  return false;
}

// CDNA's dies each have a second-level cache, which must be written back.
static bool stores_are_complete(const lg_wave *wave) {
  return !has_in_flight(wave, false) && !lg_others_have_unfenced_stores(wave) &&
         (wave->machine->program->processor->family != LG_CDNA || wave->written_back == wave->machine->clock.turn);
}

void lg_release(lg_wave *wave, lg_line *line, uint64_t bytes, bool returns) {
  lg_machine *machine = wave->machine;
  lg_handover *handover = &machine->handover;
  uintptr_t counter = (uintptr_t)line + lg_first_lane(bytes);
  if (returns) {
    handover->counter = counter;
    handover->turn = machine->clock.turn;
  }
  append(machine, &handover->released, (lg_released_bytes){line, bytes, counter});
  for (size_t i = 0, count = stores_are_complete(wave) ? handover->written.count : 0; i < count; i++) {
    lg_line *written = handover->written.entries[i].line;
    if (written->turn != machine->clock.turn)
      lg_age_line(written, &machine->clock);
    uint64_t changed = written->own.changed | written->earlier_phases.changed;
    // Bytes that only atomics have changed may be other counters, which later workgroups go on changing.
    uint64_t stored = changed & (written->own.plain | written->earlier_phases.plain);
    append(machine, &handover->released, (lg_released_bytes){written, stored, counter});
  }
}

static void clear(lg_marks *marks, uint64_t bytes) {
  marks->plain &= ~bytes;
  marks->changed &= ~bytes;
}

void lg_acquire(lg_wave *wave) {
  const lg_clock *clock = &wave->machine->clock;
  const lg_handover *handover = &wave->machine->handover;
  bool knows = handover->turn == clock->turn ? !has_in_flight(wave, true) : handover->turn < clock->phase;
  for (size_t i = 0; handover->counter && knows && i < handover->released.count; i++) {
    lg_released_bytes released = handover->released.entries[i];
    lg_line *line = released.line;
    if (released.counter != handover->counter)
      continue;
    if (line->turn != clock->turn)
      lg_age_line(line, clock);
    // Another wave may have acquired them first.
    uint64_t bytes = released.bytes & (line->other_groups.changed | line->other_waves.changed);
    line->own.plain |= bytes & (line->other_groups.plain | line->other_waves.plain);
    line->own.changed |= bytes;
    clear(&line->other_groups, bytes);
    clear(&line->other_waves, bytes);
  }
}

void lg_start_handover(lg_machine *machine) {
  machine->handover.written.count = 0;
  machine->handover.counter = 0;
}

void lg_free_handover(lg_machine *machine) {
  free(machine->handover.written.entries);
  free(machine->handover.released.entries);
}
