// Instructions that move values between lanes. Each reads all its lanes before it writes any.
#include "isa/decode.h"
#include "isa/vector.h"
#include "machine/waits.h"

#include <stdlib.h>
#include <string.h>

static void read_lanes(const lg_wave *wave, unsigned vgpr, uint32_t values[LG_MAX_LANES]) {
  for (size_t half = 0; half < wave->halves; half++)
    memcpy(values + half * LG_ROW_LANES, wave->vgprs[half][vgpr], sizeof(lg_row));
}

static void write_lanes(lg_wave *wave, unsigned vgpr, const uint32_t values[LG_MAX_LANES], uint64_t lanes) {
  if (lanes == lg_all_lanes(wave))
    for (size_t half = 0; half < wave->halves; half++)
      memcpy(wave->vgprs[half][vgpr], values + half * LG_ROW_LANES, sizeof(lg_row));
  else
    LG_EACH_LANE(lane, lanes) {
      *lg_lane(wave, vgpr, lane) = values[lane];
    }
}

uint64_t lg_move_lanes(const lg_wave *wave, const lg_lane_move *move, unsigned vgpr, uint32_t moved[LG_MAX_LANES]) {
  uint32_t values[LG_MAX_LANES];
  read_lanes(wave, vgpr, values);
  uint64_t readable = move->reads_inactive ? UINT64_MAX : lg_exec(wave);
  uint64_t valid = 0;
  for (unsigned lane = 0; lane < wave->lanes; lane++) {
    unsigned from = move->from[lane];
    bool found = from != LG_NO_LANE && ((readable >> from) & 1);
    moved[lane] = found ? values[from] : 0;
    valid |= (uint64_t)found << lane;
  }
  return lg_exec(wave) & move->writable & (move->reads_zero ? UINT64_MAX : valid);
}

typedef enum {
  QUAD_PERM,
  ROW_SHL,
  ROW_SHR,
  ROW_ROR,
  ROW_MIRROR,
  ROW_HALF_MIRROR,
  ROW_SHARE,
  ROW_NEWBCAST,
  ROW_XMASK,
  ROW_BCAST,
  WAVE_SHL,
  WAVE_SHR,
  WAVE_ROL,
  WAVE_ROR,
  DPP8,
  DPP_PATTERNS
} dpp_pattern;

// `list` is the modifier's text, and `n` the number in it.
static unsigned dpp_source(dpp_pattern pattern, const char *list, unsigned n, unsigned lane) {
  unsigned row = lane & ~15U;
  unsigned column = lane & 15;
  // clang-format off
  switch (pattern) {
  case QUAD_PERM:       return (lane & ~3U) + (unsigned)(list[1 + 2 * (lane & 3)] - '0');
  case DPP8:            return (lane & ~7U) + (unsigned)(list[1 + 2 * (lane & 7)] - '0');
  case ROW_SHL:         return column + n < 16 ? lane + n : LG_NO_LANE;
  case ROW_SHR:         return column >= n ? lane - n : LG_NO_LANE;
  case ROW_ROR:         return row + ((column - n) & 15);
  case ROW_MIRROR:      return lane ^ 15;
  case ROW_HALF_MIRROR: return lane ^ 7;
  case ROW_XMASK:       return lane ^ n;
  case ROW_BCAST:       return lane > n ? (lane & ~n) - 1 : LG_NO_LANE;
  case WAVE_SHL:        return lane < 63 ? lane + 1 : LG_NO_LANE;
  case WAVE_SHR:        return lane > 0 ? lane - 1 : LG_NO_LANE;
  case WAVE_ROL:        return (lane + 1) & 63;
  case WAVE_ROR:        return (lane - 1) & 63;
  default:              return row + n;
  }
  // clang-format on
}

bool lg_decode_dpp(lg_decoder *decoder, lg_lane_move *move) {
  static const char *const names[] = {"quad_perm",       "row_shl",   "row_shr",      "row_ror",   "row_mirror",
                                      "row_half_mirror", "row_share", "row_newbcast", "row_xmask", "row_bcast",
                                      "wave_shl",        "wave_shr",  "wave_rol",     "wave_ror",  "dpp8"};
  lg_syntax *syntax = &decoder->syntax;
  for (dpp_pattern pattern = QUAD_PERM; pattern < DPP_PATTERNS; pattern++) {
    const char *argument = lg_take_modifier(syntax, names[pattern]);
    if (!argument)
      continue;
    int64_t rows = lg_take_number(syntax, "row_mask", 15);
    int64_t banks = lg_take_number(syntax, "bank_mask", 15);
    move->reads_zero = lg_take_modifier(syntax, "bound_ctrl") || pattern == DPP8;
    move->reads_inactive = lg_take_number(syntax, "fi", 0) != 0;
    for (unsigned lane = 0; lane < LG_MAX_LANES; lane++) {
      move->from[lane] = (uint8_t)dpp_source(pattern, argument, (unsigned)strtoul(argument, NULL, 0), lane);
      move->writable |= (uint64_t)((rows >> lane / 16) & (banks >> lane / 4 % 4) & 1) << lane;
    }
    return true;
  }
  return false;
}

