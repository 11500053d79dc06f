// Global memory through vector and scalar instructions, and scratch.
#include "isa/access.h"
#include "isa/numbers.h"
#include "machine/fences.h"
#include "machine/handover.h"
#include "machine/waits.h"

#include <inttypes.h>
#include <string.h>

static _Noreturn void report_stray(const lg_wave *wave, int lane, uint64_t address, unsigned size) {
  if (wave->machine->launch->placed)
    lg_fault(wave, lane, "a page fault: %u bytes at 0x%" PRIx64, size, address);
  uint64_t window = address >> LG_WINDOW_BITS;
  const lg_region *region = &wave->machine->regions[window % LG_WINDOWS];
  if (window < LG_WINDOWS && region->memory)
    lg_fault(wave, lane,
             "an access outside a binding: %u bytes at offset %" PRId64 " of binding %u, which has %" PRIu64, size,
             (int64_t)(address - region->address), (unsigned)window - LG_FIRST_BINDING_WINDOW, region->length);
  lg_fault(wave, lane, "an access outside a binding: %u bytes at 0x%" PRIx64 "%s", size, address,
           window == LG_IMAGE_WINDOW ? ", near the code object's constants" : "");
}

static void report_races(const lg_wave *wave, const lg_memory_form *form, unsigned lane, const uint8_t *at,
                         const lg_marks *marks, uint64_t bytes, const char *other) {
  uint64_t racing = lg_racing_bytes(marks, form->kind) & bytes;
  bool changed = !(racing & ~marks->changed);
  if (racing && !lg_race_is_harmless(wave, form, 0, lane, at, changed))
    lg_fault(wave, (int)lane, "a race: these bytes were %s by another %s", changed ? "written" : "read", other);
}

LG_INLINE lg_line *touch_line(lg_machine *machine, lg_region *region, size_t index, lg_access_kind kind) {
  lg_line *line = &region->memory->lines[index];
  if (line->turn != machine->clock.turn) {
    if (line->turn == 0)
      lg_touch_memory(region->memory, index * LG_LINE_BYTES, 1);
    lg_age_line(line, &machine->clock);
  }
  machine->line_requests += line->request != machine->request;
  line->request = machine->request;
  if (kind != LG_WRITE) {
    region->lines_read += !line->counted_read;
    line->counted_read = true;
  }
  if (kind != LG_READ && !line->counted_written) {
    region->lines_written++;
    line->counted_written = true;
    lg_note_written_line(machine, line);
  }
  return line;
}

static lg_region *region_at(lg_machine *machine, uint64_t address) {
  if (machine->launch->placed)
    return lg_find_mapping(machine, address);
  return &machine->regions[(address >> LG_WINDOW_BITS) % LG_WINDOWS];
}

// Checks one lane's access, records it, and returns where its bytes are.
static uint8_t *locate(const lg_wave *wave, const lg_memory_form *form, unsigned lane, uint64_t address) {
  lg_region *region = region_at(wave->machine, address);
  uint64_t offset = address - region->address;
  unsigned size = form->size;
  if (offset >= region->length || size > region->length - offset || (form->kind != LG_READ && !region->memory))
    report_stray(wave, (int)lane, address, size);
  uint8_t *at = region->bytes + offset;
  if (!region->memory)
    return at;
  size_t position = (size_t)(at - region->memory->bytes);
  uint64_t parts[] = {lg_byte_mask(size) << position % LG_LINE_BYTES, lg_spilled_bytes(lg_byte_mask(size), position)};
  for (size_t i = 0; i < 2 && parts[i]; i++) {
    lg_line *line = touch_line(wave->machine, region, position / LG_LINE_BYTES + i, form->kind);
    report_races(wave, form, lane, at, &line->other_groups, parts[i], "workgroup");
    report_races(wave, form, lane, at, &line->other_waves, parts[i], "wave, with no barrier between");
    if (form->kind != LG_ATOMIC && (line->earlier_phases.changed & parts[i]))
      lg_check_fenced(wave, lane, at, size);
    lg_mark(line, parts[i], form->kind);
  }
  return at;
}

