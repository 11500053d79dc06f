// Times an op on a GPU, with cold weights: successive launches read different copies of them.
#ifndef LG_BENCH_TIME_H
#define LG_BENCH_TIME_H

#include "bench/bench.h"

bool lg_bench_time(lg_bench *bench, lg_trial *trial, lg_figures *figures, lg_problem *problem);

// The same for other code than our kernels. At each launch, the trial's weights and dst point to the copy to use.
typedef struct {
  bool (*launch)(void *context, const lg_trial *trial, lg_problem *problem);
  void *context;
} lg_contender;

bool lg_bench_time_contender(lg_bench *bench, lg_trial *trial, lg_contender contender, lg_figures *figures,
                             lg_problem *problem);

#endif
