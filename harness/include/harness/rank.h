// Ranks the candidates of a tuning run. Each is checked before it is measured.
#ifndef LG_HARNESS_RANK_H
#define LG_HARNESS_RANK_H

#include "base/error.h"
#include "gguf/format.h"

#include "lanegen_internal.h"

typedef struct {
  int64_t rows, k, tokens; // for attention: keys, head size, query tokens
} lg_shape;

typedef struct {
  const char *folder; // a kernel folder with the op's plan; one candidate at least must also have get_rows
  double cost;        // out: the geometric mean over the shapes; infinite if it was declined or wrong
  lg_problem problem; // out: why the cost is infinite
} lg_candidate;

typedef struct {
  const char *device;      // "sim", "hrx", "cuda", "hip" or NULL, as --device
  const char *target;      // or NULL, as --target
  const char *format, *op; // names; the format may be NULL
  const lg_shape *shapes;
  size_t shape_count;
  int compute_units; // for the cost model; 0 means those of the simulated GPU
  const char *unit;  // out: "us" on a GPU, "model cycles" on the simulator
} lg_ranking;

// Fills in each candidate's cost and leaves their order alone. False if nothing could be measured at all.
bool lg_rank(lg_ranking *ranking, lg_candidate *candidates, size_t count, lg_problem *problem);

// What the op that lg_rank measures for this shape comes to. It needs no device; `second` may be NULL.
bool lg_shape_schedule(lg_planner *planner, lg_op_kind op, const lg_format_facts *format, const lg_format_facts *second,
                       lg_shape shape, lg_schedule *schedule, lg_problem *problem);

// A change must gain this much, or a GPU's noise would pick the winner.
#define LG_LEAST_GAIN 0.005

// Beside a folder's candidates: the name of the present setting, and then the options of `lanegen-run tune` that they
// were made for, a word a line.
#define LG_SEARCH_FILE "search.txt"

#endif