// Marks bytes of a line, and returns those that `locate` would have to look at more closely.
LG_INLINE uint64_t mark_line(lg_machine *machine, lg_region *region, size_t index, uint64_t bytes,
                             lg_access_kind kind) {
  lg_line *line = touch_line(machine, region, index, kind);
  lg_mark(line, bytes, kind);
  return bytes & (lg_racing_bytes(&line->other_groups, kind) | lg_racing_bytes(&line->other_waves, kind) |
                  line->earlier_phases.changed);
}

// The usual case of `locate`, for all lanes at once: they lie in one region and meet no marks. Returns false otherwise;
// whatever it has recorded by then, `locate` would record too.
LG_INLINE bool locate_quickly(const lg_wave *wave, const lg_memory_form *form, lg_access_kind kind,
                              const uint64_t *addresses, uint8_t **restrict at) {
  lg_machine *machine = wave->machine;
  lg_region *region = region_at(machine, addresses[0]);
  uint64_t outside = region->length < form->size || (kind != LG_READ && !region->memory);
  uint64_t last = region->length - form->size;
  size_t lanes = wave->lanes;
  for (size_t lane = 0; lane < lanes; lane++) {
    uint64_t offset = addresses[lane] - region->address;
    outside |= (offset | (last - offset)) >> 63;
    at[lane] = (uint8_t *)((uintptr_t)region->bytes + offset);
  }
  if (outside || !region->memory)
    return !outside;
  const uint8_t *start = region->memory->bytes;
  uint64_t mask = lg_byte_mask(form->size);
  size_t index = (size_t)(at[0] - start) / LG_LINE_BYTES;
  uint64_t bytes = 0;
  uint64_t suspect = 0;
  for (size_t lane = 0; lane < lanes; lane++) {
    size_t position = (size_t)(at[lane] - start);
    if (position / LG_LINE_BYTES != index) {
      suspect |= mark_line(machine, region, index, bytes, kind);
      index = position / LG_LINE_BYTES;
      bytes = 0;
    }
    bytes |= mask << position % LG_LINE_BYTES;
    if (lg_spilled_bytes(mask, position)) {
      suspect |= mark_line(machine, region, index++, bytes, kind);
      bytes = lg_spilled_bytes(mask, position);
    }
  }
  return !(suspect | mark_line(machine, region, index, bytes, kind));
}

// Returns the address of the first active lane.
static uint64_t locate_lanes(const lg_wave *wave, const lg_memory_form *form, uint8_t **at) {
  uint64_t base = lg_read_scalar(wave, &form->base) + (uint64_t)(int64_t)form->offsets[0];
  uint64_t addresses[LG_MAX_LANES];
  unsigned top = form->address.words - 1U;
  uint32_t has_top = 0 - top;
  for (size_t half = 0; half < wave->halves; half++) {
    lg_row *rows = wave->vgprs[half] + form->address.index;
    for (size_t lane = 0; lane < LG_ROW_LANES; lane++)
      addresses[half * LG_ROW_LANES + lane] = base + rows[0][lane] + ((uint64_t)(rows[top][lane] & has_top) << 32);
  }
  // Inactive lanes repeat an active one, so that the quick path needs no mask.
  uint64_t exec = lg_exec(wave);
  LG_EACH_LANE(idle, exec ^ lg_all_lanes(wave)) {
    addresses[idle] = addresses[lg_first_lane(exec)];
  }
  if (exec == 0 || (form->kind == LG_READ ? locate_quickly(wave, form, LG_READ, addresses, at)
                                          : locate_quickly(wave, form, form->kind, addresses, at)))
    return addresses[0];
  LG_EACH_LANE(lane, exec) {
    at[lane] = locate(wave, form, lane, addresses[lane]);
  }
  return addresses[0];
}

