// Workgroup memory.
#include "isa/access.h"
#include "machine/waits.h"

#include <stdio.h>
#include <string.h>

enum { MAX_BANKS = 64 };

// Lanes are served in groups that could use each bank once. A group takes as many cycles as the most distinct words
// that it asks of one bank; for an atomic, equal words count too.
static unsigned group_cycles(lg_machine *machine, const lg_memory_form *form, const uint32_t *offsets, uint64_t lanes) {
  uint32_t last_bank = machine->program->processor->lds_banks - 1;
  uint32_t size = form->size;
  uint32_t misalignment = 0;
  uint64_t used = 0;
  uint64_t shared = 0;
  LG_EACH_LANE(lane, lanes) {
    uint64_t bank = UINT64_C(1) << ((offsets[lane] / 4) & last_bank);
    shared |= used & bank;
    used |= bank;
    misalignment |= offsets[lane];
  }
  // Aligned accesses that start in different banks share none, so their first words stand for the rest.
  bool aligned = (misalignment & ((size == 12 ? 16 : size) - 1)) == 0;
  if (aligned && !shared)
    return 1;
  uint8_t demand[MAX_BANKS] = {0};
  uint8_t most = 0;
  uint32_t visit = ++machine->lds_visit;
  uint32_t *visits = machine->lds_word_visits;
  bool counts_equal_words = form->kind == LG_ATOMIC;
  LG_EACH_LANE(lane, lanes) {
    uint32_t last = (offsets[lane] + (aligned ? 0 : size - 1)) / 4;
    for (uint32_t word = offsets[lane] / 4; word <= last; word++) {
      uint8_t words = demand[word & last_bank] += (visits[word] != visit) | counts_equal_words;
      most = words > most ? words : most;
      visits[word] = visit;
    }
  }
  return most;
}

static void count_cycles(const lg_wave *wave, const lg_memory_form *form, const uint32_t *offsets) {
  lg_machine *machine = wave->machine;
  unsigned words = form->size > 8 ? 4 : lg_access_registers(form);
  unsigned group = machine->program->processor->lds_banks / words;
  uint64_t exec = lg_exec(wave);
  machine->counts->lds_bytes += (uint64_t)__builtin_popcountll(exec) * form->size;
  for (unsigned first = 0; first < wave->lanes; first += group) {
    uint64_t lanes = exec & lg_byte_mask(group) << first;
    unsigned cycles = lanes ? group_cycles(machine, form, offsets, lanes) : 1;
    machine->counts->lds_cycles += cycles;
    machine->counts->lds_conflict_cycles += cycles - 1;
  }
}

static void report_race(const lg_wave *wave, const lg_memory_form *form, unsigned access, unsigned lane,
                        uint32_t offset, bool changed) {
  char other[96];
  (void)snprintf(other, sizeof other, "another wave, with no barrier between (offset %u of workgroup memory)", offset);
  lg_report_race(wave, form, access, lane, wave->machine->lds + offset, changed, other);
}

static inline __attribute__((always_inline)) void locate_lanes(const lg_wave *wave, const lg_memory_form *form,
                                                               lg_access_kind kind, unsigned access, uint8_t **at) {
  const lg_machine *machine = wave->machine;
  const lg_clock clock = machine->clock;
  lg_line *lines = machine->lds_lines;
  uint8_t *lds = machine->lds;
  uint32_t capacity = machine->lds_bytes;
  unsigned size = form->size;
  uint64_t mask = lg_byte_mask(size);
  uint32_t offsets[LG_MAX_LANES];
  for (unsigned half = 0; half < wave->halves; half++)
    for (unsigned lane = 0; lane < LG_ROW_LANES; lane++)
      offsets[half * LG_ROW_LANES + lane] =
          wave->vgprs[half][form->address.index][lane] + (uint32_t)form->offsets[access];
  LG_EACH_LANE(lane, lg_exec(wave)) {
    uint32_t offset = offsets[lane];
    if ((uint64_t)offset + size > capacity)
      lg_fault(wave, (int)lane, "an access outside workgroup memory: %u bytes at offset %u of %u", size, offset,
               capacity);
    at[lane] = lds + offset;
    lg_line *line = &lines[offset / LG_LINE_BYTES];
    unsigned start = offset % LG_LINE_BYTES;
    for (uint64_t bytes = mask << start, spilled = mask >> 1 >> (LG_LINE_BYTES - 1 - start); bytes;
         bytes = spilled, spilled = 0, line++) {
      if (line->turn != clock.turn)
        lg_age_line(line, &clock);
      uint64_t racing = lg_racing_bytes(&line->other_waves, kind) & bytes;
      if (racing)
        report_race(wave, form, access, lane, offset, !(racing & ~line->other_waves.changed));
      lg_mark(line, bytes, kind);
    }
  }
  count_cycles(wave, form, offsets);
}

