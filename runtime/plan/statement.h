// What plans and signatures are made of: straight-line statements over numbered slots of 64-bit integers.
#ifndef LG_RT_STATEMENT_H
#define LG_RT_STATEMENT_H

#include "op.h"
#include "words.h"

typedef enum { LG_RT_NE = 0, LG_RT_NB = 4, LG_RT_TYPE = 8, LG_RT_ALIGN, LG_RT_FIELD_COUNT } lg_rt_field;

// The slots: zero, each operand's fields, the op's other variables, then the `let`s in view.
enum {
  LG_RT_SLOT_ZERO,
  LG_RT_SLOT_OPERANDS,
  LG_RT_SLOT_SCALE = LG_RT_SLOT_OPERANDS + LG_RT_OPERAND_COUNT * LG_RT_FIELD_COUNT,
  LG_RT_SLOT_MAX_BIAS,
  LG_RT_SLOT_SOFTCAP,
  LG_RT_SLOT_EPILOGUE,
  LG_RT_SLOT_CONSTANT_WEIGHTS,
  LG_RT_SLOT_COMPUTE_UNITS,
  LG_RT_SLOT_COUNTERS,
  LG_RT_SLOT_PARAMS,
  LG_RT_SLOT_LETS = LG_RT_SLOT_PARAMS + LG_MAX_PARAMS,
  LG_RT_MAX_LETS = 1024,
  LG_RT_SLOT_COUNT = LG_RT_SLOT_LETS + LG_RT_MAX_LETS,
};

// A slot plus a literal, one of which is zero: reading either kind takes no branch.
typedef struct {
  int64_t literal;
  uint32_t slot;
} lg_rt_term;

typedef enum {
  LG_RT_ADD,
  LG_RT_SUB,
  LG_RT_MUL,
  LG_RT_DIV,
  LG_RT_MOD,
  LG_RT_CEILDIV,
  LG_RT_MIN,
  LG_RT_MAX,
  LG_RT_AND,
  LG_RT_OR,
  LG_RT_SHL,
  LG_RT_SHR,
  LG_RT_EQ,
  LG_RT_UNEQUAL,
  LG_RT_LT,
  LG_RT_LE,
  LG_RT_SELECT,
  // The above are the operators of `let`.
  LG_RT_REQUIRE,
  LG_RT_CHOICE,
  LG_RT_WHEN,
  LG_RT_WORKSPACE,
  LG_RT_DISPATCH,
  LG_RT_GRID,
  LG_RT_BUFFER,
  LG_RT_CONSTANT,
  // These are a signature's, which also has `require`.
  LG_RT_EXPECT,
  LG_RT_MULTIPLE,
  LG_RT_BROADCAST,
  LG_RT_SHAPE,
  LG_RT_PART,
  LG_RT_END,
} lg_rt_opcode;

typedef struct lg_rt_statement {
  lg_rt_opcode opcode;
  // let: its slot. choice: the statement after its last. dispatch: its kernel. buffer, broadcast and shape: the
  // operand. part: the op's kind.
  uint32_t index;
  const char *text; // a reason, or a choice's name
  lg_rt_term terms[4];
  int8_t origins[LG_RT_OPERAND_COUNT]; // part: which operand of the whole each of its own is, or -1
} lg_rt_statement;

// Reads statements. Whatever passes here can be evaluated without a check on any index.
typedef struct {
  lg_rt_words words;
  uint32_t let_names[LG_RT_MAX_LETS]; // the N of each tN in view
  uint32_t let_count;
} lg_rt_reader;

void lg_rt_reader_expect(lg_rt_reader *reader, bool holds, const char *otherwise);
void lg_rt_read_terms(lg_rt_reader *reader, lg_rt_statement *statement, int count);
void lg_rt_read_let(lg_rt_reader *reader, lg_rt_statement *statement); // what follows the keyword

// Fills the slots below LG_RT_SLOT_LETS.
void lg_rt_fill_variables(const lg_rt_call *call, int64_t *slots);

#endif
