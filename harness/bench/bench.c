#include "bench/bench.h"

#include "bench/cuda.h"
#include "bench/time.h"
#include "trial/reference.h"

#include <stdlib.h>

// The periods are primes, so that no tile size hides a row taken for another.
void lg_bench_shorten(const lg_signature *op, lg_recipe *recipe) {
  recipe->weight_period = op->family == LG_FAMILY_ATTENTION ? 2039 : 61;
  recipe->token_period = 13;
}

bool lg_bench_measure(lg_bench *bench, lg_trial *trial, lg_figures *figures, lg_problem *problem) {
  *figures = (lg_figures){.choice = lg_trial_choice(bench->rig, trial)};
  return (bench->rig->take_counts ? lg_bench_count : lg_bench_time)(bench, trial, figures, problem);
}

void lg_bench_close(lg_bench *bench) {
  lg_buffer_free(bench->rig->device, bench->copies);
  lg_buffer_free(bench->rig->device, bench->results);
  lg_buffer_free(bench->rig->device, bench->workspace);
  lg_raw_kernel_destroy(bench->floor);
  lg_cuda_extras_close(bench->cuda);
}

typedef struct {
  lg_result_reader *read;
  void *context;
  size_t row_bytes;
} rows;

static bool read_row(void *context, int64_t row, float *into, lg_problem *problem) {
  const rows *all = context;
  return all->read(all->context, (uint64_t)row * all->row_bytes, into, all->row_bytes, problem);
}

bool lg_bench_compare(lg_trial *trial, lg_result_reader *read, void *context, double *nmse, lg_problem *problem) {
  // The reference is computed on the host, where a head of attention costs more than a token of a product.
  if (!trial->declared)
    return lg_trial_compare(trial, trial->op->family == LG_FAMILY_ATTENTION ? 4 : 16, read_row,
                            &(rows){read, context, lg_input_row_bytes(&trial->dst)}, nmse, problem);
  size_t span = lg_input_span(&trial->dst);
  uint8_t *image = lg_must_allocate(span, 1);
  uint8_t *got = read(context, 0, image, span, problem) ? lg_input_take(&trial->dst, image) : NULL;
  bool ok = got && lg_trial_compare_whole(trial, got, nmse, problem);
  free(image);
  free(got);
  return ok;
}
