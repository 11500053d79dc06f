// The words of a trial that an op's file states, such as "x=64x3:f16:view eps=1e-6". docs/trials.md has the grammar.
#ifndef LG_TRIAL_WORDS_H
#define LG_TRIAL_WORDS_H

#include "harness/ops.h"
#include "harness/rank.h"

typedef struct {
  double value;
  int64_t count;
  bool any; // of an expected result: whatever is there
} lg_given_run;

typedef struct {
  bool present, has_sizes, has_range;
  int64_t ne[4];
  const char *type; // a plain type's name, a format's or "format"; NULL for the default
  bool view, transposed, permuted, distinct, mask;
  double least, most;
  lg_given_run *given; // values that repeat until the tensor is full
  size_t given_count;
} lg_operand_words;

typedef struct {
  lg_operand_words operands[LG_DST + 1];
  lg_param params[LG_MAX_PARAMS]; // as in ggml's op_params
  bool in_place;
} lg_trial_words;

// `sizes` are what the words `k`, `rows` and `tokens` stand for. What the result points to lasts until the program
// ends.
bool lg_trial_words_parse(const lg_signature *op, const char *text, lg_shape sizes, lg_trial_words *words,
                          lg_problem *problem);

// Whether it is run once for each format.
bool lg_trial_words_take_format(const lg_trial_words *words);

#endif
