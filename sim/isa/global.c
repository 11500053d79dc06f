// Global memory through vector and scalar instructions, and scratch.
#include "isa/access.h"
#include "machine/waits.h"

#include <inttypes.h>
#include <string.h>

static _Noreturn void report_stray(const lg_wave *wave, int lane, uint64_t address, unsigned size) {
  uint64_t window = address >> LG_WINDOW_BITS;
  const lg_region *region = &wave->machine->regions[window % LG_WINDOWS];
  if (window < LG_WINDOWS && region->memory)
    lg_fault(wave, lane,
             "an access outside a binding: %u bytes at offset %" PRId64 " of binding %u, which has %" PRIu64, size,
             (int64_t)(address - region->address), (unsigned)window - LG_FIRST_BINDING_WINDOW, region->length);
  lg_fault(wave, lane, "an access outside a binding: %u bytes at 0x%" PRIx64 "%s", size, address,
           window == LG_IMAGE_WINDOW ? ", near the code object's constants" : "");
}

// The rare part of touching a line: its marks meet the access.
static void examine(const lg_wave *wave, const lg_memory_form *form, unsigned lane, const uint8_t *at,
                    const lg_line *line, uint64_t bytes) {
  uint64_t racing = lg_racing_bytes(&line->other_groups, form->kind) & bytes;
  if (racing)
    lg_report_race(wave, form, 0, lane, at, !(racing & ~line->other_groups.changed), "another workgroup");
  racing = lg_racing_bytes(&line->other_waves, form->kind) & bytes;
  if (racing)
    lg_report_race(wave, form, 0, lane, at, !(racing & ~line->other_waves.changed),
                   "another wave, with no barrier between");
  if (form->kind != LG_ATOMIC && (line->earlier_phases.changed & bytes))
    lg_check_fenced(wave, lane, at, form->size);
}

static void begin_request(lg_machine *machine, lg_region *region, size_t index, lg_access_kind kind) {
  lg_line *line = &region->memory->lines[index];
  if (line->turn != machine->clock.turn) {
    if (line->turn == 0)
      lg_touch_memory(region->memory, index * LG_LINE_BYTES, 1);
    lg_age_line(line, &machine->clock);
  }
  line->request = machine->request;
  machine->line_requests++;
  if (kind != LG_WRITE) {
    region->lines_read += !line->counted_read;
    line->counted_read = true;
  }
  if (kind != LG_READ) {
    region->lines_written += !line->counted_written;
    line->counted_written = true;
  }
}

// Checks one lane's access, records it, and returns where its bytes are.
static inline __attribute__((always_inline)) uint8_t *locate(const lg_wave *wave, const lg_memory_form *form,
                                                             lg_access_kind kind, unsigned lane, uint64_t address) {
  lg_machine *machine = wave->machine;
  lg_region *region = &machine->regions[(address >> LG_WINDOW_BITS) % LG_WINDOWS];
  uint64_t offset = address - region->address;
  unsigned size = form->size;
  if (offset >= region->length || size > region->length - offset || (kind != LG_READ && !region->memory))
    report_stray(wave, (int)lane, address, size);
  uint8_t *at = region->bytes + offset;
  if (!region->memory)
    return at;
  size_t position = (size_t)(at - region->memory->bytes);
  size_t index = position / LG_LINE_BYTES;
  unsigned start = position % LG_LINE_BYTES;
  uint64_t bytes = lg_byte_mask(size) << start;
  for (uint64_t spilled = lg_byte_mask(size) >> 1 >> (LG_LINE_BYTES - 1 - start); bytes;
       bytes = spilled, spilled = 0, index++) {
    lg_line *line = &region->memory->lines[index];
    if (line->request != machine->request || line->turn != machine->clock.turn)
      begin_request(machine, region, index, kind);
    if (bytes & (lg_racing_bytes(&line->other_groups, kind) | lg_racing_bytes(&line->other_waves, kind) |
                 line->earlier_phases.changed))
      examine(wave, form, lane, at, line, bytes);
    lg_mark(line, bytes, kind);
  }
  return at;
}

static inline __attribute__((always_inline)) void locate_lanes(const lg_wave *wave, const lg_memory_form *form,
                                                               lg_access_kind kind, uint8_t **at) {
  uint64_t base = lg_read_scalar(wave, &form->base) + (uint64_t)(int64_t)form->offsets[0];
  bool is_wide = form->address.words == 2;
  LG_EACH_LANE(lane, lg_exec(wave)) {
    const uint32_t *low = lg_lane(wave, form->address.index, lane);
    at[lane] = locate(wave, form, kind, lane, base + *low + (is_wide ? (uint64_t)low[LG_ROW_LANES] << 32 : 0));
  }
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
  if (form->kind == LG_READ)
    locate_lanes(wave, form, LG_READ, at);
  else
    locate_lanes(wave, form, form->kind, at);
  uint64_t bytes = (uint64_t)__builtin_popcountll(lg_exec(wave)) * form->size;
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
  const uint8_t *at = locate(wave, form, LG_READ, lg_first_lane(lg_exec(wave)), address);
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
    form->data[0] = lg_decode_vgprs(decoder, data, values * registers, lg_stored_part(form));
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
