// WMMA and MFMA: D = A B + C for square tiles.
//
// The lanes form groups of `side`. Lane l holds row l % side of A, and column l % side of B, C and D. On gfx11 every
// group holds all of k; elsewhere each group holds its own share. The order of k does not matter, as A and B agree on
// it. Result rows go to the groups in turn, in runs of 1 (gfx11), 8 (gfx12) or 4 (CDNA) registers.
#include "isa/decode.h"
#include "isa/numbers.h"

enum { MAX_SIDE = 32, MAX_DEPTH = 64, SIGNED_A = 1, SIGNED_B = 2 };

typedef enum { F32, F16, BF16, INT8, INT4 } element_type;
static const unsigned element_bits[] = {32, 16, 16, 8, 4};

struct lg_matrix_shape {
  const char *name;
  lg_family family;
  element_type type;
  unsigned side, depth;
  unsigned cycles; // in the issue slots of an ordinary vector instruction, which CDNA calls passes
};
typedef struct lg_matrix_shape shape;

static const shape shapes[] = {
    {"v_wmma_f32_16x16x16_f16", LG_GFX11, F16, 16, 16, 32},  {"v_wmma_f32_16x16x16_bf16", LG_GFX11, BF16, 16, 16, 32},
    {"v_wmma_i32_16x16x16_iu8", LG_GFX11, INT8, 16, 16, 32}, {"v_wmma_i32_16x16x16_iu4", LG_GFX11, INT4, 16, 16, 16},
    {"v_wmma_f32_16x16x16_f16", LG_GFX12, F16, 16, 16, 16},  {"v_wmma_f32_16x16x16_bf16", LG_GFX12, BF16, 16, 16, 16},
    {"v_wmma_i32_16x16x16_iu8", LG_GFX12, INT8, 16, 16, 8},  {"v_wmma_i32_16x16x32_iu4", LG_GFX12, INT4, 16, 32, 8},
    {"v_mfma_f32_16x16x4_f32", LG_CDNA, F32, 16, 4, 8},      {"v_mfma_f32_32x32x2_f32", LG_CDNA, F32, 32, 2, 16},
    {"v_mfma_f32_16x16x16_f16", LG_CDNA, F16, 16, 16, 4},    {"v_mfma_f32_32x32x8_f16", LG_CDNA, F16, 32, 8, 8},
    {"v_mfma_f32_16x16x16_bf16", LG_CDNA, BF16, 16, 16, 4},  {"v_mfma_f32_32x32x8_bf16", LG_CDNA, BF16, 32, 8, 8},
    {"v_mfma_i32_16x16x32_i8", LG_CDNA, INT8, 16, 32, 4},    {"v_mfma_i32_32x32x16_i8", LG_CDNA, INT8, 32, 16, 8},
    {"v_mfma_f32_16x16x32_f16", LG_CDNA, F16, 16, 32, 4},    {"v_mfma_f32_32x32x16_f16", LG_CDNA, F16, 32, 16, 8},
    {"v_mfma_f32_16x16x32_bf16", LG_CDNA, BF16, 16, 32, 4},  {"v_mfma_f32_32x32x16_bf16", LG_CDNA, BF16, 32, 16, 8},
    {"v_mfma_i32_16x16x64_i8", LG_CDNA, INT8, 16, 64, 4},    {"v_mfma_i32_32x32x32_i8", LG_CDNA, INT8, 32, 32, 8},
};

static unsigned sharing_groups(const shape *tile, unsigned lanes) {
  return tile->family == LG_GFX11 ? 1 : lanes / tile->side;
}

static unsigned input_registers(const shape *tile, unsigned lanes) {
  return tile->depth * element_bits[tile->type] / 32 / sharing_groups(tile, lanes);
}

