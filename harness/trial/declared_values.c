// The contents of a declared trial's operands. Recorded results depend on every number drawn here.
#include "trial/declared.h"

#include "trial/number.h"
#include "trial/palette.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DISTINCT = 1 << 24, USUAL_INTEGERS = 100, MASKED_ONE_IN = 4 };

static size_t byte_count(const lg_input *input) {
  return (size_t)lg_input_rows(input) * lg_input_row_bytes(input);
}

// What is given for a block type are its bytes.
static void put_given(const lg_operand_words *words, const lg_input *input, uint8_t *into) {
  const lg_format_facts byte = {.type = -1, .block_weights = 1, .block_bytes = 1};
  const lg_format_facts *unit = input->layout->block_weights > 1 ? &byte : input->layout;
  const uint8_t *end = into + byte_count(input);
  for (size_t i = 0; into < end; i = (i + 1) % words->given_count)
    for (int64_t left = words->given[i].count; left && into < end; left--, into += unit->block_bytes)
      if (!words->given[i].any)
        lg_number_put(unit, into, words->given[i].value);
}

typedef struct {
  bool is_float;
  double least, width; // integers: how many there are
  int64_t choices;     // for `distinct`
  int32_t *order;      // of those choices, or NULL
} range;

static double draw_value(const range *r, int64_t column, lg_random *random) {
  if (!r->order) {
    double share = ldexp((double)(lg_random_bits(random) >> 11), -53) * r->width;
    return r->least + (r->is_float ? share : floor(share));
  }
  int64_t other = column + lg_random_below(random, r->choices - column);
  int32_t chosen = r->order[other];
  r->order[other] = r->order[column];
  r->order[column] = chosen;
  return r->least + (r->is_float ? (chosen + 0.5) / (double)r->choices * r->width : chosen);
}

static bool open_range(range *r, const lg_operand_words *words, const lg_input *input, lg_problem *problem) {
  int64_t columns = input->tensor.ne[0];
  *r = (range){.is_float = lg_type_is_float(input->tensor.type), .least = words->least};
  if (words->has_range) {
    r->width = words->most - words->least + !r->is_float;
  } else {
    r->least = r->is_float ? -1 : 0;
    r->width = r->is_float ? 2 : words->distinct ? (double)columns : USUAL_INTEGERS;
  }
  if (!words->distinct)
    return true;
  double choices = r->is_float ? (double)columns : r->width;
  if (choices < (double)columns || choices > MOST_DISTINCT)
    return lg_problem_set(problem, "'distinct' needs from %" PRId64 " to 2^24 values to choose from", columns);
  r->choices = (int64_t)choices;
  r->order = lg_must_allocate((size_t)r->choices, sizeof *r->order);
  for (int32_t i = 0; i < r->choices; i++)
    r->order[i] = i;
  return true;
}

static bool draw_numbers(const lg_operand_words *words, lg_input *input, lg_random *random, lg_problem *problem) {
  range r;
  if (!open_range(&r, words, input, problem))
    return false;
  uint8_t *into = input->bytes;
  for (int64_t row = 0; row < input->period; row++) {
    int64_t never_masked = lg_random_below(random, input->tensor.ne[0]);
    for (int64_t column = 0; column < input->tensor.ne[0]; column++, into += input->layout->block_bytes) {
      double value = draw_value(&r, column, random);
      bool masked = words->mask && column != never_masked && lg_random_below(random, MASKED_ONE_IN) == 0;
      lg_number_put(input->layout, into, masked ? -INFINITY : value);
    }
  }
  free(r.order);
  return true;
}

// An exact op gets blocks of any bits at all. In any other, the largest of those would drown the rest.
static bool needs_ordinary_blocks(const lg_signature *op, lg_operand operand, const lg_input *input) {
  return input->layout && input->layout->block_weights > 1 && op->operands[operand].format != LG_NO_FORMAT &&
         !lg_signature_writes(op, operand) && strtod(op->max_nmse, NULL) > 0;
}

static bool fill(lg_rig *rig, const lg_declared *declared, lg_operand operand, lg_input *input, lg_random *random,
                 lg_problem *problem) {
  const lg_operand_words *words = &declared->words.operands[operand];
  if (!words->given && needs_ordinary_blocks(declared->op, operand, input)) {
    lg_input_hold(input, 0);
    return lg_weights_draw(rig, input, LG_WEIGHTS_ORDINARY, random, problem);
  }
  input->period = lg_input_rows(input);
  input->bytes = lg_must_allocate(byte_count(input), 1);
  if (lg_signature_writes(declared->op, operand))
    memset(input->bytes, LG_POISON, byte_count(input));
  else if (words->given)
    put_given(words, input, input->bytes);
  else if (input->layout->block_weights > 1)
    lg_random_fill(random, input->bytes, byte_count(input));
  else
    return draw_numbers(words, input, random, problem);
  return true;
}

bool lg_declared_fill(lg_rig *rig, const lg_declared *declared, lg_trial *trial, lg_problem *problem) {
  lg_random random = {lg_declared_seed(declared->op, declared->text)};
  for (lg_operand i = 0; i < LG_DST; i++) {
    lg_input *input = lg_trial_operand(trial, i);
    if (input->layout && !fill(rig, declared, i, input, &random, problem))
      return lg_problem_set(problem, "%s: %s", declared->op->operands[i].name, problem->text);
  }
  return true;
}

void lg_declared_add_needs(const lg_signatures *ops, lg_trial *trial, lg_need_list *needs) {
  const lg_signature *rows = lg_family_op(ops, LG_FAMILY_ROWS, true, false);
  lg_need need = lg_trial_need(ops, trial);
  lg_need_add(needs, need.op, need.format, need.second);
  for (lg_operand i = 0; rows && i < LG_DST; i++)
    if (needs_ordinary_blocks(trial->op, i, lg_trial_operand(trial, i)))
      lg_need_add(needs, rows->name, lg_trial_operand(trial, i)->layout, NULL);
}

void lg_declared_expect_given(const lg_declared *declared, lg_trial *trial, lg_operand result, const uint8_t *got) {
  lg_input *input = lg_trial_operand(trial, result);
  free(input->expected);
  input->expected = memcpy(lg_must_allocate(byte_count(input), 1), got, byte_count(input));
  put_given(&declared->words.operands[result], input, input->expected);
}
