// A recipe states a trial of one of the large families in a few numbers; its operands are drawn from the seed.
#ifndef LG_RECIPE_H
#define LG_RECIPE_H

#include "trial/palette.h"
#include "trial/trial.h"

typedef enum { LG_NO_ADDEND, LG_WHOLE_ADDEND, LG_BROADCAST_ADDEND, LG_ADDEND_IN_PLACE } lg_addend_kind;

// Models' activations are seldom plain noise. Errors that weights share add up over the second and third of these.
typedef enum { LG_NOISE, LG_ONE_SIGN, LG_LARGE_MEAN, LG_OUTLIER_CHANNELS, LG_ACTIVATION_KINDS } lg_activation_kind;

// A count that is left 0 means 1, unless its comment says otherwise.
typedef struct {
  lg_op_kind op;
  const lg_format_facts *format, *second; // no second: the same
  uint64_t seed;
  int64_t rows, k, tokens; // attention: keys, head size, queries
  int64_t batch[2];        // of the weights; attention: KV heads, sequences
  int64_t repeat[2];       // activation batches to a weight batch; attention: query heads to a KV head

  int64_t experts, used; // no experts: a plain SwiGLU pair
  bool row_per_expert;   // each expert that a token uses has activations of its own
  bool bad_ids;

  int64_t value_size;           // 0: the head size
  bool values_in_keys;          // V is a view of K
  bool mask, mask_holes, sinks; // a mask is causal
  float max_bias, softcap;

  lg_weight_band band;
  float magnitude; // of the activations; 0: whatever makes products near 1
  lg_activation_kind activations;
  bool q8_1, norm, mix; // a norm goes with f32 activations, and one row for all experts
  lg_addend_kind addend;
  bool views;
  int64_t weight_period, token_period; // 0: no row repeats
} lg_recipe;

// Adds the op's plan, and those of get_rows, from which the reference takes the weights' values.
void lg_recipe_add_needs(const lg_signatures *ops, lg_need_list *needs, lg_need need);

// The trial must be freed whatever the result.
bool lg_recipe_draw(lg_rig *rig, const lg_recipe *recipe, lg_trial *trial, lg_problem *problem);

// Its two halves, between which a caller may put in weights of its own.
bool lg_recipe_shape(const lg_signatures *ops, const lg_recipe *recipe, lg_trial *trial, lg_problem *problem);
bool lg_recipe_fill(lg_rig *rig, const lg_recipe *recipe, lg_trial *trial, lg_problem *problem);

// Draws it, runs it and compares the whole result with the reference.
bool lg_recipe_check(lg_rig *rig, const lg_recipe *recipe, double *nmse, lg_problem *problem);

// Such as "q4_0 mul_mat rows=3 k=96 tokens=2 q8_1".
const char *lg_recipe_describe(const lg_signatures *ops, const lg_recipe *recipe, lg_problem *text);

#endif
