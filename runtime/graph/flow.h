// A graph's data flow, found from the bytes that its nodes touch.
//
// Each result is a value. One that nothing reads after the graph, and that is only ever read as itself or through a
// view, is movable: its address means nothing, so it can be dropped, or put elsewhere. All other memory is pinned, and
// whatever touches it keeps its order. Fusing thus never minds how an allocator has reused memory; placing does.
#ifndef LG_RT_FLOW_H
#define LG_RT_FLOW_H

#include "plan/pattern.h"

enum { LG_RT_NONE = -1 };

typedef struct {
  lg_rt_span span;
  int32_t step; // that writes it
  int32_t readers;
  bool dense;   // every byte of the span is written
  bool lasting; // it may be read after the graph
  bool movable;
  bool moved; // to `offset` in the arena
  uint64_t offset;
} lg_rt_value;

typedef struct {
  const lg_tensor *tensor; // the caller's
  lg_rt_span span;
  int32_t value; // none for a read of the graph's inputs, or of what several steps wrote
  lg_operand operand;
  bool writes;
} lg_rt_access;

// A node, or several that were fused.
typedef struct {
  lg_op op;
  const lg_signature *signature;
  const lg_rt_pattern *pattern; // NULL unless it is fused
  lg_rt_access *accesses;       // by operand, so dst is last. A dropped step has none
  int access_count;
  int32_t position;   // in the order
  int32_t fused_into; // the step that took it in, if it was dropped
  size_t first_node, node_count;
} lg_rt_step;

// Step i starts as node i.
typedef struct {
  lg_rt_step *steps;
  int32_t *order;
  lg_rt_value *values;
  lg_rt_access *accesses; // with room for those of fused steps
  int32_t count, value_count;
  size_t access_count;
  lg_status failure; // in fusing: no memory, or a damaged plan. Neither may pass for an op that is not supported
} lg_rt_flow;

// Checks each node. The nodes outlive the flow, which is to be freed even after a failure.
lg_status lg_rt_flow_trace(lg_planner *planner, const lg_node *nodes, size_t count, lg_rt_flow *flow);
void lg_rt_flow_free(lg_rt_flow *flow);

// Replaces all that the planner's patterns match and its plans accept.
lg_status lg_rt_flow_fuse(lg_planner *planner, lg_rt_flow *flow);

// Moves to an arena each value whose own memory is taken while it lives.
lg_status lg_rt_flow_place(lg_rt_flow *flow, uint64_t *arena_bytes);

static inline bool lg_rt_is_movable(const lg_rt_flow *flow, const lg_rt_access *access) {
  return access->value != LG_RT_NONE && flow->values[access->value].movable;
}

// NULL if the step has no such operand.
const lg_rt_access *lg_rt_step_access(const lg_rt_step *step, lg_operand operand);

// Fusing

// The steps that a pattern's nodes have matched, and what its op's operands are.
typedef struct {
  const lg_rt_pattern *pattern;
  int32_t steps[LG_MAX_PATTERN_NODES];
  bool swapped[LG_MAX_PATTERN_NODES]; // the step has its two sources the other way round
  const lg_rt_access *operands[LG_RT_OPERAND_COUNT];
} lg_rt_match;

// How far apart a match's steps may lie. A layer of a large model has fewer than half as many.
enum { LG_RT_REACH = 128 };

static inline const lg_rt_access *lg_rt_match_access(const lg_rt_flow *flow, const lg_rt_match *match, size_t node,
                                                     lg_operand operand) {
  return lg_rt_step_access(&flow->steps[match->steps[node]],
                           match->swapped[node] && operand <= LG_SRC1 ? LG_SRC1 - operand : operand);
}

// Puts the fused op in place of the match's steps, if it is the same as they are, safe, and supported.
bool lg_rt_flow_replace(lg_planner *planner, lg_rt_flow *flow, const lg_rt_match *match);

#endif
