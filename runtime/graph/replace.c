// Decides whether a match may become one step, and makes it so.
#include "flow.h"

#include "plan/plan.h"

#include <string.h>

// An access of the fused step, and when the step that it came from made it.
typedef struct {
  const lg_rt_access *access;
  int32_t position;
} timed_access;

typedef struct {
  lg_rt_flow *flow;
  const lg_rt_match *match;
  bool stays[LG_MAX_PATTERN_NODES]; // the step is repeated, and not replaced
  timed_access outside[LG_MAX_PATTERN_NODES * LG_RT_OPERAND_COUNT];
  size_t outside_count;
  int32_t first, last;     // positions of the match's steps
  bool after[LG_RT_REACH]; // for each position between those: its step must follow the fused one
  lg_op op;
} fusion;

static lg_rt_step *step_of(const fusion *f, size_t node) {
  return &f->flow->steps[f->match->steps[node]];
}

static const lg_rt_access *result_of(const fusion *f, size_t node) {
  return lg_rt_step_access(step_of(f, node), LG_DST);
}

// A result that the fused op does not write must have no reader left. Otherwise its step has to stay.
static bool intermediates_vanish(fusion *f) {
  const lg_rt_pattern *pattern = f->match->pattern;
  int32_t readers_gone[LG_MAX_PATTERN_NODES] = {0};
  for (size_t i = pattern->node_count; i-- > 0;) {
    const lg_rt_pattern_node *node = &pattern->nodes[i];
    const lg_rt_value *value = &f->flow->values[result_of(f, i)->value];
    f->stays[i] = node->operands[LG_DST].kind == LG_RT_ABSENT && (!value->movable || value->readers > readers_gone[i]);
    if (f->stays[i] && !node->repeatable)
      return false;
    for (const lg_rt_source *source = node->operands; !f->stays[i] && source < node->operands + LG_DST; source++)
      if (source->kind == LG_RT_NODE || source->kind == LG_RT_VIEW)
        readers_gone[source->kind == LG_RT_NODE ? source->index : pattern->views[source->index].node]++;
  }
  return true;
}

// Whether the two must keep their order.
static bool conflict(const lg_rt_flow *flow, const lg_rt_access *a, const lg_rt_access *b) {
  if (!a->writes && !b->writes)
    return false;
  if (lg_rt_is_movable(flow, a) || lg_rt_is_movable(flow, b))
    return a->value == b->value;
  return lg_rt_spans_overlap(a->span, b->span);
}

static void collect_outside_accesses(fusion *f) {
  const lg_rt_pattern *pattern = f->match->pattern;
  f->outside_count = 0;
  f->first = f->last = step_of(f, 0)->position;
  for (size_t i = 0; i < pattern->node_count; i++) {
    int32_t position = step_of(f, i)->position;
    f->first = position < f->first ? position : f->first;
    f->last = position > f->last ? position : f->last;
    for (lg_operand operand = 0; operand <= LG_DST; operand++)
      if (pattern->nodes[i].operands[operand].kind == LG_RT_OPERAND)
        f->outside[f->outside_count++] = (timed_access){lg_rt_match_access(f->flow, f->match, i, operand), position};
  }
}

// The fused op reads all its inputs as they were before it, so none may be what one of its own nodes wrote.
static bool reads_own_result(const fusion *f) {
  for (const timed_access *a = f->outside; a < f->outside + f->outside_count; a++)
    for (const timed_access *b = f->outside; a->access->writes && b < f->outside + f->outside_count; b++)
      if (a->position < b->position && conflict(f->flow, a->access, b->access))
        return true;
  return false;
}

static bool is_replaced(const fusion *f, int32_t step) {
  for (size_t i = 0; i < f->match->pattern->node_count; i++)
    if (f->match->steps[i] == step)
      return !f->stays[i];
  return false;
}

static bool steps_conflict(const lg_rt_flow *flow, const lg_rt_step *a, const lg_rt_step *b) {
  for (int i = 0; i < a->access_count; i++)
    for (int j = 0; j < b->access_count; j++)
      if (conflict(flow, &a->accesses[i], &b->accesses[j]))
        return true;
  return false;
}

