// Workgroup memory.
#include "isa/access.h"
#include "isa/numbers.h"
#include "machine/waits.h"

#include <stdio.h>
#include <string.h>

enum { MAX_BANKS = 64 };

// The offsets of one access. Inactive lanes repeat an active one, so that the loops need no mask.
typedef struct {
  _Alignas(32) uint32_t of[LG_MAX_LANES];
  bool aligned; // to the size of the access, so that none crosses a line
} lane_offsets;

static unsigned busiest_bank(lg_machine *machine, const uint32_t *offsets, size_t lanes, uint32_t span) {
  uint32_t last_bank = machine->program->processor->lds_banks - 1;
  uint32_t visit = ++machine->lds_visit;
  uint32_t *restrict visits = machine->lds_word_visits;
  uint8_t demand[MAX_BANKS] = {0};
  for (size_t lane = 0; lane < lanes; lane++) {
    uint32_t word = offsets[lane] / 4;
    do {
      demand[word & last_bank] += visits[word] != visit;
      visits[word] = visit;
    } while (span && word++ < (offsets[lane] + span) / 4);
  }
  uint8_t most = 0;
  for (size_t bank = 0; bank < MAX_BANKS; bank++)
    most = LG_MAX(most, demand[bank]);
  return most;
}

// A group of lanes takes as many cycles as the most distinct words that it asks of one bank.
static unsigned group_cycles(lg_machine *machine, const uint32_t *offsets, size_t lanes, bool aligned, unsigned size) {
  if (!aligned)
    return busiest_bank(machine, offsets, lanes, size - 1);
  // Aligned accesses that start in different banks share none, so their first words stand for the rest.
  uint32_t banks = 0;
  for (size_t lane = 0; lane < lanes; lane++)
    banks |= 1U << (offsets[lane] / 4 % 32);
  return (size_t)__builtin_popcount(banks) == lanes ? 1 : busiest_bank(machine, offsets, lanes, 0);
}

// Atomics take turns even on one word.
static unsigned atomic_cycles(const lg_machine *machine, const uint32_t *offsets, uint64_t lanes) {
  unsigned demand[MAX_BANKS] = {0};
  unsigned most = 1;
  LG_EACH_LANE(lane, lanes) {
    unsigned turns = ++demand[offsets[lane] / 4 % machine->program->processor->lds_banks];
    most = LG_MAX(most, turns);
  }
  return most;
}

// Lanes are served in groups that could use each bank once.
static void count_cycles(const lg_wave *wave, const lg_memory_form *form, lane_offsets *offsets) {
  lg_machine *machine = wave->machine;
  unsigned group = machine->program->processor->lds_banks >> (form->size > 8 ? 2 : form->size / 8);
  uint64_t exec = lg_exec(wave);
  for (unsigned first = 0; first < wave->lanes; first += group) {
    uint64_t active = (exec >> first) & lg_byte_mask(group);
    uint32_t *members = offsets->of + first;
    LG_EACH_LANE(idle, active ^ lg_byte_mask(group)) {
      members[idle] = members[lg_first_lane(active)];
    }
    unsigned cycles = form->kind == LG_ATOMIC ? atomic_cycles(machine, members, active)
                                              : group_cycles(machine, members, group, offsets->aligned, form->size);
    machine->counts->lds_cycles += cycles;
    machine->counts->lds_conflict_cycles += cycles - 1;
  }
  machine->counts->lds_bytes += (uint64_t)__builtin_popcountll(exec) * form->size;
}

static void find_offsets(const lg_wave *wave, const lg_memory_form *form, unsigned access,
                         lane_offsets *restrict offsets) {
  uint32_t immediate = (uint32_t)form->offsets[access];
  uint32_t stand_in = *lg_lane(wave, form->address.index, lg_first_lane(lg_exec(wave)));
  uint32_t highest = 0;
  uint32_t low_bits = 0;
  for (size_t half = 0; half < wave->halves; half++) {
    const uint32_t *addresses = wave->vgprs[half][form->address.index];
    uint32_t exec = wave->sgprs[LG_EXEC + half];
    uint32_t *row = offsets->of + half * LG_ROW_LANES;
    for (uint32_t lane = 0; lane < LG_ROW_LANES; lane++) {
      uint32_t offset = (stand_in ^ ((stand_in ^ addresses[lane]) & (0 - ((exec >> lane) & 1)))) + immediate;
      row[lane] = offset;
      highest = LG_MAX(highest, offset);
      low_bits |= offset;
    }
  }
  offsets->aligned = (low_bits & (form->size == 12 ? 15U : form->size - 1U)) == 0;
  uint32_t capacity = wave->machine->lds_bytes;
  LG_EACH_LANE(lane, (uint64_t)highest + form->size > capacity ? lg_exec(wave) : 0) {
    if ((uint64_t)offsets->of[lane] + form->size > capacity)
      lg_fault(wave, (int)lane, "an access outside workgroup memory: %u bytes at offset %u of %u", form->size,
               offsets->of[lane], capacity);
  }
}

