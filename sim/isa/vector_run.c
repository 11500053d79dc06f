// The vector ALU's operand paths: registers in through their modifiers, and results out under EXEC.
#include "isa/numbers.h"
#include "isa/vector.h"

#define EACH_LANE for (unsigned lane = 0; lane < LG_ROW_LANES; lane++)

typedef struct {
  _Alignas(32) lg_row result[3];
  lg_row sources[3][3];
} workspace;

LG_INLINE void fill(uint32_t *row, uint32_t value) {
  EACH_LANE row[lane] = value;
}
LG_INLINE void spread_mask(uint32_t *row, uint32_t mask) {
  EACH_LANE row[lane] = (mask >> lane) & 1;
}

LG_INLINE uint32_t gather_mask(const uint32_t *row) {
  uint32_t mask = 0;
  EACH_LANE mask |= row[lane] << lane;
  return mask;
}

static void modify(const lg_operand *operand, const uint32_t *from, uint32_t *restrict to) {
  uint32_t shift = operand->shift;
  uint32_t width = operand->extended_bits ? operand->extended_bits : 32;
  uint32_t keep = operand->keep;
  uint32_t flip = operand->flip;
  if (operand->widens_half)
    EACH_LANE to[lane] = (lg_float_bits(lg_from_half(from[lane] >> shift)) & keep) ^ flip;
  else
    EACH_LANE to[lane] = ((uint32_t)lg_sign_extend(from[lane] >> shift, width) & keep) ^ flip;
}

// `rows` is the operand's value if it is a vector.
static lg_row *prepare(const lg_wave *wave, const lg_operand *operand, unsigned half, lg_row *rows, lg_row *space) {
  _Alignas(32) lg_row raw[2];
  if (operand->kind != LG_VECTOR) {
    uint64_t value = lg_read_scalar(wave, operand);
    rows = operand->modified ? raw : space;
    if (operand->kind >= LG_SCALAR_MASK) {
      spread_mask(space[0], (uint32_t)(value >> (half * LG_ROW_LANES)));
      return space;
    }
    fill(rows[0], (uint32_t)value);
    fill(rows[1], (uint32_t)(value >> 32));
  }
  if (operand->modified) {
    unsigned top = operand->words - 1;
    if (top)
      memcpy(space[0], rows[0], sizeof(lg_row));
    modify(operand, rows[top], space[top]);
  }
  return space;
}

LG_INLINE lg_row *fetch(const lg_wave *wave, const lg_operand *operand, unsigned half, lg_row *space) {
  // An absent operand is register 0, which nothing reads.
  if (operand->kind <= LG_VECTOR && !operand->modified)
    return wave->vgprs[half] + operand->index;
  return prepare(wave, operand, half, wave->vgprs[half] + (operand->kind == LG_VECTOR ? operand->index : 0), space);
}

LG_INLINE void write_row(uint32_t *restrict to, const uint32_t *restrict from, uint32_t exec) {
  if (exec == UINT32_MAX)
    EACH_LANE to[lane] = from[lane];
  else
    EACH_LANE to[lane] ^= (to[lane] ^ from[lane]) & (0 - ((exec >> lane) & 1));
}

void lg_run_plain_vector(lg_wave *wave, const lg_instruction *instruction) {
  const lg_vector_form *form = &instruction->vector;
  workspace spaces[2];
  for (unsigned half = 0; half < wave->halves; half++) {
    for (unsigned i = 0; i < form->operation_count; i++) {
      const lg_operation *operation = &form->operations[i];
      lg_row *a = fetch(wave, &operation->sources[0], half, spaces[i].sources[0]);
      lg_row *b = fetch(wave, &operation->sources[1], half, spaces[i].sources[1]);
      lg_row *c = fetch(wave, &operation->sources[2], half, spaces[i].sources[2]);
      operation->compute(spaces[i].result, a, b, c, operation->control | half * LG_UPPER_LANES);
    }
    for (unsigned i = 0; i < form->operation_count; i++)
      write_row(wave->vgprs[half][form->operations[i].target], spaces[i].result[0], wave->sgprs[LG_EXEC + half]);
  }
}

// A NaN clamps to 0.
LG_INLINE float scale_and_clamp(float value, float scale, bool clamps) {
  return clamps ? lg_min(lg_max(value * scale, 0.0F), 1.0F) : value * scale;
}

static void finish_result(const lg_operation *operation, const uint32_t *old, uint32_t *restrict result) {
  float scale = operation->scale;
  bool clamps = operation->control & LG_SATURATE;
  if (operation->float_type == 'f')
    EACH_LANE result[lane] = lg_float_bits(scale_and_clamp(lg_as_float(result[lane]), scale, clamps));
  else if (operation->float_type == 'h')
    EACH_LANE result[lane] = lg_to_half(scale_and_clamp(lg_from_half(result[lane]), scale, clamps));
  uint32_t width = operation->extended_bits ? operation->extended_bits : 32;
  EACH_LANE result[lane] = ((uint32_t)lg_sign_extend(result[lane], width) << operation->shift & operation->field) |
                           (old[lane] & operation->kept);
}

void lg_run_vector(lg_wave *wave, const lg_instruction *instruction) {
  const lg_vector_form *form = &instruction->vector;
  workspace spaces[2];
  _Alignas(32) uint32_t moved[LG_MAX_LANES];
  uint64_t exec = lg_exec(wave);
  uint64_t mask = 0;
  if (form->moves_lanes)
    exec = lg_move_lanes(wave, &form->move, form->operations[0].sources[0].index, moved);
  for (unsigned half = 0; half < wave->halves; half++) {
    unsigned first_lane = half * LG_ROW_LANES;
    for (unsigned i = 0; i < form->operation_count; i++) {
      const lg_operation *operation = &form->operations[i];
      const lg_operand *sources = operation->sources;
      lg_row *a = (lg_row *)&moved[first_lane];
      if (!form->moves_lanes)
        a = fetch(wave, &sources[0], half, spaces[i].sources[0]);
      else if (sources[0].modified)
        a = prepare(wave, &sources[0], half, a, spaces[i].sources[0]);
      lg_row *b = fetch(wave, &sources[1], half, spaces[i].sources[1]);
      lg_row *c = fetch(wave, &sources[2], half, spaces[i].sources[2]);
      if (form->reads_vcc) {
        c = memmove(spaces[i].sources[2], c, sources[2].words * sizeof *c);
        spread_mask(c[2], wave->sgprs[LG_VCC + half]);
      }
      operation->compute(spaces[i].result, a, b, c, operation->control | half * LG_UPPER_LANES);
    }
    for (unsigned i = 0; i < form->operation_count; i++) {
      const lg_operation *operation = &form->operations[i];
      lg_row *target = wave->vgprs[half] + operation->target;
      if (!operation->plain)
        finish_result(operation, *target, spaces[i].result[0]);
      for (unsigned word = 0; word < operation->target_words; word++)
        write_row(target[word], spaces[i].result[word], (uint32_t)(exec >> first_lane));
    }
    if (form->writes_mask || form->writes_exec)
      mask |= (uint64_t)gather_mask(spaces[0].result[form->operations[0].target_words ? 2 : 0]) << first_lane;
  }
  if (form->writes_mask)
    lg_write_scalar(wave, form->mask_target, wave->halves, mask & exec);
  if (form->writes_exec)
    lg_write_scalar(wave, LG_EXEC, wave->halves, mask & exec);
}
