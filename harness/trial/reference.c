#include "trial/reference.h"

#include "trial/product_reference.h"

#include <math.h>
#include <stdlib.h>

static double dot(const float *a, const float *b, int64_t count) {
  double sums[4] = {0};
  int64_t i = 0;
  for (; i + 4 <= count; i += 4)
    for (int j = 0; j < 4; j++)
      sums[j] += (double)a[i + j] * b[i + j];
  for (; i < count; i++)
    sums[0] += (double)a[i] * b[i];
  return sums[0] + sums[1] + sums[2] + sums[3];
}

static void table_row(const lg_trial *trial, const int64_t at[4], double *expected) {
  const int64_t *ne = trial->src[0].tensor.ne;
  int64_t plane = at[2] + ne[2] * at[3], id = lg_input_ids(&trial->src[1], plane)[at[1]];
  for (int64_t i = 0; id >= 0 && id < ne[1] && i < ne[0]; i++)
    expected[i] = lg_input_values(&trial->src[0], plane * ne[1] + id)[i];
}

const float *lg_broadcast_row(const lg_input *input, int64_t i1, int64_t i2, int64_t i3) {
  const int64_t *ne = input->tensor.ne;
  return lg_input_values(input, i1 % ne[1] + ne[1] * (i2 % ne[2] + ne[2] * (i3 % ne[3])));
}

static double alibi_slope(double max_bias, int64_t head, int64_t heads) {
  double power = exp2(floor(log2((double)heads))), h = (double)head;
  return exp2(-max_bias * (h < power ? h + 1 : h - power + 0.5) / power);
}

static void attention_row(const lg_trial *trial, const int64_t at[4], double *expected, double *spread) {
  const lg_input *src = trial->src;
  const int64_t *q = src[0].tensor.ne, *k = src[1].tensor.ne;
  int64_t head = at[1], token = at[2], keys = k[1], size = src[2].tensor.ne[0];
  int64_t first_key = keys * (head / (q[2] / k[2]) + k[2] * at[3]);
  const float *query = lg_broadcast_row(&src[0], token, head, at[3]);
  const float *mask = src[3].layout ? lg_broadcast_row(&src[3], token, head, at[3]) : NULL;
  double slope = alibi_slope(trial->max_bias, head, q[2]), sink = src[4].layout ? src[4].values[head] : -INFINITY;
  double *scores = lg_must_allocate((size_t)keys, sizeof *scores), top = sink;
  for (int64_t j = 0; j < keys; j++) {
    scores[j] = -INFINITY;
    if (mask && mask[j] == -INFINITY)
      continue;
    scores[j] = trial->scale * dot(query, lg_input_values(&src[1], first_key + j), q[0]);
    if (trial->softcap != 0)
      scores[j] = trial->softcap * tanh(scores[j] / trial->softcap);
    scores[j] += mask ? slope * mask[j] : 0;
    top = fmax(top, scores[j]);
  }
  double total = isfinite(top) ? exp(sink - top) : 1;
  for (int64_t j = 0; j < keys; j++) {
    if (scores[j] == -INFINITY)
      continue;
    double weight = exp(scores[j] - top);
    const float *value = lg_input_values(&src[2], first_key + j);
    total += weight;
    for (int64_t i = 0; i < size; i++)
      expected[i] += weight * value[i];
  }
  double energy = 0;
  for (int64_t i = 0; i < size; i++) {
    expected[i] /= total;
    energy += expected[i] * expected[i];
  }
  for (int64_t i = 0; i < size; i++)
    spread[i] = energy / (double)size;
  free(scores);
}

void lg_reference_row(lg_trial *trial, int64_t row, const lg_reference *into) {
  const int64_t *ne = trial->dst.tensor.ne, at[4] = {0, row % ne[1], row / ne[1] % ne[2], row / ne[1] / ne[2]};
  for (int64_t i = 0; i < ne[0]; i++)
    into->expected[i] = into->spread[i] = into->ggml_error[i] = 0;
  if (trial->op->family == LG_FAMILY_ROWS)
    table_row(trial, at, into->expected);
  else if (trial->op->family == LG_FAMILY_ATTENTION)
    attention_row(trial, at, into->expected, into->spread);
  else
    lg_product_row(trial, at, into);
}
