// Finds steps that are joined as a pattern's nodes are. It knows no op: the patterns come from the ops' own files.
//
// A search starts at the pattern's last node and works back, so a node's step is known from the step that reads it.
// Only a further result's node has to be looked for, among the steps nearby.
#include "flow.h"

#include "plan/plan.h"

#include <stdlib.h>

// Further results are first looked for close by, which keeps those of other layers out of most searches.
enum { CLOSE_BY = 24 };

typedef struct {
  lg_planner *planner;
  lg_rt_flow *flow;
  int32_t anchor;  // the position of the last node's step
  int32_t reach;   // how many positions around it are looked at
  bool fell_short; // a node may lie beyond those
} search;

static bool is_plain(const lg_rt_step *step, const lg_signature *op) {
  return step->signature == op && step->access_count && !step->pattern;
}

static bool bind_node(const search *s, lg_rt_match *match, size_t node, int32_t step) {
  if (match->steps[node] != LG_RT_NONE)
    return match->steps[node] == step;
  if (!is_plain(&s->flow->steps[step], match->pattern->nodes[node].op))
    return false;
  for (size_t i = 0; i < match->pattern->node_count; i++)
    if (match->steps[i] == step)
      return false;
  match->steps[node] = step;
  return true;
}

// An op such as set_rows may name its result among its sources too.
static bool bind_operand(lg_rt_match *match, uint8_t operand, const lg_rt_access *access) {
  const lg_rt_access *bound = match->operands[operand];
  if (!bound || access->writes)
    match->operands[operand] = access;
  return !bound || (bound->span.base == access->span.base && bound->span.start == access->span.start &&
                    lg_rt_same_layout(bound->tensor, access->tensor) &&
                    (bound->writes || access->writes || bound->value == access->value));
}

static bool bind_operands(const search *s, lg_rt_match *match, size_t node) {
  const lg_rt_pattern *pattern = match->pattern;
  const lg_rt_step *step = &s->flow->steps[match->steps[node]];
  int wanted = 0;
  for (lg_operand i = 0; i <= LG_DST; i++) {
    lg_rt_source source = pattern->nodes[node].operands[i];
    wanted += source.kind != LG_RT_ABSENT || i == LG_DST;
    if (source.kind == LG_RT_ABSENT)
      continue;
    const lg_rt_access *access = lg_rt_match_access(s->flow, match, node, i);
    if (!access)
      return false;
    size_t writer = source.kind == LG_RT_VIEW ? pattern->views[source.index].node : source.index;
    if (source.kind == LG_RT_OPERAND
            ? !bind_operand(match, source.index, access)
            : access->value == LG_RT_NONE || !bind_node(s, match, writer, s->flow->values[access->value].step))
      return false;
  }
  return wanted == step->access_count;
}

// `left` has a bit for each node whose operands are still to be matched.
static bool match_rest(search *s, const lg_rt_match *match, uint32_t left);

static bool match_bound(search *s, const lg_rt_match *match, size_t node, uint32_t left) {
  for (int swapped = 0; swapped <= match->pattern->nodes[node].op->commutes; swapped++) {
    lg_rt_match next = *match;
    next.swapped[node] = swapped;
    if (bind_operands(s, &next, node) && match_rest(s, &next, left & ~(1U << node)))
      return true;
  }
  return false;
}

// A value that the node is already known to read, if there is one.
static int32_t known_input(const search *s, const lg_rt_match *match, size_t node) {
  const lg_rt_source *sources = match->pattern->nodes[node].operands;
  for (const lg_rt_source *source = sources; source < sources + LG_DST; source++) {
    if (source->kind == LG_RT_NODE && match->steps[source->index] != LG_RT_NONE)
      return lg_rt_step_access(&s->flow->steps[match->steps[source->index]], LG_DST)->value;
    const lg_rt_access *operand = source->kind == LG_RT_OPERAND ? match->operands[source->index] : NULL;
    if (operand && !operand->writes && operand->value != LG_RT_NONE)
      return operand->value;
  }
  return LG_RT_NONE;
}

