#include "trial/result.h"

#include "trial/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_WHOLE_BYTES = 2048, STRETCHES = 256 };

lg_result_rules lg_result_rules_of(lg_trial *trial, lg_operand result) {
  const lg_operand_rule *rule = &trial->op->operands[result];
  const lg_input *input = lg_trial_operand(trial, result);
  lg_result_rules rules = {rule->name, input->layout, .max_nmse = strtod(trial->op->max_nmse, NULL),
                           .partial = rule->traits & LG_PARTIAL, .unordered = rule->traits & LG_UNORDERED};
  memcpy(rules.ne, input->tensor.ne, sizeof rules.ne);
  // The sign of a decoded zero depends on the order of a format's factors.
  for (int i = 0; i < LG_MAX_SOURCES; i++)
    rules.any_zero |= trial->src[i].layout && trial->src[i].layout->block_weights > 1;
  return rules;
}

size_t lg_result_size(const lg_result_rules *rules) {
  return lg_format_row_bytes(rules->layout, (uint64_t)rules->ne[0]) *
         (size_t)(rules->ne[1] * rules->ne[2] * rules->ne[3]);
}

static bool is_exact(const lg_result_rules *rules) {
  return rules->max_nmse == 0 || !lg_type_is_float(rules->layout->type);
}

// What is compared at a time: a number, or a byte of a block.
static size_t unit_size(const lg_result_rules *rules) {
  return rules->layout->block_weights > 1 ? 1 : rules->layout->block_bytes;
}

static bool is_untouched(const lg_result_rules *rules, const uint8_t *unit) {
  bool untouched = rules->partial;
  for (size_t i = 0; untouched && i < unit_size(rules); i++)
    untouched = unit[i] == LG_POISON;
  return untouched;
}

static int by_value(const void *left, const void *right, void *layout) {
  double a = lg_number_get(layout, left), b = lg_number_get(layout, right);
  return isnan(a) || isnan(b) ? !isnan(b) - !isnan(a) : (a > b) - (a < b);
}

static void normalize(const lg_result_rules *rules, uint8_t *result) {
  size_t size = lg_result_size(rules), unit = unit_size(rules);
  for (size_t at = 0; lg_type_is_float(rules->layout->type) && at < size; at += unit) {
    double value = lg_number_get(rules->layout, result + at);
    if ((isnan(value) && !is_untouched(rules, result + at)) || (value == 0 && rules->any_zero))
      lg_number_put(rules->layout, result + at, value == 0 ? 0 : NAN);
  }
  for (size_t at = 0; rules->unordered && rules->layout->block_weights == 1 && at < size; at += rules->ne[0] * unit)
    qsort_r(result + at, (size_t)rules->ne[0], unit, by_value, (void *)rules->layout);
}

static const char *position(const char *name, const int64_t ne[4], int64_t index) {
  int64_t row = index / ne[0];
  return lg_string("%s[%" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64 "]", name, index % ne[0], row % ne[1],
                   row / ne[1] % ne[2], row / ne[1] / ne[2]);
}

bool lg_problem_element(lg_problem *problem, const int64_t ne[4], int64_t index, double got, double expected) {
  return lg_problem_set(problem, "%s is %.9g, not %.9g", position("dst", ne, index), got, expected);
}

// For a byte of a block, that of the block's first element.
static int64_t element_at(const lg_result_rules *rules, size_t at) {
  const lg_format_facts *layout = rules->layout;
  size_t row_bytes = lg_format_row_bytes(layout, (uint64_t)rules->ne[0]), within = at % row_bytes;
  size_t block = within < layout->header_bytes ? 0 : (within - layout->header_bytes) / layout->block_bytes;
  return (int64_t)(at / row_bytes * (size_t)rules->ne[0] + block * layout->block_weights);
}

static bool name_difference(const lg_result_rules *rules, size_t at, const uint8_t *got, const uint8_t *expected,
                            lg_problem *problem) {
  const lg_format_facts *layout = rules->layout;
  const char *place = position(rules->name, rules->ne, element_at(rules, at));
  if (layout->block_weights > 1)
    return lg_problem_set(problem, "byte %zu of its row, in the block at %s, is 0x%02x, not 0x%02x",
                          at % lg_format_row_bytes(layout, (uint64_t)rules->ne[0]), place, got[at], expected[at]);
  if (is_untouched(rules, expected + at))
    return lg_problem_set(problem, "%s was written, and should have kept its value", place);
  return lg_problem_set(problem, "%s is %.9g, not %.9g%s", place, lg_number_get(layout, got + at),
                        lg_number_get(layout, expected + at), rules->unordered ? ", once rows are sorted" : "");
}

static bool is_within_bound(const lg_result_rules *rules, double error, double energy, double *nmse) {
  *nmse = error > 0 ? error / energy : 0;
  return *nmse <= rules->max_nmse;
}

