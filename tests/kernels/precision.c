// Products on inputs as models give them, and on values of very different sizes, which a mean error does not see.
#include "suite.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Like an arranger, but it may need the device.
typedef bool stretcher(suite *s, lg_trial *trial, lg_problem *problem);

// F16 has 11 significant bits, so even cutting both factors moves no term by more than this share of itself.
static const double f16_error = 0x1p-9;

static bool within_f16_error(const lg_trial *trial, const float *result, lg_problem *problem) {
  const int64_t *ne = trial->dst.tensor.ne;
  for (int64_t at = 0; at < ne[0] * ne[1]; at++) {
    const float *w = lg_input_values(&trial->src[0], at % ne[0]), *x = lg_input_values(&trial->src[1], at / ne[0]);
    double sum = 0, terms = 0;
    for (int64_t i = 0; i < trial->src[0].tensor.ne[0]; i++) {
      sum += (double)w[i] * x[i];
      terms += fabs((double)w[i] * x[i]);
    }
    bool fits_f32 = terms < 0x1p127, is_close = fabs(result[at] - sum) <= f16_error * terms + 0x1p-149;
    if (isfinite(terms) ? fits_f32 && !is_close : isfinite(result[at]))
      return lg_problem_element(problem, ne, at, result[at], sum);
  }
  return true;
}

static void check_f16_error(suite *s, const char *test, const char *format, lg_recipe recipe, stretcher *stretch) {
  if (!suite_takes(s, &recipe, format, NULL))
    return;
  lg_trial trial;
  lg_problem problem;
  bool ok = lg_recipe_draw(&s->rig, &recipe, &trial, &problem) && stretch(s, &trial, &problem) &&
            lg_trial_run(&s->rig, &trial, &problem);
  float *result = ok ? lg_trial_result(&s->rig, &trial, &problem) : NULL;
  suite_record(s, test, &recipe, result && within_f16_error(&trial, result, &problem), &problem);
  free(result);
  lg_trial_free(&s->rig, &trial);
}

// Multiplies the rows by powers of two, from 2^least for the first to 2^most for the last.
static void spread_rows(lg_input *input, int least, int most) {
  for (int64_t row = 0; row < input->period; row++) {
    float *values = lg_input_values(input, row);
    for (int64_t i = 0; i < input->tensor.ne[0]; i++)
      values[i] = ldexpf(values[i], least + (int)(row * (most - least) / (input->period - 1)));
  }
  lg_input_encode(input);
}

// As at GPT-2's output layer, where the rounding of a few weights outweighs all the other terms.
static bool enlarge_three_channels(suite *s, lg_trial *trial, lg_problem *problem) {
  (void)s, (void)problem;
  lg_input *tokens = &trial->src[1];
  for (int64_t token = 0; token < tokens->period; token++)
    for (int channel = 36; channel < 256; channel += 97)
      lg_input_values(tokens, token)[channel] *= 500;
  lg_input_encode(tokens);
  return true;
}

// The first rows are the format's least, the next its greatest. Tokens take all of f32's range, and one overflows it.
static bool mix_bands(suite *s, lg_trial *trial, lg_problem *problem) {
  lg_input *weights = &trial->src[0], few = *weights;
  lg_random random = {s->seed};
  spread_rows(&trial->src[1], -120, 130);
  few.period = 6;
  bool ok = lg_weights_draw(&s->rig, &few, LG_WEIGHTS_HUGE, &random, problem);
  few.period = 3;
  return ok && lg_weights_draw(&s->rig, &few, LG_WEIGHTS_TINY, &random, problem);
}

// A row is one block, and its number is its scale byte.
static bool spread_mxfp4_rows(suite *s, lg_trial *trial, lg_problem *problem) {
  lg_input *weights = &trial->src[0];
  for (int64_t row = 0; row < weights->period; row++)
    weights->bytes[row * lg_input_row_bytes(weights)] = (uint8_t)row;
  spread_rows(&trial->src[1], -20, 20);
  return lg_weights_decode(&s->rig, weights, problem);
}

static void spread_tokens(lg_trial *trial) {
  spread_rows(&trial->src[1], -40, 40);
}

