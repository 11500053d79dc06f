// The matcher, for a host that orders and places its nodes itself, and asks about one at a time.
#include "flow.h"

static void report_first(const lg_rt_flow *flow, lg_op *op, bool *covered) {
  int32_t first = flow->steps[0].fused_into == LG_RT_NONE ? 0 : flow->steps[0].fused_into;
  *op = flow->steps[first].op;
  for (int32_t i = 0; i < flow->count; i++)
    covered[i] = i == first || flow->steps[i].fused_into == first;
}

lg_status lg_planner_fuse_first(lg_planner *planner, const lg_node *nodes, size_t count, lg_op *op, bool *covered) {
  LG_RT_NEED(count);
  lg_rt_flow flow;
  lg_status status = lg_rt_flow_trace(planner, nodes, count, &flow);
  if (status == LG_OK && (status = lg_rt_flow_fuse(planner, &flow)) == LG_OK)
    report_first(&flow, op, covered);
  lg_rt_flow_free(&flow);
  return status;
}
