// Measures one trial: its time on a GPU, or its counts on the simulator. Either way the result is checked first.
#ifndef LG_BENCH_H
#define LG_BENCH_H

#include "bench/weights.h"
#include "trial/recipe.h"

typedef struct {
  double valu_per_weight, matrix_share, lds_cycles_per_weight, weight_bytes_read_ratio;
  double model_cycles;
  uint64_t spills_in_all;
  // Of the main kernel, which reads the most weights.
  uint64_t waves, vgprs, spills, lds_bytes;
  double lds_bytes_per_clock;
} lg_counts_of_op;

typedef struct {
  const char *choice;
  double nmse;
  lg_counts_of_op counts;
  double us, floor_us; // 0 where not measured
  lg_cycle cycle;
} lg_figures;

typedef struct {
  lg_rig *rig;
  double sustain_ms, cold_bytes;
  int compute_units; // for the cost model; 0 means those of the simulated GPU
  bool wants_floor;

  // What timing keeps between trials.
  struct lg_cuda_extras *cuda;
  lg_raw_kernel *floor;
  lg_buffer copies, results, workspace; // grown as needed
  lg_weights_key key;
  double floor_us; // for reading `floor_bytes` of each of those copies
  uint64_t floor_bytes;
} lg_bench;

// Gives a recipe the short periods that make a large trial cheap to draw and to check.
void lg_bench_shorten(const lg_signature *op, lg_recipe *recipe);

bool lg_bench_measure(lg_bench *bench, lg_trial *trial, lg_figures *figures, lg_problem *problem);
void lg_bench_close(lg_bench *bench);

// Checks a result that lies on a GPU: some rows of it against a family's reference, or all of a declared trial's.
typedef bool lg_result_reader(void *context, uint64_t offset, void *into, size_t size, lg_problem *problem);
bool lg_bench_compare(lg_trial *trial, lg_result_reader *read, void *context, double *nmse, lg_problem *problem);

// What lg_bench_measure does on the simulator.
bool lg_bench_count(lg_bench *bench, lg_trial *trial, lg_figures *figures, lg_problem *problem);

#endif
