#include "bench/weights.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
  MOST_COPIES = 2048, // each is a node of the graph, and a tensor of the peer
  DIGEST_STRIDE = 61, // a prime, so that it meets every field of a block
};

static int64_t distinct_ids(const lg_input *ids, int64_t limit) {
  bool *seen = lg_must_allocate((size_t)limit, sizeof *seen);
  int64_t count = 0;
  for (int64_t i = 0; i < ids->period * ids->tensor.ne[0]; i++) {
    int32_t id = lg_input_ids(ids, 0)[i];
    if (id >= 0 && id < limit && !seen[id]) {
      seen[id] = true;
      count++;
    }
  }
  free(seen);
  return count;
}

static uint64_t packed_bytes(const lg_input *input) {
  return (uint64_t)lg_input_rows(input) * lg_input_row_bytes(input);
}

// Every operand counts. Of a partial result, as much is written as the first source holds.
static lg_usage_of_weights declared_usage(const lg_trial *trial) {
  const lg_input *dst = &trial->dst, *written = trial->op->operands[LG_DST].traits & LG_PARTIAL ? trial->src : dst;
  double all = (double)lg_input_rows(dst) * (double)dst->tensor.ne[0];
  lg_usage_of_weights usage = {.weights = (double)lg_input_rows(written) * (double)written->tensor.ne[0]};
  usage.bytes = (uint64_t)((double)packed_bytes(dst) * fmin(1, usage.weights / all));
  for (const lg_input *input = trial->src; input < trial->src + LG_MAX_SOURCES; input++)
    usage.bytes += input->layout ? packed_bytes(input) : 0;
  return usage;
}

lg_usage_of_weights lg_trial_usage(lg_trial *trial) {
  if (trial->declared)
    return declared_usage(trial);
  lg_usage_of_weights usage = {0};
  for (int i = 0; lg_trial_weights(trial, i); i++) {
    const lg_input *weights = lg_trial_weights(trial, i);
    const lg_input *ids = lg_trial_ids(trial);
    const int64_t *ne = weights->tensor.ne;
    int64_t used_rows = lg_input_rows(weights), distinct_rows = used_rows;
    if (ids) {
      int64_t rows_an_id = trial->op->family == LG_FAMILY_ROWS ? 1 : ne[1];
      distinct_rows = distinct_ids(ids, used_rows / rows_an_id) * rows_an_id;
      used_rows = ids->tensor.ne[0] * rows_an_id;
    }
    usage.weights += (double)used_rows * (double)ne[0];
    usage.bytes += (uint64_t)distinct_rows * lg_input_row_bytes(weights);
  }
  return usage;
}

// The shorter an op, the more of them a replay needs for its start to be a small part of its time. A product of over 8
// tokens counts as long. Other ops last as long as their bytes take: at 3 TB/s, each step comes to about 0.5 ms.
static double least_ops(const lg_trial *trial, double used_bytes) {
  if (!trial->declared && trial->op->family != LG_FAMILY_ATTENTION && lg_input_rows(&trial->dst) > 8)
    return 8;
  return used_bytes > 100e6 ? 16 : used_bytes > 30e6 ? 48 : 128;
}

lg_cycle lg_weights_cycle(const lg_device *device, lg_trial *trial, double cold_bytes) {
  double used = (double)lg_trial_usage(trial).bytes, stored = 0;
  for (int i = 0; lg_trial_weights(trial, i); i++)
    stored += (double)packed_bytes(lg_trial_weights(trial, i));
  // An op on experts or on a few rows stores far more than it uses, so the device may run out first.
  double room = fmax(2 * cold_bytes, (double)lg_device_describe(device)->memory_bytes / 8);
  double copies = fmax(2, fmin(ceil(cold_bytes / used), fmin(MOST_COPIES, floor(room / stored))));
  return (lg_cycle){(int64_t)copies, (int64_t)(ceil(least_ops(trial, used) / copies) * copies)};
}

bool lg_weights_key_update(lg_weights_key *key, lg_trial *trial, lg_cycle cycle) {
  lg_weights_key next = {.copies = cycle.copies};
  bool same = !trial->declared && key->copies == cycle.copies; // the digest is too coarse for ids and positions
  for (int i = 0; i < LG_MAX_SOURCES; i++) {
    const lg_input *weights = lg_trial_weights(trial, i);
    if (weights) {
      next.weights[i] = weights->tensor;
      for (size_t at = 0; at < weights->period * lg_input_row_bytes(weights); at += DIGEST_STRIDE)
        next.digest = next.digest * 31 + weights->bytes[at];
    }
    same &= key->weights[i].type == next.weights[i].type &&
            memcmp(key->weights[i].ne, next.weights[i].ne, sizeof next.weights[i].ne) == 0 &&
            memcmp(key->weights[i].nb, next.weights[i].nb, sizeof next.weights[i].nb) == 0;
  }
  same &= key->digest == next.digest;
  *key = next;
  return same;
}