static void report_race(const lg_wave *wave, const lg_memory_form *form, unsigned access, unsigned lane,
                        uint32_t offset, bool changed) {
  if (!((lg_exec(wave) >> lane) & 1) ||
      lg_race_is_harmless(wave, form, access, lane, wave->machine->lds + offset, changed))
    return;
  lg_fault(wave, (int)lane, "a race: offset %u of workgroup memory was %s by another wave, with no barrier between",
           offset, changed ? "written" : "read");
}

LG_INLINE void mark_lanes(const lg_wave *wave, const lg_memory_form *form, unsigned access, const uint32_t *offsets,
                          lg_access_kind kind, bool aligned) {
  const lg_clock *clock = &wave->machine->clock;
  const uint64_t turn = clock->turn;
  lg_line *lines = wave->machine->lds_lines;
  uint64_t mask = lg_byte_mask(form->size);
  for (size_t lane = 0, lanes = wave->lanes; lane < lanes; lane++) {
    uint32_t offset = offsets[lane];
    lg_line *line = &lines[offset / LG_LINE_BYTES];
    uint64_t bytes = mask << offset % LG_LINE_BYTES;
    uint64_t spilled = aligned ? 0 : lg_spilled_bytes(mask, offset);
    for (;; bytes = spilled, spilled = 0, line++) {
      if (__builtin_expect(line->turn != turn, 0))
        lg_age_line(line, clock);
      uint64_t racing = lg_racing_bytes(&line->other_waves, kind) & bytes;
      if (__builtin_expect(racing != 0, 0))
        report_race(wave, form, access, (unsigned)lane, offset, !(racing & ~line->other_waves.changed));
      lg_mark(line, bytes, kind);
      if (!spilled)
        break;
    }
  }
}

static void run_lds(lg_wave *wave, const lg_instruction *instruction) {
  const lg_memory_form *form = &instruction->memory;
  uint8_t *at[2][LG_MAX_LANES];
  uint8_t *lds = wave->machine->lds;
  lg_issue(wave, instruction);
  if (lg_exec(wave) == 0)
    return;
  if (wave->signalled && instruction->stores)
    lg_fault(wave, LG_WHOLE_WAVE, "a race: this store comes after the wave has signalled the barrier, before its wait");
  for (unsigned access = 0; access < form->access_count; access++) {
    lane_offsets offsets;
    find_offsets(wave, form, access, &offsets);
    if (form->kind == LG_READ && offsets.aligned)
      mark_lanes(wave, form, access, offsets.of, LG_READ, true);
    else
      mark_lanes(wave, form, access, offsets.of, form->kind, false);
    for (size_t lane = 0, lanes = wave->lanes; lane < lanes; lane++)
      at[access][lane] = lds + offsets.of[lane];
    count_cycles(wave, form, &offsets);
  }
  for (unsigned access = 0; access < form->access_count; access++)
    lg_transfer(wave, form, access, at[access]);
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
  form->address.index = lg_decode_vgprs(decoder, lg_token_at(decoder, place++), 1, LG_WHOLE_REGISTER, LG_SOURCE);
  // CDNA's ds_cmpst takes its comparand first.
  bool swapped = lg_skip_prefix(&name, "cmpst_");
  for (unsigned i = 0; i < 2 && place < syntax->token_count; i++)
    form->data[1] = form->data[i] =
        lg_decode_vgprs(decoder, lg_token_at(decoder, place++), registers, lg_stored_part(form), LG_STORED);
  if (swapped) {
    uint16_t comparand = form->data[0];
    form->data[0] = form->data[1];
    form->data[1] = comparand;
  }
  return true;
}
