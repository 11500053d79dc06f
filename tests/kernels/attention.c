// Masks, magnitudes and strides that have broken other attention kernels.
#include "suite.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static lg_recipe attention(int64_t keys) {
  return (lg_recipe){LG_OP_FLASH_ATTN_EXT, .rows = keys, .k = 64, .batch = {2}, .repeat = {2}, .mask = true};
}

// Sets rows `first` to `end` of each head of K or V.
static void set_keys(lg_input *input, int64_t first, int64_t end, float value) {
  for (int64_t head_start = 0; head_start < input->period; head_start += input->tensor.ne[1])
    for (int64_t key = first; key < end; key++)
      for (int64_t i = 0; i < input->tensor.ne[0]; i++)
        lg_input_values(input, head_start + key)[i] = value;
  lg_input_encode(input);
}

static void hide_keys(lg_trial *trial, int64_t token, int64_t first, int64_t end) {
  for (int64_t key = first; key < end; key++)
    lg_input_values(&trial->src[3], token)[key] = -INFINITY;
  lg_input_encode(&trial->src[3]);
}

// Gives the checked result, or NULL.
static float *run_arranged(suite *s, const lg_recipe *recipe, arranger *arrange, lg_problem *problem) {
  lg_trial trial;
  float *result = NULL;
  if (lg_recipe_draw(&s->rig, recipe, &trial, problem)) {
    arrange(&trial);
    if (lg_trial_check(&s->rig, &trial, NULL, problem))
      result = lg_trial_result(&s->rig, &trial, problem);
  }
  lg_trial_free(&s->rig, &trial);
  return result;
}

static void check_same_bits(suite *s, const char *test, lg_recipe recipe, arranger *const arrange[3]) {
  if (!suite_takes(s, &recipe, "f16", NULL))
    return;
  lg_problem problem;
  size_t size = (size_t)(recipe.k * recipe.batch[0] * recipe.repeat[0]) * sizeof(float);
  void *first = run_arranged(s, &recipe, arrange[0], &problem);
  bool ok = first;
  for (int i = 1; ok && i < 3; i++) {
    void *other = run_arranged(s, &recipe, arrange[i], &problem);
    ok = other && (memcmp(first, other, size) == 0 || lg_problem_set(&problem, "run %d differs from the first", i + 1));
    free(other);
  }
  suite_record(s, test, &recipe, ok, &problem);
  free(first);
}

static void mask_tail_over(lg_trial *trial, float value) {
  hide_keys(trial, 0, 260, 300);
  set_keys(&trial->src[1], 260, 300, value);
  set_keys(&trial->src[2], 260, 300, value);
}

static void mask_zeros(lg_trial *trial) {
  mask_tail_over(trial, 0);
}
static void mask_negatives(lg_trial *trial) {
  mask_tail_over(trial, -3);
}
static void mask_nans(lg_trial *trial) {
  mask_tail_over(trial, NAN);
}

static void mask_first_half(lg_trial *trial) {
  hide_keys(trial, 0, 0, 256);
}
static void mask_first_query(lg_trial *trial) {
  hide_keys(trial, 0, 0, 512);
}

// Only the first token masks the key, so a kernel may not drop it for all or keep it for all.
static void mask_heavy_key_once(lg_trial *trial) {
  hide_keys(trial, 0, 100, 101);
  set_keys(&trial->src[2], 100, 101, 60000);
}

// Every score is -65,536, in numbers that no rounding changes.
static void sink_all_scores(lg_trial *trial) {
  set_keys(&trial->src[0], 0, 1, 32);
  set_keys(&trial->src[1], 0, 512, -32);
  trial->scale = 1;
}

static void equal_scores_large_values(lg_trial *trial) {
  set_keys(&trial->src[1], 0, 512, 0);
  set_keys(&trial->src[2], 0, 512, 8192);
}

static void next_wave_order(lg_trial *trial) {
  (void)trial;
  static int order;
  lg_problem seed;
  lg_problem_set(&seed, "%d", ++order % 3);
  setenv("LANEGEN_SIM_SEED", seed.text, 1);
}

static void check_values_inside_keys(suite *s) {
  lg_recipe recipe = {LG_OP_FLASH_ATTN_EXT, .rows = 520, .k = 576, .value_size = 512, .repeat = {4}, .mask = true};
  if (!suite_takes(s, &recipe, "f16", NULL))
    return;
  lg_trial trial;
  lg_problem problem;
  lg_input *keys = &trial.src[1], *values = &trial.src[2];
  bool ok = lg_recipe_draw(&s->rig, &recipe, &trial, &problem) && lg_input_place(&s->rig, keys, &problem);
  for (int64_t row = 0; ok && row < recipe.rows; row++)
    memcpy(lg_input_values(values, row), lg_input_values(keys, row), 512 * sizeof(float));
  values->tensor = keys->tensor;
  values->tensor.ne[0] = 512;
  suite_record(s, "V is a view of K", &recipe, ok && lg_trial_check(&s->rig, &trial, NULL, &problem), &problem);
  lg_trial_free(&s->rig, &trial);
}

