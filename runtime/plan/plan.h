// A plan in memory: straight-line statements over numbered slots of 64-bit integers.
#ifndef LG_RT_PLAN_H
#define LG_RT_PLAN_H

#include "op.h"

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
  LG_RT_SLOT_LETS,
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
  LG_RT_END,
} lg_rt_opcode;

typedef struct {
  lg_rt_opcode opcode;
  uint32_t index;   // let: its slot; choice: the statement after its last; dispatch: its kernel; buffer: its operand
  const char *text; // a reason, or a choice's name
  lg_rt_term terms[3];
} lg_rt_statement;

typedef struct {
  void *module, *handle;
} lg_rt_function;

typedef struct {
  lg_kernel kernel;        // first, so that a dispatch leads back here
  const char *ruled_out;   // why it may not be chosen, or NULL
  lg_rt_function function; // once the context has loaded it
} lg_rt_kernel;

typedef struct {
  lg_plan_info info;
  char *text; // every string points into it
  lg_rt_statement *statements;
  lg_rt_kernel *kernels;
  size_t kernel_count;
} lg_rt_plan;

lg_status lg_rt_plan_load(const lg_library *library, const lg_file *file, lg_rt_plan **plan);
void lg_rt_plan_free(lg_rt_plan *plan);

// Adds the call's dispatches to the schedule.
lg_status lg_rt_plan_evaluate(const lg_rt_plan *plan, const lg_rt_call *call, lg_schedule *schedule);

// Plans for this device from now on. Call it before the planner's first use.
void lg_rt_planner_set_machine(lg_planner *planner, lg_rt_machine machine);

// As lg_planner_schedule, keeping what the checks found out.
lg_status lg_rt_planner_schedule(lg_planner *planner, const lg_op *op, lg_rt_call *call, lg_schedule *schedule);

#endif
