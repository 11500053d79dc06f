// What a matrix product should give, and what ggml's CPU backend loses of that by rounding the activations.
#include "trial/product_reference.h"

#include <math.h>
#include <stdlib.h>

enum { Q8_WINDOW = 32 }; // activations that share a scale, where ggml is at its finest

static const float least_fine_f32 = 0x1p-110F; // below this, the second of the bf16s that carry a weight underflows

typedef struct {
  double value, rough, spread;
  bool known;
} product;

// Rows repeat, so each product is worked out once.
struct lg_products {
  double *activations, *rounded[2]; // by token; as ggml has them for each of the weights
  double *token_squares, *weight_squares[2];
  product *known[2]; // by token, then by row
};

void lg_products_free(struct lg_products *products) {
  if (!products)
    return;
  for (int i = 0; i < 2; i++) {
    free(products->weight_squares[i]);
    free(products->known[i]);
    free(products->rounded[i]);
  }
  free(products->activations);
  free(products->token_squares);
  free(products);
}

static double sum_of_squares(const float *values, int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; i++)
    sum += (double)values[i] * values[i];
  return sum;
}

static void quantize(const double *values, int64_t count, double *quantized) {
  for (int64_t first = 0; first < count; first += Q8_WINDOW) {
    int64_t end = first + Q8_WINDOW < count ? first + Q8_WINDOW : count;
    double step = 0;
    for (int64_t i = first; i < end; i++)
      step = fmax(step, fabs(values[i]) / 127);
    for (int64_t i = first; step > 0 && i < end; i++)
      quantized[i] = round(values[i] / step) * step;
  }
}

static void round_for(const lg_format_facts *weights, const double *values, int64_t count, double *rounded) {
  if (weights->block_weights > 1) {
    quantize(values, count, rounded);
    return;
  }
  int bits = weights->type == LG_TYPE_F16 ? 11 : weights->type == LG_TYPE_BF16 ? 8 : 24, exponent = 0;
  for (int64_t i = 0; i < count; i++) {
    double fraction = frexp(values[i], &exponent);
    rounded[i] = ldexp(nearbyint(ldexp(fraction, bits)), exponent - bits);
  }
}

static struct lg_products *start(lg_trial *trial) {
  const lg_input *x = &trial->src[LG_SRC1], *norm = lg_trial_named(trial, "norm");
  int64_t k = x->tensor.ne[0];
  struct lg_products *p = lg_must_allocate(1, sizeof *p);
  p->activations = lg_must_allocate((size_t)(x->period * k), sizeof(double));
  p->token_squares = lg_must_allocate((size_t)x->period, sizeof(double));
  for (int64_t token = 0; token < x->period; token++) {
    const float *values = lg_input_values(x, token);
    double *activations = p->activations + token * k;
    double factor = norm ? 1 / sqrt(sum_of_squares(values, k) / (double)k + lg_trial_param(trial, "eps")->f) : 1;
    for (int64_t i = 0; i < k; i++) {
      activations[i] = values[i] * (norm ? factor * norm->values[i] : 1);
      p->token_squares[token] += activations[i] * activations[i];
    }
  }
  for (int which = 0; which < 2 && lg_trial_weights(trial, which); which++) {
    const lg_input *weights = lg_trial_weights(trial, which);
    p->known[which] = lg_must_allocate((size_t)(weights->period * x->period), sizeof(product));
    p->rounded[which] = lg_must_allocate((size_t)(x->period * k), sizeof(double));
    for (int64_t token = 0; token < x->period; token++)
      round_for(weights->layout, p->activations + token * k, k, p->rounded[which] + token * k);
    p->weight_squares[which] = lg_must_allocate((size_t)weights->period, sizeof(double));
    for (int64_t row = 0; row < weights->period; row++)
      p->weight_squares[which][row] = sum_of_squares(lg_input_values(weights, row), k);
  }
  return p;
}

