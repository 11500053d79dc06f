// Masks, magnitudes and strides that have broken other attention kernels.
#include "suite.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Each of these takes another kernel. Every test of a mask or a magnitude runs on them all.
static const lg_recipe walks[] = {
    {LG_OP_FLASH_ATTN_EXT, .k = 64, .tokens = 2, .batch = {2}, .repeat = {2}, .mask = true},
    {LG_OP_FLASH_ATTN_EXT, .k = 256, .tokens = 2, .batch = {1}, .repeat = {1}, .mask = true},
    {LG_OP_FLASH_ATTN_EXT, .k = 128, .tokens = 18, .batch = {1}, .repeat = {2}, .mask = true},
    {LG_OP_FLASH_ATTN_EXT, .k = 320, .value_size = 256, .tokens = 2, .batch = {1}, .repeat = {2}, .mask = true},
};

static lg_recipe with_keys(lg_recipe recipe, int64_t keys) {
  recipe.rows = keys;
  return recipe;
}

static size_t floats_a_token(const lg_recipe *recipe) {
  return (size_t)((recipe->value_size ? recipe->value_size : recipe->k) * recipe->batch[0] * recipe->repeat[0]);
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

static void check_same_bits(suite *s, const char *test, const char *format, lg_recipe recipe,
                            arranger *const arrange[3]) {
  if (!suite_takes(s, &recipe, format, NULL))
    return;
  lg_problem problem;
  size_t size = floats_a_token(&recipe) * (size_t)recipe.tokens * sizeof(float);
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
  for (int64_t token = 0; token < trial->src[3].period; token++)
    hide_keys(trial, token, 260, 300);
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
  for (int64_t token = 0; token < trial->src[3].period; token++)
    hide_keys(trial, token, 0, 256);
}
static void mask_first_query(lg_trial *trial) {
  hide_keys(trial, 0, 0, 512);
}

// Only the first token masks the key, so a kernel may not drop it for all or keep it for all.
static void mask_heavy_key_once(lg_trial *trial) {
  hide_keys(trial, 0, 100, 101);
  set_keys(&trial->src[2], 100, 101, 60000);
}

// Every score is the same, and about -65,536.
static void sink_all_scores(lg_trial *trial) {
  set_keys(&trial->src[0], 0, trial->src[0].tensor.ne[1], 32);
  set_keys(&trial->src[1], 0, 512, -32);
  trial->scale = 64 / (float)trial->src[0].tensor.ne[0];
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

// Each tile's scores pass all before them, so that the sums are rescaled again and again.
static void raise_scores(lg_trial *trial) {
  lg_input *queries = &trial->src[0], *keys = &trial->src[1];
  for (int64_t row = 0; row < queries->period; row++)
    lg_input_values(queries, row)[0] = 1 / trial->scale;
  for (int64_t row = 0; row < keys->period; row++)
    lg_input_values(keys, row)[0] = (float)(row % keys->tensor.ne[1]) / 8;
  lg_input_encode(queries);
  lg_input_encode(keys);
}

// Token t sees only key t, whose V is t.
static void check_far_mask_rows(suite *s) {
  enum { COUNT = 64 };
  lg_recipe recipe = {LG_OP_FLASH_ATTN_EXT, .rows = COUNT, .k = 64, .tokens = COUNT, .mask = true};
  if (!suite_takes(s, &recipe, "f16", NULL))
    return;
  lg_trial trial;
  lg_problem problem;
  lg_input *mask = &trial.src[3];
  bool ok = lg_recipe_draw(&s->rig, &recipe, &trial, &problem);
  for (int64_t token = 0; ok && token < COUNT; token++) {
    hide_keys(&trial, token, 0, token);
    set_keys(&trial.src[2], token, token + 1, (float)token);
  }
  mask->tensor.nb[1] = UINT64_C(128) << 20;
  mask->tensor.nb[2] = mask->tensor.nb[3] = COUNT * mask->tensor.nb[1];
  ok = ok && lg_input_allocate(&s->rig, mask, &problem);
  size_t size = lg_input_row_bytes(mask);
  for (int64_t row = 0; ok && row < COUNT; row++)
    ok = lg_succeeded(
        lg_buffer_write(s->rig.device, mask->owned, lg_input_row_offset(mask, row), mask->bytes + row * size, size),
        &problem);
  float *result = ok && lg_trial_run(&s->rig, &trial, &problem) ? lg_trial_result(&s->rig, &trial, &problem) : NULL;
  ok = result;
  for (int64_t i = 0, token = 0; ok && i < COUNT * recipe.k; token = ++i / recipe.k)
    ok = fabsf(result[i] - (float)token) <= 1e-5F * (float)token ||
         lg_problem_set(&problem, "token %d gives %.7g", (int)token, result[i]);
  suite_record(s, "mask rows 128 MiB apart", &recipe, ok, &problem);
  free(result);
  lg_trial_free(&s->rig, &trial);
}

// The counters that find the last workgroup must be zero again for the next launch, whatever its shape. Where
// launches overlap, a second one merges instead.
static void check_one_launch(suite *s) {
  for (int64_t keys = 2000; keys > 300; keys /= 2) {
    lg_recipe recipe = with_keys(walks[0], keys);
    if (!suite_takes(s, &recipe, "f16", NULL))
      return;
    lg_problem problem;
    lg_schedule schedule;
    bool ok = suite_schedule(s->rig.context, &recipe, &schedule, &problem) &&
              ((schedule.dispatch_count == (schedule.dispatches[0].kernel->overlap ? 2 : 1) &&
                schedule.dispatches[0].grid[1] > 1) ||
               lg_problem_set(&problem, "it is %zu launches, of %u splits", schedule.dispatch_count,
                              schedule.dispatches[0].grid[1])) &&
              lg_recipe_check(&s->rig, &recipe, NULL, &problem);
    suite_record(s, "decode merges its own splits", &recipe, ok, &problem);
  }
}

// As in a cache that sequences share: one token's NaN is its own result, and is no part of the other's.
static void check_nan_for_one_token(suite *s, const char *format, lg_recipe recipe) {
  if (!suite_takes(s, &recipe, format, NULL))
    return;
  size_t count = floats_a_token(&recipe);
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

// A mask for every other head and sequence, with a padding row. Each row sees a window of its own.
static void mask_by_head(lg_trial *trial) {
  lg_input *mask = &trial->src[3];
  int64_t keys = mask->tensor.ne[0];
  free(mask->bytes);
  free(mask->values);
  lg_input_shape(mask, mask->layout, (int64_t[]){keys, mask->tensor.ne[1] + 1, trial->src[0].tensor.ne[2] / 2, 2});
  lg_input_hold(mask, 0);
  for (int64_t row = 0; row < mask->period; row++)
    for (int64_t key = 0; key < keys; key++)
      lg_input_values(mask, row)[key] = (key + 131 * row) % keys < 70 ? (float)(key % 5) / 4 : -INFINITY;
  lg_input_encode(mask);
}

static void check_head_sizes(suite *s) {
  static const int64_t sizes[][2] = {{5, 5},    {26, 26},   {40, 40},   {72, 72},  {100, 100},
                                     {64, 128}, {192, 128}, {512, 512}, {575, 511}};
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
    for (int64_t tokens = 1; tokens < 40; tokens *= 20) {
      lg_recipe recipe = with_keys(walks[1], 90);
      recipe.k = sizes[i][0];
      recipe.value_size = sizes[i][1];
      recipe.tokens = tokens;
      recipe.repeat[0] = 2;
      suite_check(s, "an uncommon head size", "f16", recipe);
    }
}

static void check_other_shapes(suite *s) {
  for (int64_t ratio = 1; ratio <= 8; ratio++)
    suite_check(s, "each GQA ratio", "f16",
                (lg_recipe){LG_OP_FLASH_ATTN_EXT, .rows = 300, .k = 64, .batch = {8}, .repeat = {ratio}, .mask = true});
  lg_recipe mla = {LG_OP_FLASH_ATTN_EXT,   .rows = 520,   .k = 576,    .value_size = 512,
                   .values_in_keys = true, .repeat = {4}, .mask = true};
  suite_check(s, "V is a view of K", "f16", mla);
  mla.rows = 150;
  mla.tokens = 20;
  suite_check(s, "V is a view of K", "f16", mla);
  suite_check(s, "V is a view of K", "q8_0", mla);
  lg_recipe recipe = with_keys(walks[0], 300);
  recipe.batch[1] = 4;
  for (recipe.tokens = 3; recipe.tokens < 30; recipe.tokens *= 7)
    suite_check_arranged(s, "heads have masks of their own", "f16", recipe, mask_by_head);
  suite_check(s, "a prompt", "f16",
              (lg_recipe){LG_OP_FLASH_ATTN_EXT, .rows = 300, .k = 64, .tokens = 150, .repeat = {3}, .mask = true});
  suite_check(s, "an image", "f16", (lg_recipe){LG_OP_FLASH_ATTN_EXT, .rows = 197, .k = 72, .tokens = 197});
  suite_check(s, "tokens times heads pass 2^18", "f16",
              (lg_recipe){LG_OP_FLASH_ATTN_EXT, .rows = 1, .k = 8, .tokens = 2100, .repeat = {125}});
}

static void check_walk(suite *s, const char *format, lg_recipe walk) {
  const lg_recipe recipe = with_keys(walk, 512);
  check_same_bits(s, "masked keys take no part", format, with_keys(walk, 300),
                  (arranger *[]){mask_zeros, mask_negatives, mask_nans});
  suite_check_arranged(s, "whole splits are masked", format, recipe, mask_first_half);
  suite_check_arranged(s, "all scores are far below zero", format, recipe, sink_all_scores);
  suite_check_arranged(s, "the sum passes a half float", format, recipe, equal_scores_large_values);
  suite_check_arranged(s, "a fully masked query gives zeros", format, recipe, mask_first_query);
  suite_check_arranged(s, "a key that one token masks", format, recipe, mask_heavy_key_once);
  suite_check_arranged(s, "the scores keep rising", format, with_keys(walk, 3000), raise_scores);
  check_nan_for_one_token(s, format, with_keys(walk, 300));
  check_same_bits(s, "any wave order gives the same bits", format, with_keys(walk, 700),
                  (arranger *[]){next_wave_order, next_wave_order, next_wave_order});
}

void test_attention(suite *s) {
  for (size_t i = 0; i < sizeof walks / sizeof *walks; i++)
    check_walk(s, "f16", walks[i]);
  // A cache that prefill must decode, which Hopper does within the walk for so many rows.
  check_walk(s, "f32",
             (lg_recipe){LG_OP_FLASH_ATTN_EXT, .k = 64, .tokens = 33, .batch = {1}, .repeat = {2}, .mask = true});
  check_head_sizes(s);
  check_other_shapes(s);
  check_far_mask_rows(s);
  check_one_launch(s);
}
