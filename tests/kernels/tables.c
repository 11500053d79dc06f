// Decoding and tables. Where a test builds its own blocks, their values follow from ggml's definition of the format.
#include "suite.h"

#include <math.h>
#include <string.h>

typedef void block_maker(uint8_t *bytes, float *values, int64_t index, lg_random *random);

// 32 elements, with each of the 16 codes twice. The first 16 are in the low halves of the bytes.
static void put_all_codes(uint8_t *bytes, float *values, const int levels[16], float scale, lg_random *random) {
  int64_t low = lg_random_below(random, 16), high = lg_random_below(random, 16),
          step = lg_random_below(random, 8) * 2 + 1;
  for (int i = 0; i < 16; i++, low = (low + step) % 16, high = (high + 7) % 16) {
    bytes[i] = (uint8_t)(low | high << 4);
    values[i] = scale * (float)levels[low];
    values[16 + i] = scale * (float)levels[high];
  }
}

static const int iq4_levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

static void make_iq4_nl(uint8_t *bytes, float *values, int64_t index, lg_random *random) {
  (void)index;
  memcpy(bytes, &(uint16_t){0x2400}, 2);
  put_all_codes(bytes + 2, values, iq4_levels, 0x1p-6F, random);
}

static void make_iq4_xs(uint8_t *bytes, float *values, int64_t index, lg_random *random) {
  (void)index;
  memcpy(bytes, &(uint16_t){0x1400}, 2);
  lg_random_fill(random, bytes + 2, 6);
  for (int run = 0; run < 8; run++) {
    int scale = (bytes[4 + run / 2] >> run % 2 * 4 & 15) + 16 * (bytes[2 + run / 4] >> run % 4 * 2 & 3) - 32;
    put_all_codes(bytes + 8 + 16 * run, values + 32 * run, iq4_levels, 0x1p-10F * (float)scale, random);
  }
}

static void make_mxfp4(uint8_t *bytes, float *values, int64_t index, lg_random *random) {
  static const int levels[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
  bytes[0] = (uint8_t)index;
  put_all_codes(bytes + 1, values, levels, ldexpf(1, bytes[0] - 128), random);
}

static void check_blocks(suite *s, const char *test, const char *format, block_maker *make, lg_recipe recipe) {
  if (!suite_takes(s, &recipe, format, NULL))
    return;
  lg_trial trial;
  lg_problem problem;
  lg_random random = {s->seed};
  bool ok = lg_recipe_shape(s->rig.ops, &recipe, &trial, &problem);
  for (int which = 0; ok && which < 2 && lg_trial_weights(&trial, which); which++) {
    lg_input *weights = lg_trial_weights(&trial, which);
    int64_t size = recipe.format->block_weights;
    lg_input_hold(weights, 0);
    for (int64_t i = 0; i < weights->period * recipe.k / size; i++)
      make(weights->bytes + i * recipe.format->block_bytes, weights->values + i * size, i, &random);
  }
  ok = ok && lg_recipe_fill(&s->rig, &recipe, &trial, &problem) && lg_trial_check(&s->rig, &trial, NULL, &problem);
  suite_record(s, test, &recipe, ok, &problem);
  lg_trial_free(&s->rig, &trial);
}

static void all_codes_through_every_op(suite *s, const char *format, block_maker *make) {
  for (int op = 0; op <= LG_OP_FLASH_ATTN_EXT; op++)
    for (int64_t tokens = 1; tokens < (op == LG_OP_FLASH_ATTN_EXT ? 16 : 100); tokens *= 6)
      check_blocks(s, "all 16 codes", format, make,
                   (lg_recipe){(lg_op_kind)op, .rows = 24, .k = 256, .tokens = tokens,
                               .experts = op == LG_OP_MUL_MAT_ID ? 2 : 0});
}

static void check_pair(suite *s, const char *gate, const char *up, bool is_built, lg_recipe recipe) {
  recipe.op = LG_OP_MUL_MAT_SWIGLU;
  if (!suite_takes(s, &recipe, gate, is_built ? up : NULL))
    return;
  if (!is_built) {
    lg_recipe product = {.op = recipe.experts ? LG_OP_MUL_MAT_ID : LG_OP_MUL_MAT};
    if (!lg_format_by_name(s->rig.chosen, up) || !suite_takes(s, &product, gate, NULL) ||
        !suite_takes(s, &product, up, NULL))
      return;
    recipe.second = product.format;
  }
  lg_problem problem;
  lg_schedule schedule;
  bool ok = suite_schedule(s->rig.context, &recipe, &schedule, &problem) &&
            (!is_built || !schedule.composed || lg_problem_set(&problem, "the pair is not fused")) &&
            lg_recipe_check(&s->rig, &recipe, NULL, &problem);
  suite_record(s, is_built ? "each side reads its own grid" : "a pair that was not built", &recipe, ok, &problem);
}

void test_tables(suite *s) {
  all_codes_through_every_op(s, "iq4_nl", make_iq4_nl);
  all_codes_through_every_op(s, "iq4_xs", make_iq4_xs);
  check_blocks(s, "every scale byte", "mxfp4", make_mxfp4, (lg_recipe){LG_OP_GET_ROWS, .rows = 1, .k = 256 * 32});

  static const char *const grids[] = {"iq1_s", "iq2_s", "iq3_s"};
  for (int i = 0; i < 3; i++)
    for (int64_t tokens = 1; tokens <= 9; tokens++)
      suite_check(s, "random grid indices", grids[i],
                  (lg_recipe){LG_OP_MUL_MAT, .rows = 16, .k = 256, .tokens = tokens});

  for (int64_t experts = 0; experts <= 3; experts += 3) {
    lg_recipe pair = {.rows = 37, .k = 512, .experts = experts, .used = experts ? 2 : 0};
    check_pair(s, "iq2_xxs", "iq3_s", true, pair);
    check_pair(s, "iq3_s", "iq2_xxs", true, pair);
    for (pair.tokens = 1; pair.tokens < 100; pair.tokens *= 6)
      check_pair(s, "q2_k", "iq1_s", false, pair);
  }
}