// Each step that lies between the match's goes before the fused one or after it. None may need both.
static bool others_make_way(fusion *f) {
  const lg_rt_flow *flow = f->flow;
  if (f->last - f->first >= LG_RT_REACH)
    return false;
  for (int32_t position = f->first; position <= f->last; position++) {
    const lg_rt_step *other = &flow->steps[flow->order[position]];
    bool before = false, *after = &f->after[position - f->first];
    *after = false;
    if (!other->access_count || is_replaced(f, flow->order[position]))
      continue;
    for (const timed_access *own = f->outside; own < f->outside + f->outside_count; own++)
      for (int i = 0; i < other->access_count; i++)
        if (conflict(flow, own->access, &other->accesses[i]))
          *(own->position <= position ? after : &before) = true;
    for (int32_t earlier = f->first; !*after && earlier < position; earlier++)
      *after = f->after[earlier - f->first] && steps_conflict(flow, &flow->steps[flow->order[earlier]], other);
    if (before && *after)
      return false;
  }
  return true;
}

// Where two nodes disagree on a parameter, the comparison with the op's expansion finds it.
static void build_op(fusion *f) {
  const lg_rt_pattern *pattern = f->match->pattern;
  uint32_t all_promise = UINT32_MAX, any_promises = 0;
  f->op = (lg_op){.kind = pattern->op->kind};
  for (lg_operand i = 0; i <= LG_DST; i++)
    *lg_op_operand_place(&f->op, i) = f->match->operands[i] ? f->match->operands[i]->tensor : NULL;
  for (size_t i = 0; i < pattern->node_count; i++) {
    const lg_rt_pattern_node *node = &pattern->nodes[i];
    const lg_op *op = &step_of(f, i)->op;
    for (const lg_param_rule *param = node->op->params; param < node->op->params + node->op->param_count; param++) {
      uint32_t passed = lg_rt_pattern_setting(pattern, node, param).passed_offset;
      if (passed)
        lg_rt_set_param(&f->op, passed, lg_rt_param(op, param->offset));
    }
    if (lg_signature_format_operand(node->op, LG_FIRST_FORMAT) == LG_SRC0) { // it has weights
      all_promise &= op->flags;
      any_promises |= op->flags;
    }
  }
  f->op.flags = all_promise & any_promises;
  for (size_t i = 0; i < pattern->setting_count; i++)
    lg_rt_set_param(&f->op, pattern->settings[i].offset, pattern->settings[i].value);
}

static bool same_node(const fusion *f, const lg_unfused *unfused, size_t index) {
  const lg_rt_pattern *pattern = f->match->pattern;
  const lg_rt_pattern_node *node = &pattern->nodes[index];
  lg_op wanted = unfused->nodes[index].op;
  for (const lg_param_rule *param = node->op->params; param < node->op->params + node->op->param_count; param++)
    if (lg_rt_param(&wanted, param->offset) != lg_rt_param(&step_of(f, index)->op, param->offset))
      return false;
  for (lg_operand i = 0; i < LG_DST; i++) {
    lg_rt_source source = node->operands[i];
    if (source.kind != LG_RT_NODE && source.kind != LG_RT_VIEW)
      continue;
    size_t writer = source.kind == LG_RT_NODE ? source.index : pattern->views[source.index].node;
    const lg_rt_access *read = lg_rt_match_access(f->flow, f->match, index, i);
    const lg_tensor *view = lg_op_operand(&wanted, i);
    if (!lg_rt_same_layout(read->tensor, view) ||
        read->span.start - result_of(f, writer)->span.start != view->offset - unfused->nodes[writer].op.dst->offset)
      return false;
  }
  return lg_rt_same_layout(result_of(f, index)->tensor, wanted.dst);
}

// The search has only seen how steps are joined. Undoing the fused op must give their shapes and parameters too.
static bool undoes_to_the_steps(const fusion *f, const lg_signatures *signatures) {
  lg_unfused unfused;
  if (!lg_rt_pattern_expand(signatures, f->match->pattern, &f->op, (lg_buffer){0}, &unfused))
    return false;
  for (size_t i = 0; i < unfused.count; i++)
    if (!same_node(f, &unfused, i))
      return false;
  return true;
}

