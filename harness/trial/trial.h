// A trial is one op with its operands, which can be launched and then compared with what it should give.
#ifndef LG_TRIAL_H
#define LG_TRIAL_H

#include "trial/input.h"

typedef struct {
  const lg_signature *op;
  lg_input src[LG_MAX_SOURCES], addend, dst;
  bool in_place;       // dst starts out holding the first operand that may be dst, and serves as it
  bool values_in_keys; // V is the start of each row of K, as in MLA, and has no memory of its own
  float scale, max_bias, softcap;
  lg_param params[LG_MAX_PARAMS];

  bool declared;                // made from the op's declaration, and not by its family's hand-made code
  struct lg_products *products; // what a product's reference has already worked out
} lg_trial;

lg_input *lg_trial_operand(lg_trial *trial, lg_operand operand);
lg_input *lg_trial_shared(lg_trial *trial);                // the operand that is dst, or NULL
bool lg_trial_writes(lg_trial *trial, lg_operand operand); // it is there, and is dst or a further result
void lg_trial_set_params(lg_trial *trial, const lg_param ggml_op_params[LG_MAX_PARAMS]);

const lg_format_facts *lg_plain_layout(const lg_plain_type *type);

// The operand's first plain type, but for dst that of src0 if it may have it. NULL if it needs a format.
const lg_format_facts *lg_trial_usual_layout(const lg_trial *trial, const lg_signatures *ops, lg_operand operand);

// Gives dst this type, and the shape that the other operands call for; where they leave it open, that of `usual`.
bool lg_trial_shape_result(lg_trial *trial, const lg_format_facts *layout, const int64_t usual[4], lg_problem *problem);

lg_op lg_trial_op(const lg_trial *trial);
lg_need lg_trial_need(const lg_signatures *ops, lg_trial *trial); // its plan

// Points V at K's memory, if it lies there.
void lg_trial_follow_keys(lg_trial *trial);

// Places the inputs that have no buffer yet.
bool lg_trial_place(lg_rig *rig, lg_trial *trial, lg_problem *problem);

// Also poisons the result and the workspace, launches the op and waits.
bool lg_trial_run(lg_rig *rig, lg_trial *trial, lg_problem *problem);

// Gives the result, packed, or NULL if it cannot be read or the op wrote outside it. The caller frees it.
void *lg_trial_result(lg_rig *rig, const lg_trial *trial, lg_problem *problem);

void lg_trial_free(lg_rig *rig, lg_trial *trial);

// The inputs that hold weights, or keys and values; of a declared trial, all. NULL past the last.
lg_input *lg_trial_weights(lg_trial *trial, int which);

// The source of that name, or NULL if the trial has none; and the parameter, which the op must have.
lg_input *lg_trial_named(lg_trial *trial, const char *name);
lg_param *lg_trial_param(lg_trial *trial, const char *name);

// The ids of rows or of experts, or NULL if the trial has none.
lg_input *lg_trial_ids(lg_trial *trial);

// The choice that the plan makes, or NULL.
const char *lg_trial_choice(const lg_rig *rig, const lg_trial *trial);

#endif
