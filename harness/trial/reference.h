// What an op should give, worked out in double precision from the values of its inputs.
#ifndef LG_REFERENCE_H
#define LG_REFERENCE_H

#include "trial/result.h"

// One row of dst.
typedef struct {
  double *expected;
  double *spread;     // the square of each element's usual size, however its terms happen to cancel
  double *ggml_error; // what ggml's CPU backend cannot help, since it rounds a product's activations
} lg_reference;

void lg_reference_row(lg_trial *trial, int64_t row, const lg_reference *into);

// The row of an operand that is broadcast along each dimension where it has size 1.
const float *lg_broadcast_row(const lg_input *input, int64_t i1, int64_t i2, int64_t i3);

// Runs the trial and compares its whole result. get_rows must be exact. Other ops must keep to their bounds, and also
// have no single element far off, which a large result would hide. `nmse` may be NULL.
bool lg_trial_check(lg_rig *rig, lg_trial *trial, double *nmse, lg_problem *problem);

// `got` is packed. A declared trial whose result is not known passes, with an NMSE of NaN.
bool lg_trial_compare_whole(lg_trial *trial, void *got, double *nmse, lg_problem *problem);

// Compares some rows of a result that is already there, the first and last among them.
typedef bool lg_row_reader(void *context, int64_t row, float *into, lg_problem *problem);
bool lg_trial_compare(lg_trial *trial, int64_t most_rows, lg_row_reader *read, void *context, double *nmse,
                      lg_problem *problem);

#endif