// A movable value will be put where it overlaps nothing, so the planner sees only its alignment.
static bool is_supported(const fusion *f, lg_planner *planner) {
  lg_op op = f->op;
  lg_tensor unplaced[LG_RT_OPERAND_COUNT];
  for (lg_operand i = 0; i <= LG_DST; i++) {
    const lg_rt_access *access = f->match->operands[i];
    if (!access || !lg_rt_is_movable(f->flow, access))
      continue;
    unplaced[i] = *access->tensor;
    unplaced[i].buffer = (lg_buffer){0};
    unplaced[i].offset = access->span.start % LG_ALIGNMENT;
    *lg_op_operand_place(&op, i) = &unplaced[i];
  }
  lg_schedule schedule;
  lg_status status = f->flow->failure ? f->flow->failure : lg_planner_schedule(planner, &op, &schedule);
  if (status == LG_OUT_OF_MEMORY || status == LG_BAD_LIBRARY)
    f->flow->failure = status;
  return status == LG_OK;
}

static void count_reads(lg_rt_flow *flow, const lg_rt_step *step, int32_t change) {
  for (const lg_rt_access *access = step->accesses; access < step->accesses + step->access_count; access++)
    if (!access->writes && access->value != LG_RT_NONE)
      flow->values[access->value].readers += change;
}

// The last node's step becomes the fused one.
static int32_t merge_steps(const fusion *f) {
  lg_rt_flow *flow = f->flow;
  const lg_rt_pattern *pattern = f->match->pattern;
  int32_t index = f->match->steps[pattern->node_count - 1];
  lg_rt_step fused = {.op = f->op,
                      .signature = pattern->op,
                      .pattern = pattern,
                      .accesses = &flow->accesses[flow->access_count],
                      .fused_into = LG_RT_NONE,
                      .first_node = (size_t)index};
  for (lg_operand i = 0; i <= LG_DST; i++) {
    if (!f->match->operands[i])
      continue;
    lg_rt_access *access = &fused.accesses[fused.access_count++];
    *access = *f->match->operands[i];
    access->operand = i;
    if (access->writes)
      flow->values[access->value].step = index;
  }
  flow->access_count += (size_t)fused.access_count;
  count_reads(flow, &fused, 1);
  for (size_t i = 0; i < pattern->node_count; i++) {
    lg_rt_step *step = step_of(f, i);
    if (f->stays[i])
      continue;
    count_reads(flow, step, -1);
    fused.first_node = step->first_node < fused.first_node ? step->first_node : fused.first_node;
    fused.node_count++;
    step->access_count = 0;
    step->fused_into = index;
  }
  flow->steps[index] = fused;
  return index;
}

static void reorder(const fusion *f, int32_t fused) {
  lg_rt_flow *flow = f->flow;
  int32_t later[LG_RT_REACH], later_count = 0, next = f->first;
  later[later_count++] = fused;
  for (int32_t position = f->first; position <= f->last; position++) {
    if (f->after[position - f->first])
      later[later_count++] = flow->order[position];
    else if (flow->order[position] != fused)
      flow->order[next++] = flow->order[position];
  }
  memcpy(&flow->order[next], later, (size_t)later_count * sizeof *later);
  for (int32_t position = f->first; position <= f->last; position++)
    flow->steps[flow->order[position]].position = position;
}

bool lg_rt_flow_replace(lg_planner *planner, lg_rt_flow *flow, const lg_rt_match *match) {
  fusion f; // large, and filled in by stages
  f.flow = flow;
  f.match = match;
  if (!intermediates_vanish(&f))
    return false;
  build_op(&f);
  if (!undoes_to_the_steps(&f, lg_planner_signatures(planner)))
    return false;
  collect_outside_accesses(&f);
  // The plan comes last, since it takes longer than all the rest.
  if (reads_own_result(&f) || !others_make_way(&f) || !is_supported(&f, planner))
    return false;
  reorder(&f, merge_steps(&f));
  return true;
}