static void check_own_magnitudes(suite *s, const char *format, lg_recipe recipe) {
  recipe.rows = 20;
  recipe.k = 96;
  suite_check_arranged(s, "each token has its own magnitude", format, recipe, spread_tokens);
}

static void check_model_inputs(suite *s) {
  for (size_t i = 0; i < s->rig.chosen.count; i++)
    for (lg_activation_kind kind = LG_ONE_SIGN; kind < LG_ACTIVATION_KINDS; kind++)
      for (int64_t tokens = 8; tokens <= 40; tokens += 32)
        suite_check(s, "activations as models have them", s->rig.chosen.items[i].name,
                    (lg_recipe){LG_OP_MUL_MAT, .rows = 24, .k = 1024, .tokens = tokens, .activations = kind});
}

// Float weights then give f32's own precision, and quantized ones are declined.
static void check_precision_request(suite *s, const char *format, lg_recipe recipe) {
  if (!suite_takes(s, &recipe, format, NULL))
    return;
  lg_trial trial;
  lg_problem problem;
  double nmse = 0;
  bool ok = lg_recipe_draw(&s->rig, &recipe, &trial, &problem);
  if (ok)
    lg_trial_param(&trial, "activation_precision")->i = LG_PREC_F32;
  lg_op op = lg_trial_op(&trial);
  if (recipe.format->block_weights > 1)
    ok = ok && (lg_supports(s->rig.context, &op) == LG_UNSUPPORTED || lg_problem_set(&problem, "it is not declined"));
  else
    ok = ok && lg_trial_check(&s->rig, &trial, &nmse, &problem) &&
         (nmse < 1e-12 || lg_problem_set(&problem, "the NMSE is %g", nmse));
  suite_record(s, "activations that may not be narrowed", &recipe, ok, &problem);
  lg_trial_free(&s->rig, &trial);
}

void test_precision(suite *s) {
  check_model_inputs(s);
  static const char *const kinds[] = {"f32", "f16", "bf16", "q8_0"};
  for (size_t i = 0; i < LG_COUNT_OF(kinds); i++)
    for (int64_t tokens = 1; tokens < 200; tokens *= 12) {
      lg_recipe recipe = {LG_OP_MUL_MAT, .rows = 9, .k = 160, .tokens = tokens};
      check_precision_request(s, kinds[i], recipe);
      recipe.op = LG_OP_MUL_MAT_ID;
      recipe.experts = 3;
      check_precision_request(s, kinds[i], recipe);
    }
  check_own_magnitudes(s, "f16", (lg_recipe){LG_OP_MUL_MAT, .tokens = 40, .batch = {2, 2}, .repeat = {2}});
  check_own_magnitudes(s, "q4_0", (lg_recipe){LG_OP_MUL_MAT_SWIGLU, .tokens = 140});
  check_own_magnitudes(s, "q4_0", (lg_recipe){LG_OP_MUL_MAT_ID, .tokens = 40, .experts = 3, .used = 2});
  check_own_magnitudes(s, "q4_0",
                       (lg_recipe){LG_OP_MUL_MAT_ID, .tokens = 150, .experts = 3, .used = 2, .row_per_expert = true});

  lg_recipe recipe = {LG_OP_MUL_MAT, .rows = 32, .k = 256, .tokens = 24, .magnitude = 1};
  for (size_t i = 0; i < s->rig.chosen.count; i++) {
    const char *format = s->rig.chosen.items[i].name;
    bool gets_f16 = strncmp(s->rig.target, "gfx", 3) == 0 ? strcmp(format, "bf16") != 0 : strcmp(format, "f16") == 0;
    if (!gets_f16 || strcmp(format, "f32") == 0)
      continue;
    check_f16_error(s, "a few huge channels", format, recipe, enlarge_three_channels);
    check_f16_error(s, "rows and tokens of all sizes", format, recipe, mix_bands);
  }
  recipe.rows = 253; // past these scale bytes, MXFP4 overflows f32
  recipe.k = 32;
  if (strncmp(s->rig.target, "gfx", 3) == 0)
    check_f16_error(s, "rows of every exponent", "mxfp4", recipe, spread_mxfp4_rows);
}
