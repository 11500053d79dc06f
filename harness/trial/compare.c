// Judges a result against the reference.
#include "trial/product_reference.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// A few products may all lie near zero by chance, so below this count their usual size also counts as signal.
// Tokens with a large mean are all alike, so then it is the rows of weights that must not be few.
enum { FEW_ELEMENTS = 256, FEW_ROWS = 16 };

// The share of its usual size by which one element may be off: eleven times the mean error that any bound allows.
static const double outlier = 0.25;

// Ours is the same rounding, but for the last bits of its scales.
static const double worse_than_ggml = 1.25;

bool lg_trial_compare(lg_trial *trial, int64_t most_rows, lg_row_reader *read, void *context, double *nmse,
                      lg_problem *problem) {
  const int64_t *ne = trial->dst.tensor.ne, all_rows = lg_input_rows(&trial->dst);
  int64_t rows = most_rows < all_rows ? most_rows : all_rows;
  double *expected = lg_must_allocate(3 * (size_t)ne[0], sizeof *expected), *spread = expected + ne[0];
  const lg_reference reference = {expected, spread, spread + ne[0]};
  float *got = lg_must_allocate((size_t)ne[0], sizeof *got);
  double error = 0, ggml_error = 0, energy = 0, usual_energy = 0;
  bool ok = true;
  for (int64_t sample = 0; ok && sample < rows; sample++) {
    int64_t row = rows > 1 ? sample * (all_rows - 1) / (rows - 1) : 0;
    ok = read(context, row, got, problem);
    lg_reference_row(trial, row, &reference);
    for (int64_t i = 0; ok && i < ne[0]; i++) {
      double square = got[i] == expected[i] ? 0 : (got[i] - expected[i]) * (got[i] - expected[i]); // infinities too
      // Any result is rounded to a float, which beside a far larger addend costs more than the product may be off.
      double rounding = isfinite(expected[i]) ? FLT_EPSILON / 2 * fabs(expected[i]) : 0;
      if (!(sqrt(square) <= outlier * sqrt(spread[i]) + rounding))
        ok = lg_problem_element(problem, ne, row * ne[0] + i, got[i], expected[i]);
      error += square;
      ggml_error += reference.ggml_error[i] * reference.ggml_error[i];
      energy += expected[i] * expected[i];
      usual_energy += spread[i];
    }
  }
  free(expected);
  free(got);
  bool are_few = rows * ne[0] < FEW_ELEMENTS || (trial->op->family == LG_FAMILY_PRODUCT && ne[0] < FEW_ROWS);
  double signal = are_few ? fmax(energy, usual_energy) : energy;
  double measured = error > 0 ? error / signal : 0;
  double bound = trial->op->family == LG_FAMILY_PRODUCT ? lg_product_bound(trial) : strtod(trial->op->max_nmse, NULL);
  // On some data ggml misses the bound by chance. Only what is worse than that shows a fault.
  bound = fmax(bound, worse_than_ggml * ggml_error / signal);
  if (nmse)
    *nmse = measured;
  return ok && (measured <= bound || lg_problem_set(problem, "NMSE %.3g is above %.3g", measured, bound));
}

typedef struct {
  const float *values;
  size_t row_length;
} packed_result;

static bool copy_row(void *context, int64_t row, float *into, lg_problem *problem) {
  (void)problem;
  const packed_result *result = context;
  memcpy(into, result->values + row * result->row_length, result->row_length * sizeof *into);
  return true;
}

bool lg_trial_compare_whole(lg_trial *trial, void *got, double *nmse, lg_problem *problem) {
  if (!trial->declared)
    return lg_trial_compare(trial, INT64_MAX, copy_row, &(packed_result){got, (size_t)trial->dst.tensor.ne[0]}, nmse,
                            problem);
  double measured = NAN;
  lg_result_rules rules = lg_result_rules_of(trial, LG_DST);
  bool ok = !trial->dst.expected || lg_result_compare(&rules, got, trial->dst.expected, &measured, problem);
  if (nmse)
    *nmse = measured;
  return ok;
}

bool lg_trial_check(lg_rig *rig, lg_trial *trial, double *nmse, lg_problem *problem) {
  void *values = lg_trial_run(rig, trial, problem) ? lg_trial_result(rig, trial, problem) : NULL;
  bool ok = values && lg_trial_compare_whole(trial, values, nmse, problem);
  free(values);
  const char *choice = ok ? NULL : lg_trial_choice(rig, trial);
  return ok || (choice && lg_problem_set(problem, "%s (choice %s)", problem->text, choice));
}