// Widens one register of one group into as many rows of `to` as a word has elements.
LG_INLINE void widen(element_type type, bool is_signed, unsigned side, const uint32_t *from, float *restrict to) {
  unsigned bits = element_bits[type];
  int32_t sign = is_signed ? 1 << ((bits - 1) & 7) : 0;
  for (unsigned at = 0; at < 32; at += bits, to += side) {
    if (type == F32)
      memcpy(to, from, side * sizeof *to);
    else if (type == F16)
      for (size_t i = 0; i < side; i++)
        to[i] = lg_from_half(from[i] >> at);
    else if (type == BF16)
      for (size_t i = 0; i < side; i++)
        to[i] = lg_from_bfloat(from[i] >> at);
    else
      for (size_t i = 0; i < side; i++)
        to[i] = (float)(((int32_t)((from[i] >> at) & ((1U << bits) - 1)) ^ sign) - sign);
  }
}

// Gives `depth` rows of `side` floats. Sums of these integers' products stay exact in f32.
LG_INLINE void load_input(const lg_wave *wave, const shape *tile, unsigned side, unsigned vgpr, bool is_signed,
                          float *to) {
  unsigned registers = input_registers(tile, wave->lanes);
  unsigned groups = sharing_groups(tile, wave->lanes);
  unsigned step = side * (32 / element_bits[tile->type]);
  for (unsigned group = 0; group < groups; group++)
    for (unsigned i = 0; i < registers; i++, to += step)
      if (tile->type == BF16)
        widen(BF16, false, side, lg_lane(wave, vgpr + i, group * side), to);
      else if (tile->type == F16)
        widen(F16, false, side, lg_lane(wave, vgpr + i, group * side), to);
      else
        widen(tile->type, is_signed, side, lg_lane(wave, vgpr + i, group * side), to);
}

static void check_repeated(const lg_wave *wave, const shape *tile, unsigned vgpr) {
  unsigned registers = input_registers(tile, wave->lanes);
  uint32_t differences[16] = {0};
  for (unsigned i = 0; i < registers; i++)
    for (size_t lane = 0; lane < 16; lane++)
      differences[lane] |= wave->vgprs[0][vgpr + i][lane] ^ wave->vgprs[0][vgpr + i][lane + 16];
  uint32_t any = 0;
  for (int lane = 0; lane < 16; lane++)
    any |= differences[lane];
  for (int lane = 0; any && lane < 16; lane++)
    if (differences[lane])
      lg_fault(wave, lane + 16, "lanes 16 to 31 of a WMMA input must repeat lanes 0 to 15");
}

// Where a row of C or D starts, in words from the first lane of the tile's first register.
static uint16_t row_offset(const lg_wave *wave, const shape *tile, unsigned row) {
  static const unsigned runs[] = {[LG_GFX11] = 1, [LG_GFX12] = 8, [LG_CDNA] = 4};
  unsigned run = runs[tile->family];
  unsigned groups = wave->lanes / tile->side;
  return (uint16_t)(lg_lane(wave, row / run / groups * run + row % run, row / run % groups * tile->side) -
                    wave->vgprs[0][0]);
}

// Explicit vectors, because the compilers' vectorisers do poorly on the product.
typedef float floats __attribute__((vector_size(32), may_alias));
typedef uint32_t words __attribute__((vector_size(32), may_alias));
typedef int32_t integers __attribute__((vector_size(32)));

// Adds A B to blocks of 4 rows by 16 columns, which fit the host's registers.
LG_INLINE void multiply(size_t side, size_t depth, const float *a, const float *b, floats sums[][MAX_SIDE / 8]) {
  for (size_t row = 0; row < side; row += 4)
    for (size_t column = 0; column < side / 8; column += 2) {
      floats block[4][2];
      for (size_t i = 0; i < 8; i++)
        block[i / 2][i % 2] = sums[row + i / 2][column + i % 2];
      for (size_t k = 0; k < depth; k++) {
        const floats *right = (const floats *)(b + k * side) + column;
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++)
          block[i / 2][i % 2] += a[k * side + row + i / 2] * right[i % 2];
      }
      for (size_t i = 0; i < 8; i++)
        sums[row + i / 2][column + i % 2] = block[i / 2][i % 2];
    }
}