static void apply_move(lg_wave *wave, const lg_lane_move *move, unsigned source, unsigned target) {
  uint32_t moved[LG_MAX_LANES];
  write_lanes(wave, target, moved, lg_move_lanes(wave, move, source, moved));
}

// Bits 0 and 1 of `immediate` are op_sel, and bit 4 crosses to the other row.
enum { READS_INACTIVE = 1, READS_ZERO = 2, OTHER_ROW = 16 };

static void permute_rows(lg_wave *wave, const lg_instruction *instruction) {
  const lg_simple_form *form = &instruction->simple;
  lg_lane_move move = {.writable = UINT64_MAX,
                       .reads_inactive = form->immediate & READS_INACTIVE,
                       .reads_zero = form->immediate & READS_ZERO};
  uint64_t columns = lg_read_scalar(wave, &form->sources[1]) | lg_read_scalar(wave, &form->sources[2]) << 32;
  for (unsigned lane = 0; lane < wave->lanes; lane++) {
    bool per_lane = form->sources[1].kind == LG_VECTOR;
    uint64_t column = per_lane ? *lg_lane(wave, form->sources[1].index, lane) : columns >> 4 * (lane & 15);
    move.from[lane] = (uint8_t)(((lane & ~15U) ^ (form->immediate & OTHER_ROW)) | (column & 15));
  }
  apply_move(wave, &move, form->sources[0].index, form->target.index);
}

static void exchange_halves(lg_wave *wave, const lg_instruction *instruction) {
  lg_lane_move move = {.writable = wave->halves == 2 ? UINT64_MAX : 0, .reads_inactive = true};
  for (unsigned lane = 0; lane < wave->lanes; lane++)
    move.from[lane] = (uint8_t)((lane + LG_ROW_LANES) % wave->lanes);
  apply_move(wave, &move, instruction->simple.sources[0].index, instruction->simple.target.index);
}

// Swaps the first register's upper rows with the second's lower ones; `immediate` is their distance in lanes.
static void swap_rows(lg_wave *wave, const lg_instruction *instruction) {
  const lg_simple_form *form = &instruction->simple;
  unsigned distance = form->immediate & ~(unsigned)(READS_INACTIVE | READS_ZERO);
  uint64_t upper = distance == 16 ? UINT64_C(0xffff0000ffff0000) : UINT64_C(0xffffffff00000000);
  lg_lane_move move = {.writable = upper,
                       .reads_inactive = form->immediate & READS_INACTIVE,
                       .reads_zero = form->immediate & READS_ZERO};
  for (unsigned lane = 0; lane < wave->lanes; lane++)
    move.from[lane] = (uint8_t)(lane ^ distance);
  uint32_t raised[LG_MAX_LANES];
  uint64_t written = lg_move_lanes(wave, &move, form->sources[0].index, raised);
  move.writable = ~upper;
  apply_move(wave, &move, form->target.index, form->sources[0].index);
  write_lanes(wave, form->target.index, raised, written);
}

static void read_first_lane(lg_wave *wave, const lg_instruction *instruction) {
  const lg_simple_form *form = &instruction->simple;
  wave->sgprs[form->target.index] = *lg_lane(wave, form->sources[0].index, lg_first_lane(lg_exec(wave)));
}

static void read_lane(lg_wave *wave, const lg_instruction *instruction) {
  const lg_simple_form *form = &instruction->simple;
  unsigned lane = lg_read_scalar(wave, &form->sources[1]) % wave->lanes;
  wave->sgprs[form->target.index] = *lg_lane(wave, form->sources[0].index, lane);
}

static void write_lane(lg_wave *wave, const lg_instruction *instruction) {
  const lg_simple_form *form = &instruction->simple;
  unsigned lane = lg_read_scalar(wave, &form->sources[1]) % wave->lanes;
  *lg_lane(wave, form->target.index, lane) = (uint32_t)lg_read_scalar(wave, &form->sources[0]);
}

// The ds_ moves go through the crossbar of workgroup memory, and touch none of its bytes.
static void use_crossbar(lg_wave *wave, const lg_instruction *instruction) {
  wave->machine->counts->lds_cycles += wave->halves;
  lg_issue(wave, instruction);
}

// RDNA permutes each half of a wave of 64 by itself.
static unsigned addressed_lane(const lg_wave *wave, const lg_simple_form *form, unsigned lane) {
  unsigned reach = wave->machine->program->processor->family == LG_CDNA ? 63 : 31;
  return (lane & ~reach) | (((*lg_lane(wave, form->sources[0].index, lane) + form->immediate) / 4) & reach);
}

static void permute_backward(lg_wave *wave, const lg_instruction *instruction) {
  const lg_simple_form *form = &instruction->simple;
  lg_lane_move move = {.writable = UINT64_MAX, .reads_zero = true};
  for (unsigned lane = 0; lane < wave->lanes; lane++)
    move.from[lane] = (uint8_t)addressed_lane(wave, form, lane);
  apply_move(wave, &move, form->sources[1].index, form->target.index);
  use_crossbar(wave, instruction);
}