static int32_t count_reads(const lg_rt_step *step, int32_t value) {
  int32_t count = 0;
  for (const lg_rt_access *access = step->accesses; access < step->accesses + step->access_count; access++)
    count += !access->writes && access->value == value;
  return count;
}

// With a known input, only its readers can be the node, and the search ends at the last of them.
static bool look_for(search *s, const lg_rt_match *match, size_t node, uint32_t left) {
  int32_t input = known_input(s, match, node);
  int32_t unseen = input == LG_RT_NONE ? INT32_MAX : s->flow->values[input].readers;
  for (int32_t turn = 1; turn < s->reach && unseen; turn++) { // the nearest first, on either side
    int32_t position = s->anchor + (turn % 2 ? -turn / 2 : turn / 2);
    if (position < 0 || position >= s->flow->count)
      continue;
    const lg_rt_step *step = &s->flow->steps[s->flow->order[position]];
    int32_t reads = input == LG_RT_NONE ? 1 : count_reads(step, input);
    unseen -= reads;
    if (!reads || !is_plain(step, match->pattern->nodes[node].op))
      continue;
    lg_rt_match next = *match;
    if (bind_node(s, &next, node, s->flow->order[position]) && match_bound(s, &next, node, left))
      return true;
  }
  s->fell_short |= unseen > 0;
  return false;
}

// Nodes whose steps are known come first: they rule most patterns out before anything is looked for.
static bool match_rest(search *s, const lg_rt_match *match, uint32_t left) {
  if (!left)
    return lg_rt_flow_replace(s->planner, s->flow, match);
  size_t last = 31 - (size_t)__builtin_clz(left);
  for (size_t node = last + 1; node-- > 0;)
    if (left >> node & 1 && match->steps[node] != LG_RT_NONE)
      return match_bound(s, match, node, left);
  return look_for(s, match, last, left);
}

// The steps of each op, as lists. Most patterns are ruled out by these alone.
typedef struct {
  int32_t *first; // by the op's place among the signatures
  int32_t *next;  // by step
} step_lists;

static void fuse_pattern(lg_planner *planner, lg_rt_flow *flow, const lg_rt_pattern *pattern, step_lists lists) {
  const lg_signature *ops = lg_planner_signatures(planner)->items;
  size_t last = pattern->node_count - 1;
  for (size_t i = 0; i <= last; i++)
    if (lists.first[pattern->nodes[i].op - ops] == LG_RT_NONE)
      return;
  if (!lg_rt_planner_may_fuse(planner, pattern->op, pattern->names))
    return;
  lg_rt_match match = {.pattern = pattern};
  uint32_t all = (1U << pattern->node_count) - 1;
  for (size_t i = 0; i <= last; i++)
    match.steps[i] = LG_RT_NONE;
  for (int32_t step = lists.first[pattern->nodes[last].op - ops]; step != LG_RT_NONE; step = lists.next[step]) {
    match.steps[last] = step;
    search s = {planner, flow, flow->steps[step].position, CLOSE_BY, false};
    if (!is_plain(&flow->steps[step], pattern->nodes[last].op) || match_rest(&s, &match, all) || !s.fell_short)
      continue;
    s.reach = LG_RT_REACH;
    match_rest(&s, &match, all);
  }
}

lg_status lg_rt_flow_fuse(lg_planner *planner, lg_rt_flow *flow) {
  const lg_signatures *signatures = lg_planner_signatures(planner);
  step_lists lists = {malloc((signatures->count + (size_t)flow->count + 1) * sizeof(int32_t)), NULL};
  if (!lists.first)
    return lg_rt_out_of_memory();
  lists.next = lists.first + signatures->count;
  for (size_t i = 0; i < signatures->count; i++)
    lists.first[i] = LG_RT_NONE;
  for (int32_t step = flow->count - 1; step >= 0; step--) {
    int32_t *first = &lists.first[flow->steps[step].signature - signatures->items];
    lists.next[step] = *first;
    *first = step;
  }
  for (size_t i = 0; i < signatures->patterns->count; i++)
    fuse_pattern(planner, flow, &signatures->patterns->items[i], lists);
  free(lists.first);
  return flow->failure;
}
