// A graph that is ready to run.
#ifndef LG_RT_GRAPH_H
#define LG_RT_GRAPH_H

#include "context.h"
#include "device/recording.h"

struct lg_graph {
  lg_context *context;
  lg_recording *recording;
  lg_graph_launch *launches; // one for each of the recording's
  uint64_t scratch_bytes;
  void *scratch;          // the handle that its launches have,
  uint64_t scratch_moves; // which is good while the context's count is the same
  bool has_run;
};

// Runs `run` with the context's graphs locked, the graph's launches pointing at today's scratch, and the device
// entered.
lg_status lg_rt_graph_run_by(lg_graph *graph, lg_status (*run)(lg_graph *graph));

#endif