static void permute_forward(lg_wave *wave, const lg_instruction *instruction) {
  const lg_simple_form *form = &instruction->simple;
  uint32_t moved[LG_MAX_LANES] = {0};
  LG_EACH_LANE(lane, lg_exec(wave)) {
    moved[addressed_lane(wave, form, lane)] = *lg_lane(wave, form->sources[1].index, lane);
  }
  write_lanes(wave, form->target.index, moved, lg_exec(wave));
  use_crossbar(wave, instruction);
}

enum { SWIZZLE_QUADS = 0x8000, SWIZZLE_ROTATE = 0xc000, SWIZZLE_FFT = 0xe000 };

static unsigned swizzled_lane(uint32_t pattern, unsigned lane) {
  unsigned low = pattern & 31;
  unsigned middle = (pattern >> 5) & 31;
  unsigned high = (pattern >> 10) & 31;
  if (pattern >= SWIZZLE_ROTATE)
    return (lane & (32 | low)) | ((high & 1 ? lane - middle : lane + middle) & 31 & ~low);
  if (pattern >= SWIZZLE_QUADS)
    return (lane & ~3U) | ((pattern >> 2 * (lane & 3)) & 3);
  return ((lane & (32 | low)) | middle) ^ high;
}

static void swizzle(lg_wave *wave, const lg_instruction *instruction) {
  const lg_simple_form *form = &instruction->simple;
  lg_lane_move move = {.writable = UINT64_MAX, .reads_zero = true};
  for (unsigned lane = 0; lane < wave->lanes; lane++)
    move.from[lane] = (uint8_t)swizzled_lane(form->immediate, lane);
  apply_move(wave, &move, form->sources[0].index, form->target.index);
  use_crossbar(wave, instruction);
}

bool lg_decode_cross_lane(lg_decoder *decoder) {
  // The operands: v for a vector register, s for a scalar value.
  static const struct move {
    const char *name, *operands;
    lg_run_function *run;
    uint32_t immediate;
  } moves[] = {
      {"v_readfirstlane_b32", "sv", read_first_lane, 0},
      {"v_readlane_b32", "svs", read_lane, 0},
      {"v_writelane_b32", "vss", write_lane, 0},
      {"v_permlane16_b32", "vvss", permute_rows, 0},
      {"v_permlanex16_b32", "vvss", permute_rows, OTHER_ROW},
      {"v_permlane16_var_b32", "vvv", permute_rows, 0},
      {"v_permlanex16_var_b32", "vvv", permute_rows, OTHER_ROW},
      {"v_permlane64_b32", "vv", exchange_halves, 0},
      {"v_permlane16_swap_b32", "vv", swap_rows, 16},
      {"v_permlane32_swap_b32", "vv", swap_rows, 32},
      {"ds_bpermute_b32", "vvv", permute_backward, 0},
      {"ds_permute_b32", "vvv", permute_forward, 0},
      {"ds_swizzle_b32", "vv", swizzle, 0},
  };
  lg_syntax *syntax = &decoder->syntax;
  const struct move *move = LG_FIND(moves, syntax->name);
  if (!move)
    return false;

  lg_instruction *instruction = decoder->instruction;
  lg_simple_form *form = &instruction->simple;
  const char *operands = move->operands;
  instruction->run = move->run;
  for (unsigned i = 1; operands[i]; i++) {
    bool is_lane_number = i == 2 && (move->run == read_lane || move->run == write_lane);
    form->sources[i - 1] =
        lg_decode_input(decoder, lg_token_at(decoder, i), 'i', is_lane_number ? LG_LANE_NUMBER : LG_SOURCE);
    lg_require_form(decoder, (form->sources[i - 1].kind == LG_VECTOR) == (operands[i] == 'v'));
  }
  if (syntax->name[0] == 'd') {
    instruction->unit = LG_LDS_UNIT;
    instruction->queue = LG_LDS_QUEUE;
    form->target.index = lg_decode_loaded(decoder, lg_token_at(decoder, 0), 1, LG_WHOLE_REGISTER);
    form->immediate = decoder->first_word & 0xffff;
    lg_take_modifier(syntax, "offset");
    lg_require_form(decoder, instruction->run != swizzle || form->immediate < SWIZZLE_FFT);
    return true;
  }
  instruction->unit = LG_VECTOR_UNIT;
  form->target = lg_decode_target(decoder, lg_token_at(decoder, 0), 'i');
  lg_require_form(decoder, (form->target.kind == LG_VECTOR) == (operands[0] == 'v'));
  if (move->run == swap_rows) { // it reads and writes both
    lg_decode_source(decoder, lg_token_at(decoder, 0), 'i');
    lg_decode_target(decoder, lg_token_at(decoder, 1), 'i');
  }
  form->immediate = move->immediate | (lg_take_bits(syntax, "op_sel", 0) & 3) |
                    (lg_take_modifier(syntax, "fi") ? READS_INACTIVE : 0) |
                    (lg_take_modifier(syntax, "bound_ctrl") ? READS_ZERO : 0);
  return true;
}
