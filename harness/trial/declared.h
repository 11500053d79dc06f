// A trial that is made from an op's declaration and a line of words, with no knowledge of the op.
#ifndef LG_DECLARED_H
#define LG_DECLARED_H

#include "trial/trial.h"
#include "trial/words.h"

typedef struct {
  const lg_signature *op;
  const char *text;              // with the op's name, it is also the seed
  const lg_format_facts *format; // what the word `format` stands for, or NULL
  lg_trial_words words;
} lg_declared;

bool lg_declared_parse(lg_declared *declared, const lg_signature *op, const char *text, lg_shape sizes,
                       lg_problem *problem);
uint64_t lg_declared_seed(const lg_signature *op, const char *text);

// Gives each operand its type, sizes and strides. `formats` are those that the words may name.
bool lg_declared_shape(const lg_declared *declared, const lg_signatures *ops, lg_format_list formats, lg_trial *trial,
                       lg_problem *problem);

// Whether the words name a format that is not among those, as a kernel folder's need not be.
bool lg_declared_lacks_format(const lg_declared *declared, const lg_signatures *ops, lg_format_list formats);

// Draws the contents of a trial that has been shaped. It must be freed whatever the result.
bool lg_declared_fill(lg_rig *rig, const lg_declared *declared, lg_trial *trial, lg_problem *problem);

// Adds its plan, and what drawing its contents needs.
void lg_declared_add_needs(const lg_signatures *ops, lg_trial *trial, lg_need_list *needs);

// Sets a result's expected bytes to the values that the words give, with `got` wherever they accept anything.
void lg_declared_expect_given(const lg_declared *declared, lg_trial *trial, lg_operand result, const uint8_t *got);

#endif