LG_INLINE void run_tile(lg_wave *wave, const lg_simple_form *form, unsigned side) {
  const shape *tile = form->shape;
  _Alignas(32) float a[MAX_DEPTH * 16];
  _Alignas(32) float b[MAX_DEPTH * 16];
  _Alignas(32) floats sums[MAX_SIDE][MAX_SIDE / 8];
  _Alignas(32) words addends[MAX_SIDE][MAX_SIDE / 8];
  load_input(wave, tile, side, form->sources[0].index, form->immediate & SIGNED_A, a);
  load_input(wave, tile, side, form->sources[1].index, form->immediate & SIGNED_B, b);
  bool is_float = tile->type < INT8;
  bool is_constant = form->sources[2].kind != LG_VECTOR;
  words constant = (words){0} + (uint32_t)form->sources[2].constant;
  const uint32_t *addend = wave->vgprs[0][form->sources[2].index];
  for (size_t row = 0; row < side; row++)
    for (size_t i = 0; i < side / 8; i++) {
      addends[row][i] = *(is_constant ? &constant : (const words *)(addend + form->tile_rows[row]) + i);
      sums[row][i] = (floats)(addends[row][i] & (0U - is_float));
    }
  multiply(side, tile->depth, a, b, sums);
  uint32_t *result = wave->vgprs[0][form->target.index];
  for (size_t row = 0; row < side; row++) {
    words *to = (words *)(result + form->tile_rows[row]);
    for (size_t i = 0; i < side / 8; i++)
      if (is_float)
        to[i] = (words)sums[row][i];
      else
        to[i] = addends[row][i] + (words) __builtin_convertvector(sums[row][i], integers);
  }
}

static void run_matrix(lg_wave *wave, const lg_instruction *instruction) {
  const lg_simple_form *form = &instruction->simple;
  const shape *tile = form->shape;
  wave->machine->counts->matrix_cycles += tile->cycles;
  // MFMA ignores EXEC.
  if (tile->family != LG_CDNA && lg_exec(wave) != lg_all_lanes(wave)) {
    if (lg_exec(wave) == 0)
      return;
    lg_fault(wave, (int)lg_first_lane(~lg_exec(wave)), "WMMA needs all lanes active");
  }
  if (tile->family == LG_GFX11) {
    check_repeated(wave, tile, form->sources[0].index);
    check_repeated(wave, tile, form->sources[1].index);
  }
  if (tile->side == 16)
    run_tile(wave, form, 16);
  else
    run_tile(wave, form, MAX_SIDE);
}

bool lg_decode_matrix(lg_decoder *decoder) {
  const shape *tile = shapes;
  while (tile->family != decoder->family || strcmp(tile->name, decoder->syntax.name) != 0)
    if (++tile == shapes + LG_COUNT(shapes))
      return false;
  unsigned lanes = decoder->wave->lanes;
  lg_require_form(decoder, tile->family == LG_CDNA || lanes == 32);
  lg_simple_form *form = &decoder->instruction->simple;
  unsigned results = tile->side * tile->side / lanes;
  form->shape = tile;
  form->target.index = lg_decode_vgprs(decoder, lg_token_at(decoder, 0), results, LG_WHOLE_REGISTER, LG_VGPR_RESULT);
  for (unsigned i = 0; i < 3; i++) {
    const lg_token *token = lg_token_at(decoder, 1 + i);
    unsigned count = i < 2 ? input_registers(tile, lanes) : results;
    if (i == 2 && (token->kind == LG_TOKEN_INTEGER || token->kind == LG_TOKEN_REAL))
      form->sources[i] = lg_decode_source(decoder, token, 'f');
    else
      form->sources[i] = (lg_operand){
          .kind = LG_VECTOR,
          .index = lg_decode_vgprs(decoder, token, count, LG_WHOLE_REGISTER, i == 2 ? LG_ADDEND : LG_SOURCE)};
  }
  for (unsigned row = 0; row < tile->side; row++)
    form->tile_rows[row] = row_offset(decoder->wave, tile, row);
  if (tile->type >= INT8)
    form->immediate = tile->family == LG_CDNA ? SIGNED_A | SIGNED_B : lg_take_bits(&decoder->syntax, "neg_lo", 0);
  decoder->instruction->traits.kinds = tile->type == F32 ? LG_F32_MATRIX : LG_NARROW_MATRIX;
  decoder->instruction->traits.passes = (uint8_t)tile->cycles;
  decoder->instruction->unit = LG_MATRIX_UNIT;
  decoder->instruction->run = run_matrix;
  return true;
}
