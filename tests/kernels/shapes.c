// Shapes and strides that have broken other kernels.
#include "suite.h"

#include <stdlib.h>

static void pair_gives_four_outputs(suite *s, const lg_format_facts *format) {
  lg_recipe recipe = {LG_OP_MUL_MAT_SWIGLU, .rows = 4, .k = 256 * (int64_t)format->block_weights};
  if (format->block_weights >= 32)
    recipe.k /= 32;
  if (!suite_takes(s, &recipe, format->name, NULL))
    return;
  lg_trial trial;
  lg_problem problem;
  bool ok = lg_recipe_draw(&s->rig, &recipe, &trial, &problem) && lg_trial_check(&s->rig, &trial, NULL, &problem);
  float *result = ok ? lg_trial_result(&s->rig, &trial, &problem) : NULL;
  ok = result;
  for (int i = 0; i < 4; i++)
    for (int j = 0; ok && j < i; j++)
      ok = result[i] != result[j] || lg_problem_set(&problem, "rows %d and %d both give %g", j, i, result[i]);
  suite_record(s, "four rows give four outputs", &recipe, ok, &problem);
  free(result);
  lg_trial_free(&s->rig, &trial);
}

// A grid's second and third axes end at 65,535.
static void counts_pass_a_grid(suite *s) {
  const char *test = "counts that pass a grid's axis";
  lg_recipe small = {LG_OP_MUL_MAT, .rows = 2, .k = 4, .batch = {256, 256}, .weight_period = 7, .token_period = 11};
  suite_check(s, test, "f32", small);
}

void test_shapes(suite *s) {
  counts_pass_a_grid(s);
  suite_check(s, "an odd row count", "q5_1", (lg_recipe){LG_OP_MUL_MAT, .rows = 3, .k = 1024, .tokens = 2});
  suite_check(s, "an odd row count", "q5_1",
              (lg_recipe){LG_OP_MUL_MAT, .rows = 51865, .k = 1024, .tokens = 2, .weight_period = 251});
  for (int64_t tokens = 1; tokens < 100; tokens *= 6)
    suite_check(s, "rows that are no multiple of 256", "mxfp4",
                (lg_recipe){LG_OP_MUL_MAT_ID, .rows = 21, .k = 2880, .tokens = tokens, .experts = 4, .used = 2});
  for (int op = LG_OP_MUL_MAT_ID; op <= LG_OP_MUL_MAT_SWIGLU; op++)
    for (int64_t tokens = 1; tokens < 1000; tokens *= 6)
      suite_check(
          s, "ids out of range", "q4_0",
          (lg_recipe){(lg_op_kind)op, .rows = 21, .k = 96, .tokens = tokens, .experts = 3, .used = 3, .bad_ids = true});
  for (int i = 0; i < 4; i++)
    suite_check(s, "each batch reads its own table", i % 2 ? "iq3_s" : "q8_0",
                (lg_recipe){LG_OP_GET_ROWS, .rows = 5, .k = 256, .tokens = 4, .batch = {7}, .views = i >= 2});
  for (size_t i = 0; i < s->rig.chosen.count; i++)
    pair_gives_four_outputs(s, &s->rig.chosen.items[i]);
}
