#include "trial/recipe.h"

#include "trial/reference.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

void lg_recipe_add_needs(const lg_signatures *ops, lg_need_list *needs, lg_need need) {
  const lg_signature *rows = lg_family_op(ops, LG_FAMILY_ROWS, true, false);
  lg_need_add(needs, need.op, need.format, need.second);
  if (rows)
    lg_need_add(needs, rows->name, need.format, NULL);
  if (rows && need.second)
    lg_need_add(needs, rows->name, need.second, NULL);
}

static int64_t or_one(int64_t count) {
  return count ? count : 1;
}

static void shape_plain(lg_input *input, int32_t type, int64_t ne0, int64_t ne1, int64_t ne2, int64_t ne3) {
  lg_input_shape(input, lg_gguf_plain_type(type), (int64_t[]){ne0, ne1, ne2, ne3});
}

static bool shape_weights(lg_input *input, const lg_format_facts *format, const int64_t ne[4], lg_problem *problem) {
  lg_input_shape(input, format, ne);
  if (ne[1] % lg_format_rows(format))
    return lg_problem_set(problem, "%s keeps its rows in groups of %" PRIu32 ", and %" PRId64 " are asked for",
                          format->name, lg_format_rows(format), ne[1]);
  return ne[0] % format->block_weights == 0 ||
         lg_problem_set(problem, "a row of %" PRId64 " is not a whole number of %s blocks, which hold %" PRIu32, ne[0],
                        format->name, format->block_weights);
}

static bool shape_sources(const lg_recipe *r, lg_trial *trial, lg_problem *problem) {
  lg_input *src = trial->src;
  const lg_format_facts *second = r->second ? r->second : r->format;
  int64_t tokens = or_one(r->tokens), b = or_one(r->batch[0]), c = or_one(r->batch[1]), used = or_one(r->used);
  int64_t weights[4] = {r->k, or_one(r->rows), b, c};
  int32_t activations = r->q8_1 ? LG_TYPE_Q8_1 : LG_TYPE_F32;
  if (trial->op->family == LG_FAMILY_ATTENTION) {
    int64_t heads = b * or_one(r->repeat[0]), values[4] = {r->value_size ? r->value_size : r->k, weights[1], b, c};
    shape_plain(&src[0], LG_TYPE_F32, r->k, tokens, heads, c);
    if (r->mask)
      shape_plain(&src[3], LG_TYPE_F16, weights[1], tokens, 1, c);
    trial->values_in_keys = r->values_in_keys;
    if (r->sinks)
      shape_plain(&src[4], LG_TYPE_F32, heads, 1, 1, 1);
    return shape_weights(&src[1], r->format, weights, problem) && shape_weights(&src[2], second, values, problem);
  }
  bool is_pair = lg_op_has_format(trial->op, LG_SECOND_FORMAT);
  if (trial->op->family == LG_FAMILY_ROWS) {
    shape_plain(&src[1], LG_TYPE_I32, tokens, b, c, 1);
  } else if (lg_op_needs_ids(trial->op) || (lg_op_may_have_ids(trial->op) && r->experts)) {
    weights[2] = or_one(r->experts);
    weights[3] = 1;
    shape_plain(&src[1], activations, r->k, r->norm ? tokens : r->row_per_expert ? used : 1, r->norm ? 1 : tokens, 1);
    if (r->mix)
      shape_plain(&src[lg_op_operand_named(trial->op, "mix")], LG_TYPE_F32, 1, used, tokens, 1);
    shape_plain(&src[lg_op_operand_named(trial->op, "ids")], LG_TYPE_I32, used, tokens, 1, 1);
  } else {
    shape_plain(&src[1], activations, r->k, tokens, b * or_one(r->repeat[0]), c * or_one(r->repeat[1]));
  }
  if (r->norm)
    shape_plain(&src[lg_op_operand_named(trial->op, "norm")], LG_TYPE_F32, r->k, 1, 1, 1);
  return shape_weights(&src[0], r->format, weights, problem) &&
         (!is_pair || shape_weights(&src[2], second, weights, problem));
}

