// Sums up the simulator's counts, and estimates from them what an op would cost.
#include "bench/bench.h"
#include "trial/reference.h"

#include <math.h>
#include <stdlib.h>

enum { LINE_BYTES = 64 };

// The cost model's GPU, for each compute unit. It ranks candidates; it predicts no time.
static const struct {
  double simds, waves_a_simd, register_lanes_a_simd, lds_bytes;
  double memory_bytes_a_cycle, cache_lines_a_cycle, launch_cycles;
  int compute_units;
} model = {2, 16, 1536 * 32, 65536, 2.2, 1, 3000, 40};

static uint64_t weight_lines(const lg_sim_dispatch *dispatch, lg_trial *trial) {
  uint64_t lines = 0;
  for (uint32_t b = 0; b < dispatch->binding_count && b < LG_SIM_MAX_BINDINGS; b++)
    for (int i = 0; i < 2 && lg_trial_weights(trial, i); i++)
      if (dispatch->bindings[b].buffer == lg_trial_weights(trial, i)->tensor.buffer.handle)
        lines += dispatch->bindings[b].lines_read;
  return lines;
}

static double issue_cycles(const lg_sim_dispatch *d) {
  return (double)(d->vector_instructions + d->matrix_cycles);
}

static double model_cycles(const lg_sim_dispatch *d, double lines_from_memory, double units) {
  double groups = (double)d->workgroups, groups_a_unit = ceil(groups / units);
  double share = groups_a_unit / groups; // of all the work, on the busiest unit
  double arithmetic = (issue_cycles(d) + 3 * (double)d->transcendental_instructions) * d->wave_size / 32 / model.simds;
  double limits[] = {arithmetic * share, (double)d->lds_cycles * share,
                     (double)d->global_line_requests / model.cache_lines_a_cycle * share,
                     lines_from_memory * LINE_BYTES / model.memory_bytes_a_cycle / units};
  double largest = 0, sum = 0;
  for (int i = 0; i < 4; i++) {
    largest = fmax(largest, limits[i]);
    sum += limits[i];
  }
  double resident_groups = fmin(groups_a_unit, floor(model.lds_bytes / fmax(1, d->lds_allocated_bytes)));
  double waves = fmin(resident_groups * (double)d->waves / groups / model.simds,
                      fmin(model.waves_a_simd, model.register_lanes_a_simd / fmax(1, d->vgprs * d->wave_size)));
  // The more waves a SIMD holds, the better the lesser costs and the latencies hide behind the largest.
  return model.launch_cycles + largest + (sum - largest / 2) / (1 + waves);
}

bool lg_bench_count(lg_bench *bench, lg_trial *trial, lg_figures *figures, lg_problem *problem) {
  bench->rig->take_counts(NULL, 0);
  if (!lg_trial_check(bench->rig, trial, &figures->nmse, problem))
    return false;
  lg_sim_dispatch *dispatches = lg_must_allocate(LG_MAX_DISPATCHES, sizeof *dispatches), *main_kernel = dispatches;
  size_t count = bench->rig->take_counts(dispatches, LG_MAX_DISPATCHES);
  lg_usage_of_weights usage = lg_trial_usage(trial);
  lg_counts_of_op *counts = &figures->counts;
  double matrix = 0, lines = 0;
  for (lg_sim_dispatch *d = dispatches; d < dispatches + count; d++) {
    counts->valu_per_weight += issue_cycles(d) * d->wave_size / usage.weights;
    matrix += (double)d->matrix_cycles * d->wave_size / usage.weights;
    counts->lds_cycles_per_weight += (double)d->lds_cycles * d->wave_size / usage.weights;
    lines += (double)weight_lines(d, trial);
    counts->spills_in_all += d->spills;
    counts->model_cycles += model_cycles(d, (double)weight_lines(d, trial),
                                         bench->compute_units ? bench->compute_units : model.compute_units);
    if (weight_lines(d, trial) > weight_lines(main_kernel, trial))
      main_kernel = d;
  }
  counts->matrix_share = matrix > 0 ? matrix / counts->valu_per_weight : 0;
  counts->weight_bytes_read_ratio = lines / ceil((double)usage.bytes / LINE_BYTES);
  counts->waves = main_kernel->waves;
  counts->vgprs = main_kernel->vgprs;
  counts->spills = main_kernel->spills;
  counts->lds_bytes = main_kernel->lds_allocated_bytes;
  counts->lds_bytes_per_clock = (double)main_kernel->lds_bytes * model.simds / fmax(1, issue_cycles(main_kernel));
  free(dispatches);
  return true;
}
