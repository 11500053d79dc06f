// What the decoders of the instruction groups share.
//
// Tables give an operand's type as a letter:
//   i  32-bit integer   s  16-bit integer   l  64-bit unsigned   L  64-bit signed   m  lane mask
//   f  f32   h  f16   b  bf16   d  f64   H  two f16   B  two bf16   x  f32 or f16, by op_sel_hi
//   k  a signed 16-bit immediate   +  the old value of the destination
#ifndef LG_SIM_DECODE_H
#define LG_SIM_DECODE_H

#include "isa/syntax.h"

// Decodes the instruction at the wave's pc, or faults. The wave's program owns the result.
lg_instruction *lg_decode(const lg_wave *wave);
void lg_free_instructions(lg_program *program);

typedef struct {
  const lg_wave *wave;
  lg_family family;
  uint32_t first_word;
  lg_syntax syntax;
  lg_instruction *instruction;
} lg_decoder;

// Each returns false, having changed nothing, if the name is not one of its own.
bool lg_decode_control(lg_decoder *decoder);
bool lg_decode_scalar(lg_decoder *decoder);
bool lg_decode_vector(lg_decoder *decoder);
bool lg_decode_cross_lane(lg_decoder *decoder);
bool lg_decode_matrix(lg_decoder *decoder);
bool lg_decode_global(lg_decoder *decoder);
bool lg_decode_lds(lg_decoder *decoder);

// Fills in a vector instruction's lane move, if it has DPP modifiers.
bool lg_decode_dpp(lg_decoder *decoder, lg_lane_move *move);

// Faults if a dual-issue pair asks for what the register file cannot give at once.
void lg_check_dual_issue(const lg_decoder *decoder);

// Faults unless the instruction has a form that the simulator knows.
void lg_require_form(const lg_decoder *decoder, bool known);

// The token at this place; faults if there is none.
const lg_token *lg_token_at(const lg_decoder *decoder, unsigned place);

// Once the operands are decoded.
void lg_decode_traits(lg_decoder *decoder);

// These also note the registers and their roles, for the checks on waits and hazards.
lg_operand lg_decode_input(lg_decoder *decoder, const lg_token *token, char type, lg_role role);
static inline lg_operand lg_decode_source(lg_decoder *decoder, const lg_token *token, char type) {
  return lg_decode_input(decoder, token, type, LG_SOURCE);
}
lg_operand lg_decode_target(lg_decoder *decoder, const lg_token *token, char type);
// A run of `count` vector registers, or half of one, that is read or written at once.
uint16_t lg_decode_vgprs(lg_decoder *decoder, const lg_token *token, unsigned count, lg_placement placement,
                         lg_role role);
// The registers that a memory instruction writes later.
uint16_t lg_decode_loaded(lg_decoder *decoder, const lg_token *token, unsigned count, lg_placement placement);

// The row with this name, or NULL, of a table whose rows start with their names.
const void *lg_find_row(const void *rows, size_t count, size_t row_size, const char *name);
#define LG_FIND(table, name) lg_find_row(table, LG_COUNT(table), sizeof *(table), name)

// A line of vector_ops.def or scalar_ops.def.
typedef struct {
  const char *name, *signature;
  const char *stands_for; // of an alias, which has nothing else
  lg_lane_function *compute_lanes;
  lg_scalar_function *compute_scalar;
  bool saturates; // whether it heeds LG_SATURATE
} lg_alu_op;

const lg_alu_op *lg_find_alu_op(const lg_alu_op *ops, size_t count, const char *name);

#endif
