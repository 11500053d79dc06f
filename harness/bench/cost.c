#include "bench/cost.h"

#include <math.h>

// The model's own assumptions, for every GPU. A launch takes about a microsecond.
enum { LAUNCH_CYCLES = 3000, TRANSCENDENTAL_SLOTS = 4 };

static double unit_clocks(const lg_sim_dispatch *d, uint64_t vector_slots) {
  double vector = (double)vector_slots, matrix = (double)d->matrix_cycles;
  return (d->matrix_overlaps ? fmax(vector, matrix) : vector + matrix) * d->wave_size / d->lanes_a_clock / d->simds;
}

double lg_cost_issue_clocks(const lg_sim_dispatch *d) {
  return unit_clocks(d, d->vector_instructions);
}

static double waves_a_simd(const lg_sim_dispatch *d, double groups_a_unit) {
  double resident_groups = fmin(groups_a_unit, floor(d->unit_lds_bytes / fmax(1, d->lds_allocated_bytes)));
  double by_groups = resident_groups * (double)d->waves / (double)d->workgroups / d->simds;
  double by_registers = d->simd_vgpr_bytes / fmax(1, (double)sizeof(uint32_t) * d->vgprs * d->wave_size);
  return fmin(d->simd_waves, fmin(by_groups, by_registers));
}

double lg_cost_cycles(const lg_sim_dispatch *d, uint64_t lines_from_memory, int compute_units) {
  double units = compute_units ? (double)compute_units : d->compute_units;
  double groups_a_unit = ceil((double)d->workgroups / units);
  double share = groups_a_unit / (double)d->workgroups; // of all the work, on the busiest unit
  double memory_bytes_a_cycle = 1e3 * d->memory_gbps / d->clock_mhz * units / d->compute_units;
  uint64_t vector_slots = d->vector_instructions + (TRANSCENDENTAL_SLOTS - 1) * d->transcendental_instructions;
  const double costs[] = {unit_clocks(d, vector_slots) * share, (double)d->lds_cycles * share,
                          (double)d->global_line_requests * share,
                          (double)lines_from_memory * LG_LINE_BYTES / memory_bytes_a_cycle};
  double largest = 0, sum = 0;
  for (size_t i = 0; i < sizeof costs / sizeof *costs; i++) {
    largest = fmax(largest, costs[i]);
    sum += costs[i];
  }
  // The more waves a SIMD holds, the better the lesser costs and the latencies hide behind the largest.
  return LAUNCH_CYCLES + largest + (sum - largest / 2) / (1 + waves_a_simd(d, groups_a_unit));
}