static void run_lds(lg_wave *wave, const lg_instruction *instruction) {
  const lg_memory_form *form = &instruction->memory;
  uint8_t *at[2][LG_MAX_LANES];
  if (wave->signalled && instruction->stores)
    lg_fault(wave, LG_WHOLE_WAVE, "a race: this store comes after the wave has signalled the barrier, before its wait");
  for (unsigned access = 0; access < form->access_count; access++)
    if (form->kind == LG_READ)
      locate_lanes(wave, form, LG_READ, access, at[access]);
    else
      locate_lanes(wave, form, form->kind, access, at[access]);
  for (unsigned access = 0; access < form->access_count; access++)
    lg_transfer(wave, form, access, at[access]);
  lg_issue(wave, instruction);
}

// Sets the kind and size. Gives the unit of a pair's offsets in elements, 0 for a single access, or -1 if unknown.
static int decode_name(lg_decoder *decoder, const char *name) {
  lg_memory_form *form = &decoder->instruction->memory;
  char atomic[LG_NAME_SIZE];
  (void)snprintf(atomic, sizeof atomic, "%s", name);
  bool returns = lg_cut(atomic, "_rtn");
  if (lg_decode_atomic(decoder, atomic)) {
    form->returns = returns;
    return 0;
  }
  bool loads = lg_skip_prefix(&name, "load") || lg_skip_prefix(&name, "read");
  if (!loads && !lg_skip_prefix(&name, "store") && !lg_skip_prefix(&name, "write"))
    return -1;
  int stride = lg_skip_prefix(&name, "_2addr") || lg_skip_prefix(&name, "2");
  if (lg_skip_prefix(&name, "_stride64") || lg_skip_prefix(&name, "st64"))
    stride = 64;
  if (!lg_skip_prefix(&name, "_") || !lg_decode_access_size(decoder, name))
    return -1;
  form->kind = loads ? LG_READ : LG_WRITE;
  form->returns = loads;
  return stride;
}

bool lg_decode_lds(lg_decoder *decoder) {
  lg_instruction *instruction = decoder->instruction;
  lg_memory_form *form = &instruction->memory;
  lg_syntax *syntax = &decoder->syntax;
  const char *name = syntax->name;
  int stride = lg_skip_prefix(&name, "ds_") ? decode_name(decoder, name) : -1;
  if (stride < 0)
    return false;
  instruction->run = run_lds;
  instruction->unit = LG_LDS_UNIT;
  instruction->queue = LG_LDS_QUEUE;
  instruction->stores = form->kind != LG_READ;
  form->access_count = stride ? 2 : 1;
  form->offsets[0] = (int32_t)(stride ? lg_take_number(syntax, "offset0", 0) * stride * form->size
                                      : lg_take_number(syntax, "offset", 0));
  form->offsets[1] = (int32_t)lg_take_number(syntax, "offset1", 0) * stride * form->size;

  unsigned registers = lg_access_registers(form);
  unsigned place = 0;
  if (form->returns) {
    form->targets[0] =
        lg_decode_loaded(decoder, lg_token_at(decoder, place++), registers * form->access_count, form->placement);
    form->targets[1] = (uint16_t)(form->targets[0] + registers);
  }
  form->address.index = lg_decode_vgprs(decoder, lg_token_at(decoder, place++), 1, LG_WHOLE_REGISTER);
  // CDNA's ds_cmpst takes its comparand first.
  bool swapped = lg_skip_prefix(&name, "cmpst_");
  for (unsigned i = 0; i < 2 && place < syntax->token_count; i++)
    form->data[1] = form->data[i] =
        lg_decode_vgprs(decoder, lg_token_at(decoder, place++), registers, lg_stored_part(form));
  if (swapped) {
    uint16_t comparand = form->data[0];
    form->data[0] = form->data[1];
    form->data[1] = comparand;
  }
  return true;
}