static void release_through(lg_wave *wave, const lg_memory_form *form, uint64_t address) {
  const lg_region *region = region_at(wave->machine, address);
  size_t position = (size_t)(region->bytes - region->memory->bytes) + (address - region->address);
  lg_release(wave, &region->memory->lines[position / LG_LINE_BYTES],
             lg_byte_mask(form->size) << position % LG_LINE_BYTES, form->returns);
}

// CDNA counts stores with loads; RDNA counts them apart, and may leave them unfenced at a barrier.
static void issue(lg_wave *wave, const lg_instruction *instruction, uint64_t lanes, uint8_t *const *at) {
  unsigned place = lg_issue(wave, instruction);
  if (instruction->queue != LG_STORE_QUEUE)
    return;
  lg_store *store = &wave->stores[place];
  store->lanes = lanes;
  store->size = instruction->memory.size;
  memcpy((void *)store->at, (const void *)at, wave->lanes * sizeof *at);
}

static void run_global(lg_wave *wave, const lg_instruction *instruction) {
  const lg_memory_form *form = &instruction->memory;
  lg_machine *machine = wave->machine;
  uint8_t *at[LG_MAX_LANES];
  machine->request++;
  machine->line_requests = 0;
  uint64_t address = locate_lanes(wave, form, at);
  uint64_t bytes = (uint64_t)__builtin_popcountll(lg_exec(wave)) * form->size;
  if (form->kind == LG_ATOMIC && bytes == form->size)
    release_through(wave, form, address);
  if (form->kind == LG_WRITE && bytes)
    wave->written_back = 0;
  machine->counts->global_bytes_read += form->kind != LG_WRITE ? bytes : 0;
  machine->counts->global_bytes_written += form->kind != LG_READ ? bytes : 0;
  machine->counts->global_line_requests += machine->line_requests;
  lg_transfer(wave, form, 0, at);
  issue(wave, instruction, lg_exec(wave), at);
}

static void run_scratch(lg_wave *wave, const lg_instruction *instruction) {
  const lg_memory_form *form = &instruction->memory;
  uint32_t size = wave->machine->program->kernel->scratch_bytes;
  uint32_t base = (uint32_t)lg_read_scalar(wave, &form->base) + (uint32_t)form->offsets[0];
  uint8_t *at[LG_MAX_LANES];
  LG_EACH_LANE(lane, lg_exec(wave)) {
    uint32_t offset = base + (form->address.kind == LG_VECTOR ? *lg_lane(wave, form->address.index, lane) : 0);
    if ((uint64_t)offset + form->size > size)
      lg_fault(wave, (int)lane, "an access outside scratch: %u bytes at offset %u of %u", form->size, offset, size);
    at[lane] = wave->scratch + lane * size + offset;
  }
  lg_transfer(wave, form, 0, at);
  issue(wave, instruction, 0, at);
}

static void run_scalar_load(lg_wave *wave, const lg_instruction *instruction) {
  const lg_memory_form *form = &instruction->memory;
  uint64_t parts[] = {lg_read_scalar(wave, &form->base), lg_read_scalar(wave, &form->extra_offset),
                      (uint64_t)(int64_t)form->offsets[0]};
  uint64_t address = parts[0] + parts[1] + parts[2];
  if (address % (form->size < 4 ? form->size : 4) != 0)
    lg_fault(wave, LG_WHOLE_WAVE, "a misaligned scalar load, whose low address bits the hardware ignores");
  wave->machine->request++;
  const uint8_t *at = locate(wave, form, lg_first_lane(lg_exec(wave)), address);
  uint32_t *target = &wave->sgprs[form->targets[0]];
  *target = form->is_signed && at[form->size - 1] >= 0x80 ? UINT32_MAX : 0;
  memcpy(target, at, form->size);
  lg_issue(wave, instruction);
}

static void ignore_cache_policy(lg_syntax *syntax) {
  static const char *const policies[] = {"glc", "slc", "dlc", "sc0", "sc1", "nt", "th", "scope"};
  for (size_t i = 0; i < LG_COUNT(policies); i++)
    lg_take_modifier(syntax, policies[i]);
}