// As in a cache that sequences share: one token's NaN is its own result, and is no part of the other's.
static void check_nan_for_one_token(suite *s) {
  lg_recipe recipe = attention(300);
  recipe.tokens = 2;
  if (!suite_takes(s, &recipe, "f16", NULL))
    return;
  size_t count = (size_t)(recipe.k * recipe.batch[0] * recipe.repeat[0]);
  lg_trial trial = {0};
  lg_problem problem;
  float *clean = run_arranged(s, &recipe, mask_heavy_key_once, &problem), *spoilt = NULL;
  if (clean && lg_recipe_draw(&s->rig, &recipe, &trial, &problem)) {
    hide_keys(&trial, 0, 100, 101);
    set_keys(&trial.src[2], 100, 101, NAN);
    spoilt = lg_trial_run(&s->rig, &trial, &problem) ? lg_trial_result(&s->rig, &trial, &problem) : NULL;
  }
  bool ok = spoilt;
  for (size_t i = 0; ok && i < count; i++)
    ok = (spoilt[i] == clean[i] && isnan(spoilt[count + i])) ||
         lg_problem_set(&problem, "value %zu of the two tokens is %g and %g, not %g and NaN", i, spoilt[i],
                        spoilt[count + i], clean[i]);
  suite_record(s, "a NaN that one token masks", &recipe, ok, &problem);
  lg_trial_free(&s->rig, &trial);
  free(clean);
  free(spoilt);
}

// A mask for each head, which all sequences share, with a padding row. Each row sees a window of its own.
static void mask_by_head(lg_trial *trial) {
  lg_input *mask = &trial->src[3];
  int64_t keys = mask->tensor.ne[0];
  free(mask->bytes);
  free(mask->values);
  lg_input_shape(mask, mask->layout, (int64_t[]){keys, mask->tensor.ne[1] + 1, trial->src[0].tensor.ne[2], 1});
  lg_input_hold(mask, 0);
  for (int64_t row = 0; row < mask->period; row++)
    for (int64_t key = 0; key < keys; key++)
      lg_input_values(mask, row)[key] = (key + 131 * row) % keys < 70 ? (float)(key % 5) / 4 : -INFINITY;
  lg_input_encode(mask);
}

static void check_other_shapes(suite *s) {
  static const int64_t sizes[][2] = {{40, 40}, {72, 72}, {192, 128}, {320, 256}, {512, 512}};
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
    lg_recipe recipe = attention(150);
    recipe.k = sizes[i][0];
    recipe.value_size = sizes[i][1];
    suite_check(s, "an uncommon head size", "f16", recipe);
  }
  lg_recipe recipe = attention(500);
  recipe.tokens = 3;
  recipe.batch[1] = 2;
  suite_check_arranged(s, "heads have masks of their own", "f16", recipe, mask_by_head);
  recipe.tokens = 75;
  recipe.repeat[0] = 3;
  recipe.rows = 200;
  suite_check(s, "a prompt", "f16", recipe);
}

void test_attention(suite *s) {
  for (int64_t ratio = 1; ratio <= 8; ratio++) {
    lg_recipe recipe = attention(300);
    recipe.batch[0] = 8;
    recipe.repeat[0] = ratio;
    suite_check(s, "each GQA ratio", "f16", recipe);
  }
  check_same_bits(s, "masked keys take no part", attention(300), (arranger *[]){mask_zeros, mask_negatives, mask_nans});
  suite_check_arranged(s, "whole splits are masked", "f16", attention(512), mask_first_half);
  suite_check_arranged(s, "all scores are far below zero", "f16", attention(512), sink_all_scores);
  suite_check_arranged(s, "the sum passes a half float", "f16", attention(512), equal_scores_large_values);
  lg_recipe two_tokens = attention(512);
  two_tokens.tokens = 2;
  suite_check_arranged(s, "a fully masked query gives zeros", "f16", attention(512), mask_first_query);
  suite_check_arranged(s, "a fully masked query gives zeros", "f16", two_tokens, mask_first_query);
  suite_check_arranged(s, "a key that one token masks", "f16", two_tokens, mask_heavy_key_once);
  check_nan_for_one_token(s);
  check_values_inside_keys(s);
  check_other_shapes(s);
  check_same_bits(s, "any wave order gives the same bits", attention(2100),
                  (arranger *[]){next_wave_order, next_wave_order, next_wave_order});
}
