#include "bench/bench.h"

#include "bench/cuda.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_COPIES = 2048 };

// The periods are primes, so that no tile size hides a row taken for another.
void lg_bench_shorten(lg_recipe *recipe) {
  recipe->weight_period = recipe->op == LG_OP_FLASH_ATTN_EXT ? 2039 : 61;
  recipe->token_period = 13;
}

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

lg_usage_of_weights lg_trial_usage(lg_trial *trial) {
  lg_usage_of_weights usage = {0};
  for (int i = 0; i < 2 && lg_trial_weights(trial, i); i++) {
    const lg_input *weights = lg_trial_weights(trial, i);
    const lg_input *ids = &trial->src[trial->kind == LG_OP_GET_ROWS ? 1 : trial->kind == LG_OP_MUL_MAT_ID ? 2 : 3];
    const int64_t *ne = weights->tensor.ne;
    int64_t used_rows = lg_input_rows(weights), distinct_rows = used_rows;
    if (trial->kind != LG_OP_FLASH_ATTN_EXT && ids->layout) {
      int64_t rows_an_id = trial->kind == LG_OP_GET_ROWS ? 1 : ne[1];
      distinct_rows = distinct_ids(ids, used_rows / rows_an_id) * rows_an_id;
      used_rows = ids->tensor.ne[0] * rows_an_id;
    }
    usage.weights += (double)used_rows * (double)ne[0];
    usage.bytes += (uint64_t)distinct_rows * lg_input_row_bytes(weights);
  }
  return usage;
}

lg_cycle lg_bench_cycle(const lg_bench *bench, lg_trial *trial) {
  double used = (double)lg_trial_usage(trial).bytes, stored = 0;
  for (int i = 0; i < 2 && lg_trial_weights(trial, i); i++)
    stored +=
        (double)lg_input_rows(lg_trial_weights(trial, i)) * (double)lg_input_row_bytes(lg_trial_weights(trial, i));
  double room = fmax(2 * bench->cold_bytes, (double)lg_device_describe(bench->rig->device)->memory_bytes / 8);
  double copies = fmax(2, fmin(ceil(bench->cold_bytes / used), fmin(MOST_COPIES, floor(room / stored))));
  // Enough ops that starting the replay is a small part of its time.
  bool is_long = trial->kind != LG_OP_FLASH_ATTN_EXT && lg_input_rows(&trial->dst) > 8;
  double least_ops = is_long ? 8 : used > 100e6 ? 16 : used > 30e6 ? 48 : 128;
  return (lg_cycle){(int64_t)copies, (int64_t)(ceil(least_ops / copies) * copies)};
}

bool lg_weights_key_update(lg_weights_key *key, lg_trial *trial, lg_cycle cycle) {
  lg_weights_key next = {.copies = cycle.copies};
  bool same = key->copies == cycle.copies;
  for (int i = 0; i < 2; i++) {
    const lg_input *weights = lg_trial_weights(trial, i);
    if (weights) {
      next.weights[i] = weights->tensor;
      for (size_t at = 0; at < weights->period * lg_input_row_bytes(weights); at += 61)
        next.digest = next.digest * 31 + weights->bytes[at];
    }
    same &= key->weights[i].type == next.weights[i].type &&
            memcmp(key->weights[i].ne, next.weights[i].ne, sizeof next.weights[i].ne) == 0;
  }
  same &= key->digest == next.digest;
  *key = next;
  return same;
}

int64_t lg_bench_sampled_rows(const lg_trial *trial) {
  return trial->kind == LG_OP_FLASH_ATTN_EXT ? 4 : 16;
}

bool lg_bench_measure(lg_bench *bench, lg_trial *trial, lg_figures *figures, lg_problem *problem) {
  *figures = (lg_figures){.choice = lg_trial_choice(bench->rig, trial)};
  return (bench->rig->take_counts ? lg_bench_count : lg_bench_time)(bench, trial, figures, problem);
}

void lg_bench_close(lg_bench *bench) {
  lg_buffer buffers[] = {bench->copies, bench->results, bench->workspace};
  for (int i = 0; i < 3; i++)
    if (buffers[i].handle)
      lg_buffer_free(bench->rig->device, buffers[i]);
  lg_cuda_extras_close(bench->cuda);
}
