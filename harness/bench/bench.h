// Measures one trial: its time on a GPU, or its counts on the simulator. Either way the result is checked first.
#ifndef LG_BENCH_H
#define LG_BENCH_H

#include "trial/recipe.h"

#define LG_COLD_BYTES 420e6 // several times the largest cache

typedef struct {
  double valu_per_weight, matrix_share, lds_cycles_per_weight, weight_bytes_read_ratio;
  double model_cycles;
  uint64_t spills_in_all;
  // Of the main kernel, which reads the most weights.
  uint64_t waves, vgprs, spills, lds_bytes;
  double lds_bytes_per_clock;
} lg_counts_of_op;

// How a timing keeps the weights cold: `ops` launches cycle through `copies` of them.
typedef struct {
  int64_t copies, ops;
} lg_cycle;

typedef struct {
  const char *choice;
  double nmse;
  lg_counts_of_op counts;
  double us, floor_us; // 0 where not measured
  lg_cycle cycle;
} lg_figures;

// How much of its weights a trial uses.
typedef struct {
  double weights; // for each token
  uint64_t bytes; // by all tokens together
} lg_usage_of_weights;

lg_usage_of_weights lg_trial_usage(lg_trial *trial);

// Tells one set of drawn weights from another, so that its copies on a device can serve several trials.
typedef struct {
  lg_tensor weights[2];
  int64_t copies;
  uint64_t digest;
} lg_weights_key;

// Makes the key that of this trial, and says whether it was so already.
bool lg_weights_key_update(lg_weights_key *key, lg_trial *trial, lg_cycle cycle);

typedef struct {
  lg_rig *rig;
  double sustain_ms, cold_bytes;
  int compute_units;
  bool wants_floor;

  struct lg_cuda_extras *cuda;
  lg_buffer copies, results, workspace; // kept between trials, and grown as needed
  lg_weights_key key;
  double floor_us; // for reading `floor_bytes` of each of those copies
  uint64_t floor_bytes;
} lg_bench;

// Gives a recipe the short periods that make a large trial cheap to draw and to check.
void lg_bench_shorten(lg_recipe *recipe);

bool lg_bench_measure(lg_bench *bench, lg_trial *trial, lg_figures *figures, lg_problem *problem);
void lg_bench_close(lg_bench *bench);

// The two ways of measuring.
bool lg_bench_count(lg_bench *bench, lg_trial *trial, lg_figures *figures, lg_problem *problem);
bool lg_bench_time(lg_bench *bench, lg_trial *trial, lg_figures *figures, lg_problem *problem);

lg_cycle lg_bench_cycle(const lg_bench *bench, lg_trial *trial);

// How many rows of a result are compared on a GPU.
int64_t lg_bench_sampled_rows(const lg_trial *trial);

#endif
