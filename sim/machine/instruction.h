// An instruction, decoded once into what its `run` function needs.
#ifndef LG_SIM_INSTRUCTION_H
#define LG_SIM_INSTRUCTION_H

#include "machine/traits.h"
#include "machine/wave.h"

#define LG_COUNT(array) (sizeof(array) / sizeof *(array))

enum { LG_TEXT_SIZE = 256, LG_MAX_USES = 10, LG_NO_LANE = 0xff };

// A lane mask is a scalar register, or a constant, read as one bit a lane.
typedef enum { LG_ABSENT, LG_VECTOR, LG_SCALAR, LG_CONSTANT, LG_SCALAR_MASK, LG_CONSTANT_MASK } lg_operand_kind;

typedef struct {
  uint64_t constant;
  uint16_t index;
  uint8_t kind, words;
  // A vector instruction's modifiers, applied in this order to the top word if `modified`.
  bool modified;
  uint8_t shift;
  uint8_t extended_bits; // sign-extends from this width, unless 0
  bool widens_half;
  uint32_t keep, flip;
} lg_operand;

// Computes 32 lanes: out[0] and out[1] take the result, and out[2] a carry. A fourth source, VCC, arrives as c[2].
typedef void lg_lane_function(lg_row *restrict out, lg_row *a, lg_row *b, lg_row *c, uint32_t control);
// The low byte of `control` is a truth table.
enum { LG_SATURATE = 1 << 8, LG_SIGNED_A = 1 << 9, LG_SIGNED_B = 1 << 10, LG_UPPER_LANES = 1 << 11 };

// A vector instruction is one such operation, or two that read before either writes: a dual-issue or packed pair.
typedef struct {
  lg_lane_function *compute;
  lg_operand sources[3];
  uint32_t control;
  uint16_t target;
  uint8_t target_words;
  bool plain;      // the result needs none of the following
  char float_type; // of the result, if it is scaled or clamped
  uint8_t shift, extended_bits;
  float scale;
  uint32_t field, kept; // the bits of the register that the result fills, and those that stay
} lg_operation;

// How DPP moves the first source between lanes.
typedef struct {
  uint8_t from[LG_MAX_LANES];
  uint64_t writable;
  bool reads_zero, reads_inactive;
} lg_lane_move;

typedef struct {
  uint8_t operation_count;
  bool moves_lanes, reads_vcc, writes_mask, writes_exec;
  uint16_t mask_target;
  lg_operation operations[2];
  lg_lane_move move;
} lg_vector_form;

typedef uint64_t lg_scalar_function(uint64_t a, uint64_t b, uint64_t old, uint32_t *scc);
typedef uint64_t lg_atomic_function(uint64_t old, uint64_t data, uint64_t comparand);

typedef enum { LG_WHOLE_REGISTER, LG_LOW_HALF, LG_HIGH_HALF } lg_placement;

typedef struct {
  lg_operand address, base, extra_offset; // per lane; scalar; a scalar load's second register
  int32_t offsets[2];
  uint16_t data[2], targets[2]; // two for the paired forms of workgroup memory; data[1] is an atomic's comparand
  uint8_t size, access_count;
  bool is_signed, returns, keeps_other_half;
  lg_placement placement;
  lg_access_kind kind;
  lg_atomic_function *atomic;
} lg_memory_form;

// Scalar, control, cross-lane and matrix instructions.
typedef struct {
  lg_operand target, sources[3];
  lg_scalar_function *compute;
  const struct lg_matrix_shape *shape;
  uint16_t tile_rows[32];
  uint32_t immediate;
  uint8_t allowed[LG_QUEUES]; // by a wait
} lg_simple_form;

// Registers in halves, numbered as in lg_register_set.
typedef struct {
  uint16_t first, count, role;
} lg_span;

static inline bool lg_spans_overlap(lg_span a, lg_span b) {
  return a.count && b.count && a.first < b.first + b.count && b.first < a.first + a.count;
}

typedef void lg_run_function(lg_wave *wave, const lg_instruction *instruction);

struct lg_instruction {
  lg_run_function *run;
  uint32_t pc, next_pc;
  uint8_t unit, queue, use_count, loaded_word;
  bool stores;
  lg_register_set registers; // all that it names
  union {
    lg_vector_form vector;
    lg_memory_form memory;
    lg_simple_form simple;
  };
  uint64_t loaded_bits[2]; // `loaded`, as the words of a register set from `loaded_word` on
  lg_span loaded, uses[LG_MAX_USES];
  // For the check on hazards.
  lg_traits traits;
  lg_instruction *newer; // the next that was decoded
  uint64_t pairs_read, walk, walk_states;
};

// Returns why it cannot, or NULL.
const char *lg_load_disassembler(void);
// Returns the instruction's size in bytes, or 0 if these bytes are none.
unsigned lg_disassemble(const lg_machine *machine, uint32_t pc, char text[LG_TEXT_SIZE]);

// For a scalar register, a constant, or an absent operand, which is zero.
static inline uint64_t lg_read_scalar(const lg_wave *wave, const lg_operand *operand) {
  if (operand->kind != LG_SCALAR && operand->kind != LG_SCALAR_MASK)
    return operand->constant;
  return operand->words == 2 ? lg_scalar_pair(wave, operand->index) : wave->sgprs[operand->index];
}

static inline void lg_write_scalar(lg_wave *wave, unsigned index, unsigned words, uint64_t value) {
  wave->sgprs[index] = (uint32_t)value;
  if (words == 2)
    wave->sgprs[index + 1] = (uint32_t)(value >> 32);
}

#endif