static product multiply(lg_trial *trial, int which, int64_t row, int64_t token) {
  const lg_input *weights = lg_trial_weights(trial, which);
  const struct lg_products *p = trial->products;
  int64_t k = weights->tensor.ne[0];
  row %= weights->period;
  token %= trial->src[LG_SRC1].period;
  product *entry = &p->known[which][token * weights->period + row];
  if (!entry->known) {
    const float *w = lg_input_values(weights, row);
    const double *activations = p->activations + token * k, *rounded = p->rounded[which] + token * k;
    double exact = 0, rough = 0;
    for (int64_t i = 0; i < k; i++) {
      exact += w[i] * activations[i];
      rough += w[i] * rounded[i];
    }
    *entry = (product){exact, rough, p->weight_squares[which][row] * p->token_squares[token] / (double)k, true};
  }
  return *entry;
}

static double silu(double x) {
  return x / (1 + exp(-x));
}

static product gate(product first, product up) {
  double gated = silu(first.value);
  return (product){gated * up.value, silu(first.rough) * up.rough,
                   first.spread * up.value * up.value + up.spread * gated * gated + first.spread * up.spread / 16,
                   true};
}

// Adds one matrix times one token, by a weight. `at` is their place in a result that is not mixed.
static void add_products(lg_trial *trial, const int64_t at[4], double weight, const lg_reference *into) {
  const int64_t *w = trial->src[LG_SRC0].tensor.ne, *x = trial->src[LG_SRC1].tensor.ne;
  const lg_input *ids = lg_trial_ids(trial);
  int64_t token = ids && lg_trial_named(trial, "norm") ? at[2] : at[1] % x[1] + x[1] * (at[2] + x[2] * at[3]);
  int64_t matrix = ids ? lg_input_ids(ids, at[2])[at[1]] : at[2] / (x[2] / w[2]) + w[2] * (at[3] / (x[3] / w[3]));
  bool is_pair = lg_op_has_format(trial->op, LG_SECOND_FORMAT);
  for (int64_t j = 0; matrix >= 0 && matrix < w[2] * w[3] && j < w[1]; j++) {
    product result = multiply(trial, 0, matrix * w[1] + j, token);
    if (is_pair)
      result = gate(result, multiply(trial, 1, matrix * w[1] + j, token));
    into->expected[j] += weight * result.value;
    into->spread[j] += weight * weight * result.spread;
    into->ggml_error[j] += weight * (result.rough - result.value);
  }
}

void lg_product_row(lg_trial *trial, const int64_t at[4], const lg_reference *into) {
  if (!trial->products)
    trial->products = start(trial);
  const lg_input *mix = lg_trial_named(trial, "mix");
  if (!mix)
    add_products(trial, at, 1, into);
  for (int64_t slot = 0, slots = mix ? mix->tensor.ne[1] : 0; slot < slots; slot++)
    add_products(trial, (int64_t[]){0, slot, at[1], 0}, *lg_input_values(mix, slot + slots * at[1]), into);
  for (int64_t j = 0; trial->addend.layout && j < trial->dst.tensor.ne[0]; j++)
    into->expected[j] += lg_broadcast_row(&trial->addend, at[1], at[2], at[3])[j % trial->addend.tensor.ne[0]];
}

static float largest_magnitude(const lg_input *input) {
  float largest = 0;
  for (int64_t i = 0; i < input->period * input->tensor.ne[0]; i++)
    largest = fmaxf(largest, fabsf(input->values[i]));
  return largest;
}

double lg_product_bound(lg_trial *trial) {
  // Of what the op allows quantized weights. ggml rounds the activations to the type of float weights.
  double share = 0;
  for (int which = 0; lg_trial_weights(trial, which); which++) {
    const lg_input *weights = lg_trial_weights(trial, which);
    int32_t type = weights->tensor.type;
    if (type == LG_TYPE_F32 && largest_magnitude(weights) < least_fine_f32)
      type = LG_TYPE_BF16;
    share = fmax(share, type == LG_TYPE_F32 ? 1e-5 : type == LG_TYPE_F16 ? 3e-3 : type == LG_TYPE_BF16 ? 0.2 : 1);
  }
  return share * strtod(trial->op->max_nmse, NULL);
}