bool lg_result_compare(const lg_result_rules *rules, uint8_t *got, uint8_t *expected, double *nmse,
                       lg_problem *problem) {
  normalize(rules, got);
  normalize(rules, expected);
  size_t size = lg_result_size(rules), unit = unit_size(rules), worst = 0;
  double error = 0, energy = 0, largest = 0;
  for (size_t at = 0; at < size; at += unit) {
    double wanted = is_exact(rules) ? NAN : lg_number_get(rules->layout, expected + at);
    double apart = isfinite(wanted) ? fabs(lg_number_get(rules->layout, got + at) - wanted) : NAN;
    if (!isfinite(apart)) {
      if (memcmp(got + at, expected + at, unit) != 0)
        return name_difference(rules, at, got, expected, problem);
      continue;
    }
    worst = apart > largest ? at : worst;
    largest = fmax(largest, apart);
    error += apart * apart;
    energy += wanted * wanted;
  }
  if (is_within_bound(rules, error, energy, nmse))
    return true;
  name_difference(rules, worst, got, expected, problem);
  return lg_problem_set(problem, "NMSE %.3g is above %g; at worst, %s", *nmse, rules->max_nmse, problem->text);
}

// Stands for a large result. Within each stretch, what must be exact is hashed, and the other numbers are summed with
// random signs. Errors then add up as their squares do, so two sketches give the NMSE to about a tenth of itself.
typedef struct {
  float sum;
  uint16_t hash;
} __attribute__((packed)) stretch;

typedef struct {
  double energy, scale; // the sums are divided by the scale, so that they fit floats
  stretch stretches[STRETCHES];
} sketch;

static size_t stretch_start(const lg_result_rules *rules, size_t i) {
  return lg_result_size(rules) / unit_size(rules) * i / STRETCHES * unit_size(rules);
}

static void make_sketch(const lg_result_rules *rules, const uint8_t *result, sketch *made) {
  *made = (sketch){0};
  double sums[STRETCHES] = {0};
  lg_random signs = {0};
  for (size_t i = 0; i < STRETCHES; i++) {
    uint64_t hash = 0;
    for (size_t at = stretch_start(rules, i), end = stretch_start(rules, i + 1); at < end; at += unit_size(rules)) {
      double value = is_exact(rules) ? NAN : lg_number_get(rules->layout, result + at);
      double sign = lg_random_bits(&signs) & 1 ? 1 : -1;
      if (!isfinite(value)) {
        hash = lg_random_mix(hash + at, result + at, unit_size(rules));
        continue;
      }
      sums[i] += sign * value;
      made->energy += value * value;
    }
    made->stretches[i].hash = (uint16_t)hash;
    // An exact result has no use for the sum, which then takes more of the hash.
    sums[i] = is_exact(rules) ? (double)(hash >> 40) : sums[i];
  }
  made->scale = made->energy > 0 ? sqrt(made->energy) : 1;
  for (size_t i = 0; i < STRETCHES; i++)
    made->stretches[i].sum = (float)(sums[i] / made->scale);
}

void lg_result_record(const lg_result_rules *rules, uint8_t *expected, lg_text *record) {
  normalize(rules, expected);
  if (lg_result_size(rules) <= MOST_WHOLE_BYTES) {
    lg_text_append(record, expected, lg_result_size(rules));
    return;
  }
  sketch made;
  make_sketch(rules, expected, &made);
  lg_text_append(record, &made, sizeof made);
}

static bool name_stretch(const lg_result_rules *rules, size_t i, const char *what, lg_problem *problem) {
  return lg_problem_set(problem, "%s from %s to %s; --ggml would name the element", what,
                        position(rules->name, rules->ne, element_at(rules, stretch_start(rules, i))),
                        position(rules->name, rules->ne, element_at(rules, stretch_start(rules, i + 1) - 1)));
}

static bool compare_sketches(const lg_result_rules *rules, const sketch *got, const sketch *expected, double *nmse,
                             lg_problem *problem) {
  double error = 0, largest = 0;
  size_t worst = 0;
  for (size_t i = 0; i < STRETCHES; i++) {
    double apart = fabs(got->stretches[i].sum * got->scale - expected->stretches[i].sum * expected->scale);
    if (got->stretches[i].hash != expected->stretches[i].hash || (is_exact(rules) && apart != 0))
      return name_stretch(rules, i, is_exact(rules) ? "something differs" : "what is finite differs", problem);
    worst = apart > largest ? i : worst;
    largest = fmax(largest, apart);
    error += apart * apart;
  }
  return is_within_bound(rules, error, expected->energy, nmse) ||
         name_stretch(rules, worst, lg_string("NMSE %.2g is above %g; it is worst", *nmse, rules->max_nmse), problem);
}

bool lg_result_compare_with_record(const lg_result_rules *rules, uint8_t *got, uint8_t *record, size_t record_size,
                                   double *nmse, lg_problem *problem) {
  bool is_whole = lg_result_size(rules) <= MOST_WHOLE_BYTES;
  if (record_size != (is_whole ? lg_result_size(rules) : sizeof(sketch)))
    return lg_problem_set(problem, "its recorded result has another size: record it again");
  if (is_whole)
    return lg_result_compare(rules, got, record, nmse, problem);
  sketch ours, theirs;
  normalize(rules, got);
  make_sketch(rules, got, &ours);
  memcpy(&theirs, record, sizeof theirs);
  return compare_sketches(rules, &ours, &theirs, nmse, problem);
}
