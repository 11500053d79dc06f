// Sums up the simulator's counts.
#include "bench/bench.h"

#include "bench/cost.h"
#include "trial/reference.h"

#include <math.h>
#include <stdlib.h>

static uint64_t weight_lines(const lg_sim_dispatch *dispatch, lg_trial *trial) {
  uint64_t lines = 0;
  for (uint32_t b = 0; b < dispatch->binding_count && b < LG_SIM_MAX_BINDINGS; b++)
    for (int i = 0; lg_trial_weights(trial, i); i++)
      if (dispatch->bindings[b].buffer == lg_trial_weights(trial, i)->tensor.buffer.handle)
        lines += dispatch->bindings[b].lines_read;
  return lines;
}

bool lg_bench_count(lg_bench *bench, lg_trial *trial, lg_figures *figures, lg_problem *problem) {
  bench->rig->take_counts(NULL, 0, 0);
  if (!lg_trial_check(bench->rig, trial, &figures->nmse, problem))
    return false;
  lg_sim_dispatch *dispatches = lg_must_allocate(LG_MAX_DISPATCHES, sizeof *dispatches), *main_kernel = dispatches;
  size_t count = bench->rig->take_counts(dispatches, LG_MAX_DISPATCHES, sizeof *dispatches);
  lg_usage_of_weights usage = lg_trial_usage(trial);
  lg_counts_of_op *counts = &figures->counts;
  double matrix = 0, lines = 0;
  for (lg_sim_dispatch *d = dispatches; d < dispatches + count; d++) {
    counts->valu_per_weight += (double)(d->vector_instructions + d->matrix_cycles) * d->wave_size / usage.weights;
    matrix += (double)d->matrix_cycles * d->wave_size / usage.weights;
    counts->lds_cycles_per_weight += (double)d->lds_cycles * d->wave_size / usage.weights;
    lines += (double)weight_lines(d, trial);
    counts->spills_in_all += d->spills;
    counts->model_cycles += lg_cost_cycles(d, weight_lines(d, trial), bench->compute_units);
    if (weight_lines(d, trial) > weight_lines(main_kernel, trial))
      main_kernel = d;
  }
  counts->matrix_share = matrix > 0 ? matrix / counts->valu_per_weight : 0;
  counts->weight_bytes_read_ratio = lines / ceil((double)usage.bytes / LG_LINE_BYTES);
  counts->waves = main_kernel->waves;
  counts->vgprs = main_kernel->vgprs;
  counts->spills = main_kernel->spills;
  counts->lds_bytes = main_kernel->lds_allocated_bytes;
  counts->lds_bytes_per_clock = (double)main_kernel->lds_bytes / fmax(1, lg_cost_issue_clocks(main_kernel));
  free(dispatches);
  return true;
}
