// Attention at lengths where other kernels fault, find no kernel or slow down.
#include "suite.h"

#include "bench/bench.h"

#include <math.h>
#include <string.h>

enum { HEAD_SIZE = 64 };

static lg_recipe attention(const suite *s, int64_t keys) {
  return (lg_recipe){LG_OP_FLASH_ATTN_EXT, .seed = s->seed + keys, .rows = keys,
                     .k = HEAD_SIZE,       .repeat = {2},          .mask = true};
}

// The key's score is 16 where the others' are about 2, so it takes nearly all of the first head's weight.
static void plant_key(lg_trial *trial, int64_t key) {
  const float *query = lg_input_values(&trial->src[0], 0);
  float length = 0;
  for (int i = 0; i < HEAD_SIZE; i++)
    length += query[i] * query[i];
  for (int i = 0; i < HEAD_SIZE; i++)
    lg_input_values(&trial->src[1], key)[i] = 16 * query[i] / (length * trial->scale);
  lg_input_encode(&trial->src[1]);
}

static void find_planted_key(suite *s, const char *test, int64_t keys) {
  lg_recipe recipe = attention(s, keys);
  if (!suite_takes(s, &recipe, "f16", NULL))
    return;
  int64_t edge = (keys - 1) / 256 * 256;
  const int64_t places[] = {keys - 1, edge, keys - 1, edge ? edge - 1 : 0, keys * 7919 % (keys - 1 + !edge)};
  lg_trial trial;
  lg_problem problem;
  bool ok = lg_recipe_draw(&s->rig, &recipe, &trial, &problem);
  if (ok)
    plant_key(&trial, places[keys % 5]);
  suite_record(s, test, &recipe, ok && lg_trial_check(&s->rig, &trial, NULL, &problem), &problem);
  lg_trial_free(&s->rig, &trial);
}

static void check_without_splits(suite *s) {
  lg_recipe recipe = attention(s, 2100);
  if (!suite_takes(s, &recipe, "f16", NULL))
    return;
  lg_problem problem;
  lg_schedule usual, without;
  lg_context *context = suite_context_without(s, "split", &problem), *usual_context = s->rig.context;
  bool ok =
      context && suite_schedule(usual_context, &recipe, &usual, &problem) &&
      suite_schedule(context, &recipe, &without, &problem) &&
      (strcmp(usual.choice, without.choice) != 0 || lg_problem_set(&problem, "the choice is still %s", usual.choice));
  suite_record(s, "LANEGEN_DISABLE=split changes the choice", &recipe, ok, &problem);
  s->rig.context = context;
  for (int64_t keys = 1; ok && keys < 5000; keys = keys * 7 + 30)
    find_planted_key(s, "with the split kernels off", keys);
  s->rig.context = usual_context;
  lg_context_destroy(context);
}

// All but a few runs of keys are masked, and were never written.
static void check_million_keys(suite *s) {
  enum { KEYS = 1 << 20, RUN = 100, RUNS = 5 };
  lg_recipe recipe = attention(s, KEYS);
  recipe.weight_period = 2039;
  if (!suite_takes(s, &recipe, "f16", NULL))
    return;
  lg_trial trial;
  lg_problem problem;
  bool ok = lg_recipe_draw(&s->rig, &recipe, &trial, &problem) && lg_input_allocate(&s->rig, &trial.src[1], &problem) &&
            lg_input_allocate(&s->rig, &trial.src[2], &problem);
  for (int64_t key = 0; ok && key < KEYS; key++)
    trial.src[3].values[key] = -INFINITY;
  for (int64_t run = 0; ok && run < RUNS; run++) {
    int64_t first = run * (KEYS - RUN) / (RUNS - 1);
    memset(trial.src[3].values + first, 0, RUN * sizeof(float));
    ok = lg_input_write(&s->rig, &trial.src[1], first, RUN, &problem) &&
         lg_input_write(&s->rig, &trial.src[2], first, RUN, &problem);
  }
  if (ok)
    lg_input_encode(&trial.src[3]);
  suite_record(s, "a million keys", &recipe, ok && lg_trial_check(&s->rig, &trial, NULL, &problem), &problem);
  lg_trial_free(&s->rig, &trial);
}

// Only the first `visible` keys are not masked.
static bool count(suite *s, const lg_recipe *recipe, int64_t visible, lg_counts_of_op *counts, lg_problem *problem) {
  lg_trial trial;
  lg_figures figures = {0};
  bool ok = lg_recipe_draw(&s->rig, recipe, &trial, problem);
  for (int64_t key = visible; ok && key < recipe->rows; key++)
    trial.src[3].values[key] = -INFINITY;
  if (ok)
    lg_input_encode(&trial.src[3]);
  ok = ok && lg_bench_count(&(lg_bench){.rig = &s->rig}, &trial, &figures, problem);
  *counts = figures.counts;
  lg_trial_free(&s->rig, &trial);
  return ok;
}

static void check_no_cliff(suite *s, int64_t keys) {
  lg_recipe recipe = attention(s, keys);
  if (!suite_takes(s, &recipe, "f16", NULL))
    return;
  lg_problem problem;
  lg_counts_of_op before = {0}, after = {0};
  bool ok = count(s, &recipe, keys, &before, &problem);
  recipe.rows++;
  ok = ok && count(s, &recipe, keys + 1, &after, &problem);
  double rise = after.valu_per_weight * (double)(keys + 1) / (before.valu_per_weight * (double)keys) - 1;
  ok = ok && (rise <= 0.1 || lg_problem_set(&problem, "the last key costs %.0f%% more", 100 * rise));
  suite_record(s, "one key more", &recipe, ok, &problem);
}

static void check_what_is_read(suite *s) {
  lg_recipe recipe = attention(s, 4096);
  recipe.batch[0] = 8;
  recipe.repeat[0] = 16;
  if (!suite_takes(s, &recipe, "f16", NULL))
    return;
  lg_problem problem;
  lg_counts_of_op all = {0}, few = {0};
  bool counted = count(s, &recipe, recipe.rows, &all, &problem) && count(s, &recipe, 32, &few, &problem);
  bool ok = counted && (all.weight_bytes_read_ratio <= 1 ||
                        lg_problem_set(&problem, "they are read %.2f times", all.weight_bytes_read_ratio));
  suite_record(s, "K and V are read once for a group", &recipe, ok, &problem);
  double work = few.valu_per_weight / all.valu_per_weight;
  ok = counted && ((few.weight_bytes_read_ratio <= 32.0 / 4096 && work < 0.25) ||
                   lg_problem_set(&problem, "32 keys of 4096 take %.1f%% of the reads and %.0f%% of the instructions",
                                  100 * few.weight_bytes_read_ratio, 100 * work));
  suite_record(s, "masked splits cost little", &recipe, ok, &problem);
}

void test_lengths(suite *s) {
  for (int64_t keys = 2040; keys <= 2130; keys++)
    find_planted_key(s, "a planted key", keys);
  static const int64_t lengths[] = {3599, 3800, 32768, 32769, 33280};
  for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++)
    find_planted_key(s, "a planted key", lengths[i]);
  check_without_splits(s);
  check_million_keys(s);
  if (s->rig.take_counts)
    check_what_is_read(s);
  for (int64_t keys = 1024; s->rig.take_counts && keys < 8192; keys += keys < 2048 ? 256 : 1024)
    check_no_cliff(s, keys);
}
