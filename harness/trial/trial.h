// A trial is one op with its operands, which can be launched and then compared with what it should give.
#ifndef LG_TRIAL_H
#define LG_TRIAL_H

#include "trial/input.h"

#define LG_MAX_NMSE 5e-4 // as ggml's test-backend-ops

typedef struct {
  lg_op_kind kind;
  lg_input src[5], addend, dst;
  bool in_place; // dst starts out holding the addend, and serves as it
  float scale, max_bias, softcap;
  struct lg_product *products[2]; // what the reference has already worked out, for src0 and for src2
} lg_trial;

// Sets dst's shape from the other operands.
void lg_trial_shape_result(lg_trial *trial);

lg_op lg_trial_op(const lg_trial *trial);

// Places the inputs that have no buffer yet.
bool lg_trial_place(lg_rig *rig, lg_trial *trial, lg_problem *problem);

// Also poisons the result and the workspace, launches the op and waits.
bool lg_trial_run(lg_rig *rig, lg_trial *trial, lg_problem *problem);

// Gives the result, packed, or NULL if it cannot be read or the op wrote outside it. The caller frees it.
float *lg_trial_result(lg_rig *rig, const lg_trial *trial, lg_problem *problem);

void lg_trial_free(lg_rig *rig, lg_trial *trial);

// The inputs that hold weights, or keys and values. The second may be NULL.
lg_input *lg_trial_weights(lg_trial *trial, int which);

// The ids of rows or of experts, which may be absent. Not for attention.
lg_input *lg_trial_ids(lg_trial *trial);

// The choice that the plan makes, or NULL.
const char *lg_trial_choice(const lg_rig *rig, const lg_trial *trial);

#endif