bool lg_recipe_shape(const lg_signatures *ops, const lg_recipe *recipe, lg_trial *trial, lg_problem *problem) {
  *trial = (lg_trial){.op = lg_signature_of(ops, recipe->op), .max_bias = recipe->max_bias, .softcap = recipe->softcap};
  if (!trial->op || trial->op->family == LG_FAMILY_NONE)
    return lg_problem_set(problem, "op %d is of no family", (int)recipe->op);
  if ((recipe->norm && lg_op_operand_named(trial->op, "norm") < 0) ||
      (recipe->mix && lg_op_operand_named(trial->op, "mix") < 0))
    return lg_problem_set(problem, "these kernels' %s fuses no %s", trial->op->name, recipe->norm ? "norm" : "mix");
  if (!shape_sources(recipe, trial, problem) ||
      !lg_trial_shape_result(trial, lg_gguf_plain_type(LG_TYPE_F32), (int64_t[4]){0}, problem))
    return false;
  lg_random random = {~recipe->seed};
  if (recipe->addend != LG_NO_ADDEND) {
    int64_t ne[4];
    for (int d = 0; d < 4; d++)
      ne[d] = recipe->addend == LG_BROADCAST_ADDEND && lg_random_below(&random, d ? 2 : 4) == 0
                  ? 1
                  : trial->dst.tensor.ne[d];
    lg_input_shape(&trial->addend, trial->dst.layout, ne);
    trial->in_place = recipe->addend == LG_ADDEND_IN_PLACE;
  }
  lg_input *operands[] = {&trial->src[0], &trial->src[1], &trial->src[2], &trial->src[3], &trial->addend, &trial->dst};
  for (int i = 0; recipe->views && i < 6; i++) {
    bool is_packed =
        operands[i] == &trial->dst && (trial->op->family == LG_FAMILY_ATTENTION || lg_random_below(&random, 2));
    if (operands[i]->layout && !is_packed)
      lg_input_scatter(operands[i], &random);
  }
  return true;
}

static void draw_normal(lg_input *input, int64_t period, float magnitude, lg_random *random) {
  lg_input_hold(input, period);
  for (int64_t i = 0; i < input->period * input->tensor.ne[0]; i++)
    input->values[i] = magnitude * lg_random_normal(random);
  lg_input_encode(input);
}

static void draw_activations(lg_input *input, const lg_recipe *recipe, float magnitude, lg_random *random) {
  enum { MEAN = 20, OUTLIER = 50, OUTLIERS_APART = 97 };
  lg_input_hold(input, recipe->token_period);
  for (int64_t i = 0, k = input->tensor.ne[0]; i < input->period * k; i++) {
    float value = lg_random_normal(random);
    if (recipe->activations == LG_ONE_SIGN)
      value = fabsf(value);
    else if (recipe->activations == LG_LARGE_MEAN)
      value = 1 + value / MEAN;
    else if (recipe->activations == LG_OUTLIER_CHANNELS && i % k % OUTLIERS_APART)
      value /= OUTLIER;
    input->values[i] = magnitude * value;
  }
  lg_input_encode(input);
}

// A token's experts differ, as a router's do, unless bad ids are wanted.
static void draw_ids(lg_input *ids, int64_t limit, bool of_experts, const lg_recipe *recipe, lg_random *random) {
  const int32_t bad[] = {-1, (int32_t)limit, INT32_MAX, INT32_MIN};
  int64_t count = ids->tensor.ne[0];
  bool distinct = of_experts && !recipe->bad_ids && count <= limit;
  lg_input_hold(ids, 0);
  for (int64_t row = 0; row < ids->period; row++) {
    int32_t *id = lg_input_ids(ids, row);
    for (int64_t i = 0; i < count; i++) {
      id[i] = (int32_t)lg_random_below(random, limit);
      for (int64_t earlier = 0; distinct && earlier < i; earlier++)
        if (id[earlier] == id[i]) {
          id[i] = (int32_t)((id[i] + 1) % limit);
          earlier = -1;
        }
      if (recipe->bad_ids && lg_random_below(random, 4) == 0)
        id[i] = bad[lg_random_below(random, 4)];
    }
  }
  if (recipe->bad_ids) // the one that a bound which is off by one lets through
    lg_input_ids(ids, 0)[lg_random_below(random, ids->period * count)] = (int32_t)limit;
}

