// The cost model, which docs/benchmarking.md states. It ranks candidates; it predicts no time.
#ifndef LG_BENCH_COST_H
#define LG_BENCH_COST_H

#include "lanegen_sim.h"

enum { LG_LINE_BYTES = 64 }; // of the lines that the simulator counts

// The clocks that one compute unit would need for all the vector and matrix instructions, if it never stalled.
double lg_cost_issue_clocks(const lg_sim_dispatch *d);

// `compute_units` is 0 for those of the simulated GPU. Another number scales its memory's speed too.
double lg_cost_cycles(const lg_sim_dispatch *d, uint64_t lines_from_memory, int compute_units);

#endif
