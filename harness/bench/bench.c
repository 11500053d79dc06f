#include "bench/bench.h"

#include "bench/cuda.h"
#include "bench/time.h"

// The periods are primes, so that no tile size hides a row taken for another.
void lg_bench_shorten(lg_recipe *recipe) {
  recipe->weight_period = recipe->op == LG_OP_FLASH_ATTN_EXT ? 2039 : 61;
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