// With ALiBi it holds minus the distance, as llama.cpp's does.
static void draw_mask(lg_input *mask, const lg_recipe *recipe, lg_random *random) {
  int64_t keys = mask->tensor.ne[0], tokens = mask->tensor.ne[1];
  lg_input_hold(mask, 0);
  for (int64_t row = 0; row < mask->period; row++) {
    int64_t own = keys - tokens + row % tokens;
    own = own < 0 ? 0 : own;
    for (int64_t key = 0; key < keys; key++) {
      bool hidden = key > own || (recipe->mask_holes && key < own && lg_random_below(random, 16) == 0);
      lg_input_values(mask, row)[key] = hidden ? -INFINITY : recipe->max_bias > 0 ? (float)(key - own) : 0;
    }
  }
  lg_input_encode(mask);
}

static double root_mean_square(const lg_input *input) {
  int64_t count = input->period * input->tensor.ne[0], step = count / 4096 | 1, taken = 0;
  double sum = 0;
  for (int64_t i = 0; i < count; i += step, taken++)
    sum += (double)input->values[i] * input->values[i];
  return sum > 0 ? sqrt(sum / (double)taken) : 1;
}

static void copy_row_starts(const lg_input *from, lg_input *to) {
  lg_input_hold(to, from->period);
  for (int64_t row = 0; row < to->period; row++) {
    memcpy(lg_input_values(to, row), lg_input_values(from, row), (size_t)to->tensor.ne[0] * sizeof(float));
    memcpy(to->bytes + (uint64_t)row * lg_input_row_bytes(to), from->bytes + (uint64_t)row * lg_input_row_bytes(from),
           lg_input_row_bytes(to));
  }
}

bool lg_recipe_fill(lg_rig *rig, const lg_recipe *recipe, lg_trial *trial, lg_problem *problem) {
  lg_random random = {recipe->seed};
  lg_input *src = trial->src;
  for (int i = 0; i < 2; i++) {
    lg_input *weights = lg_trial_weights(trial, i);
    if (!weights || weights->bytes)
      continue;
    lg_input_hold(weights, recipe->weight_period);
    if (!lg_weights_draw(rig, weights, recipe->band, &random, problem))
      return false;
  }
  if (trial->op->family == LG_FAMILY_ROWS) {
    draw_ids(&src[1], src[0].tensor.ne[1], false, recipe, &random);
    return true;
  }
  double gain = root_mean_square(lg_trial_weights(trial, 0)) * sqrt((double)recipe->k);
  double magnitude = recipe->magnitude > 0 ? recipe->magnitude : fmin(1 / gain, 1e30 / 4);
  if (recipe->q8_1) // its step and its sum are f16
    magnitude = fmax(0.01, fmin(magnitude, 100));
  if (trial->op->family == LG_FAMILY_ATTENTION) {
    trial->scale = (float)fmin(2 / (gain * magnitude), 1e6);
    draw_normal(&src[0], 0, (float)magnitude, &random);
    if (trial->values_in_keys)
      copy_row_starts(&src[1], &src[2]);
    if (recipe->mask)
      draw_mask(&src[3], recipe, &random);
    if (recipe->sinks)
      draw_normal(&src[4], 0, 3, &random);
    return true;
  }
  draw_activations(&src[1], recipe, recipe->norm ? 3 : (float)magnitude, &random);
  if (recipe->norm) { // an eps this large shows
    draw_normal(lg_trial_named(trial, "norm"), 0, (float)magnitude, &random);
    lg_trial_param(trial, "eps")->f = 1;
  }
  if (recipe->mix)
    draw_normal(lg_trial_named(trial, "mix"), 0, 0.25F, &random);
  lg_input *ids = lg_trial_ids(trial);
  if (ids)
    draw_ids(ids, src[0].tensor.ne[2], true, recipe, &random);
  if (trial->addend.layout)
    draw_normal(&trial->addend, 0, (float)(gain * magnitude / 2), &random);
  return true;
}

