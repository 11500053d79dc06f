// Large counts and offsets. Only the rows that an op should read are written, so the buffers stay sparse.
#include "suite.h"

#define FAR_STRIDE (UINT64_C(9) << 29) // 4.5 GiB

static bool has_room(suite *s, const lg_recipe *recipe, double bytes) {
  if (s->rig.take_counts || bytes < 0.9 * (double)lg_device_describe(s->rig.device)->memory_bytes)
    return true;
  lg_problem what;
  printf("skip  the device has too little memory for %s\n", lg_recipe_describe(s->rig.ops, recipe, &what));
  s->skipped++;
  return false;
}

// `ids` are repeated to fill the op's own.
static void check_with_ids(suite *s, const char *test, const char *format, lg_recipe recipe, const int32_t *ids,
                           int64_t count) {
  recipe.weight_period = 251;
  if (!suite_takes(s, &recipe, format, NULL))
    return;
  double matrix_bytes = (double)lg_format_row_bytes(recipe.format, recipe.k) * (double)recipe.rows;
  if (!has_room(s, &recipe, matrix_bytes * (double)(recipe.experts + 1)))
    return;
  lg_trial trial;
  lg_problem problem;
  bool ok = lg_recipe_draw(&s->rig, &recipe, &trial, &problem);
  lg_input *list = &trial.src[recipe.op == LG_OP_GET_ROWS ? 1 : recipe.op == LG_OP_MUL_MAT_ID ? 2 : 3];
  for (int64_t i = 0; ok && i < list->period * list->tensor.ne[0]; i++)
    lg_input_ids(list, 0)[i] = ids[i % count];
  int64_t rows_an_id = recipe.op == LG_OP_GET_ROWS ? 1 : recipe.rows;
  for (int which = 0; which < 2 && lg_trial_weights(&trial, which); which++) {
    lg_input *weights = lg_trial_weights(&trial, which);
    ok = ok && lg_input_allocate(&s->rig, weights, &problem);
    for (int64_t i = 0; ok && i < count; i++)
      if (ids[i] >= 0 && ids[i] * rows_an_id < lg_input_rows(weights))
        ok = lg_input_write(&s->rig, weights, ids[i] * rows_an_id, rows_an_id, &problem);
  }
  suite_record(s, test, &recipe, ok && lg_trial_check(&s->rig, &trial, NULL, &problem), &problem);
  lg_trial_free(&s->rig, &trial);
}

static bool place_far_apart(lg_rig *rig, lg_input *input, lg_problem *problem) {
  input->tensor.nb[2] = FAR_STRIDE;
  input->tensor.nb[3] = FAR_STRIDE * (uint64_t)input->tensor.ne[2];
  bool ok = lg_input_allocate(rig, input, problem);
  size_t size = lg_input_row_bytes(input);
  for (int64_t row = 0; ok && row < lg_input_rows(input); row++)
    ok = lg_succeeded(
        lg_buffer_write(rig->device, input->owned, lg_input_row_offset(input, row), input->bytes + row * size, size),
        problem);
  return ok;
}

static void check_far_batches(suite *s, const char *format, lg_recipe recipe) {
  recipe.batch[0] = recipe.experts ? 0 : 2;
  if (!suite_takes(s, &recipe, format, NULL) || !has_room(s, &recipe, 3 * (double)FAR_STRIDE))
    return;
  lg_trial trial;
  lg_problem problem;
  bool ok = lg_recipe_draw(&s->rig, &recipe, &trial, &problem);
  for (int i = 0; ok && i < 3; i++)
    if (trial.src[i].values && trial.src[i].tensor.ne[2] == 2)
      ok = place_far_apart(&s->rig, &trial.src[i], &problem);
  suite_record(s, "batches over 4 GiB apart", &recipe, ok && lg_trial_check(&s->rig, &trial, NULL, &problem), &problem);
  lg_trial_free(&s->rig, &trial);
}

void test_offsets(suite *s) {
  check_with_ids(s, "a table of 29 GB", "iq4_nl", (lg_recipe){LG_OP_GET_ROWS, .rows = 320001536, .k = 160, .tokens = 4},
                 (int32_t[]){0, 262208, 47721859, 320001535}, 4);
  for (int64_t tokens = 2; tokens <= 40; tokens += 38) {
    check_with_ids(s, "ids of more than 7 bits", "iq2_xxs",
                   (lg_recipe){LG_OP_MUL_MAT_ID, .rows = 16, .k = 256, .tokens = tokens, .experts = 256, .used = 3},
                   (int32_t[]){127, 128, 255, 255, 127, 128}, 6);
    check_with_ids(
        s, "1024 experts", "q2_k",
        (lg_recipe){LG_OP_MUL_MAT_SWIGLU, .rows = 16, .k = 256, .tokens = tokens, .experts = 1024, .used = 2},
        (int32_t[]){1023, 0, 256, 511, 1024}, 5);
  }
  check_with_ids(s, "experts past 2 and 4 GiB", "q8_0",
                 (lg_recipe){LG_OP_MUL_MAT_ID, .rows = 2048, .k = 7168, .experts = 384, .used = 5},
                 (int32_t[]){138, 276, 383, 384, -1}, 5);
  for (int64_t tokens = 1; tokens < 100; tokens *= 6) {
    check_far_batches(s, "iq2_xxs", (lg_recipe){LG_OP_MUL_MAT, .rows = 19, .k = 512, .tokens = tokens});
    check_far_batches(s, "f16", (lg_recipe){LG_OP_MUL_MAT, .rows = 19, .k = 100, .tokens = tokens});
  }
  for (int64_t tokens = 1; tokens < 1000; tokens *= 200)
    check_far_batches(s, "q4_0",
                      (lg_recipe){LG_OP_MUL_MAT_ID, .rows = 19, .k = 96, .tokens = tokens, .experts = 2, .used = 2});
  check_far_batches(s, "q4_0", (lg_recipe){LG_OP_GET_ROWS, .rows = 5, .k = 96, .tokens = 3});
  check_far_batches(s, "f16", (lg_recipe){LG_OP_FLASH_ATTN_EXT, .rows = 300, .k = 64});
}