static void decode_scalar_load(lg_decoder *decoder) {
  lg_instruction *instruction = decoder->instruction;
  lg_memory_form *form = &instruction->memory;
  instruction->run = run_scalar_load;
  instruction->unit = LG_SCALAR_LOAD_UNIT;
  instruction->queue = LG_SCALAR_QUEUE;
  form->kind = LG_READ;
  form->targets[0] = lg_decode_loaded(decoder, lg_token_at(decoder, 0), lg_access_registers(form), LG_WHOLE_REGISTER);
  form->base = lg_decode_source(decoder, lg_token_at(decoder, 1), 'l');
  const lg_token *offset = lg_token_at(decoder, 2);
  if (offset->kind == LG_TOKEN_INTEGER)
    form->offsets[0] = (int32_t)offset->integer;
  else
    form->extra_offset = lg_decode_source(decoder, offset, 'i');
}

// The operands are: the result if any, the address, the data if any, and the scalar base except for flat_.
static void decode_vector_access(lg_decoder *decoder, bool is_scratch) {
  lg_instruction *instruction = decoder->instruction;
  lg_memory_form *form = &instruction->memory;
  const lg_syntax *syntax = &decoder->syntax;
  unsigned has_base = syntax->name[0] != 'f';
  unsigned registers = lg_access_registers(form);
  unsigned place = 0;
  form->returns = form->kind == LG_READ || syntax->token_count == 3 + has_base;
  instruction->run = is_scratch ? run_scratch : run_global;
  instruction->unit = LG_GLOBAL_UNIT;
  instruction->queue = form->returns || decoder->family == LG_CDNA ? LG_LOAD_QUEUE : LG_STORE_QUEUE;
  if (form->returns)
    form->targets[0] = lg_decode_loaded(decoder, lg_token_at(decoder, place++), registers, form->placement);
  const lg_token *address = lg_token_at(decoder, place++);
  form->address = lg_decode_source(decoder, address, address->count == 2 ? 'l' : 'i');
  if (form->kind != LG_READ) {
    // A compare-and-swap holds its comparand after its data.
    const lg_token *data = lg_token_at(decoder, place++);
    unsigned values = strstr(syntax->name, "cmpswap") ? 2 : 1;
    form->data[0] = lg_decode_vgprs(decoder, data, values * registers, lg_stored_part(form), LG_STORED);
    form->data[1] = (uint16_t)(form->data[0] + (values - 1) * registers);
  }
  if (has_base)
    form->base = lg_decode_source(decoder, lg_token_at(decoder, place), is_scratch ? 'i' : 'l');
  lg_require_form(decoder, form->size <= 16 && (is_scratch || form->address.kind == LG_VECTOR));
}

bool lg_decode_global(lg_decoder *decoder) {
  lg_memory_form *form = &decoder->instruction->memory;
  const char *name = decoder->syntax.name;
  if (lg_skip_prefix(&name, "s_load_")) {
    if (!lg_decode_access_size(decoder, name))
      return false;
    decode_scalar_load(decoder);
  } else {
    bool is_scratch = lg_skip_prefix(&name, "scratch_");
    if (!is_scratch && !lg_skip_prefix(&name, "global_") && !lg_skip_prefix(&name, "flat_"))
      return false;
    bool loads = lg_skip_prefix(&name, "load_");
    if ((loads || lg_skip_prefix(&name, "store_")) && lg_decode_access_size(decoder, name))
      form->kind = loads ? LG_READ : LG_WRITE;
    else if (!lg_skip_prefix(&name, "atomic_") || !lg_decode_atomic(decoder, name))
      return false;
    decode_vector_access(decoder, is_scratch);
  }
  form->offsets[0] += (int32_t)lg_take_number(&decoder->syntax, "offset", 0);
  ignore_cache_policy(&decoder->syntax);
  return true;
}