bool lg_recipe_draw(lg_rig *rig, const lg_recipe *recipe, lg_trial *trial, lg_problem *problem) {
  return lg_recipe_shape(rig->ops, recipe, trial, problem) && lg_recipe_fill(rig, recipe, trial, problem);
}

bool lg_recipe_check(lg_rig *rig, const lg_recipe *recipe, double *nmse, lg_problem *problem) {
  lg_trial trial;
  bool ok = lg_recipe_draw(rig, recipe, &trial, problem) && lg_trial_check(rig, &trial, nmse, problem);
  lg_trial_free(rig, &trial);
  return ok;
}

static void add_count(lg_problem *text, const char *name, int64_t count) {
  if (count)
    lg_problem_set(text, "%s %s=%" PRId64, text->text, name, count);
}

static void add_word(lg_problem *text, const char *word, bool present) {
  if (present)
    lg_problem_set(text, "%s %s", text->text, word);
}

const char *lg_recipe_describe(const lg_signatures *ops, const lg_recipe *r, lg_problem *text) {
  const lg_signature *op = lg_signature_of(ops, r->op);
  static const char *const activations[] = {"", "one-sign", "large-mean", "outliers"};
  static const char *const addends[] = {"", "addend", "broadcast-addend", "addend-in-place"};
  bool is_attention = op->family == LG_FAMILY_ATTENTION, is_mixed = r->second && r->second->type != r->format->type;
  lg_problem_set(text, "%s%s%s %s", r->format->name, is_mixed ? "+" : "", is_mixed ? r->second->name : "", op->name);
  add_count(text, is_attention ? "keys" : "rows", or_one(r->rows));
  add_count(text, is_attention ? "head-size" : "k", r->k);
  add_count(text, "tokens", or_one(r->tokens));
  add_count(text, "value-size", r->value_size);
  add_count(text, is_attention ? "kv-heads" : "batch", r->batch[0]);
  add_count(text, is_attention ? "sequences" : "outer-batch", r->batch[1]);
  add_count(text, is_attention ? "gqa" : "repeat", r->repeat[0]);
  add_count(text, "outer-repeat", r->repeat[1]);
  add_count(text, "experts", r->experts);
  add_count(text, "used", r->used);
  add_word(text, "row-per-expert", r->row_per_expert);
  add_word(text, "bad-ids", r->bad_ids);
  add_word(text, "values-in-keys", r->values_in_keys);
  add_word(text, "mask", r->mask);
  add_word(text, "sinks", r->sinks);
  add_word(text, "alibi", r->max_bias > 0);
  add_word(text, "softcap", r->softcap > 0);
  add_word(text, r->band == LG_WEIGHTS_TINY ? "tiny-weights" : "huge-weights", r->band != LG_WEIGHTS_ORDINARY);
  if (r->magnitude > 0)
    lg_problem_set(text, "%s activations=%g", text->text, r->magnitude);
  add_word(text, activations[r->activations], r->activations != LG_NOISE);
  add_word(text, "q8_1", r->q8_1);
  add_word(text, "norm", r->norm);
  add_word(text, "mix", r->mix);
  add_word(text, addends[r->addend], r->addend != LG_NO_ADDEND);
  add_word(text, "views", r->views);
  return text->text;
}
