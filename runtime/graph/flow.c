// Finds which node wrote what each node reads.
#include "flow.h"

#include "plan/plan.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_NODES = 1 << 24 };

typedef struct {
  lg_rt_span span;
  int32_t value;
} segment;

// The latest value in each stretch of memory, in the order of addresses.
typedef struct {
  segment *segments;
  size_t count;
} memory_map;

static uint64_t end_of(lg_rt_span span) {
  return span.start + span.size;
}

// The segments that overlap the span are those from `*first` up to the one returned.
static size_t find_segments(const memory_map *map, lg_rt_span span, size_t *first) {
  size_t low = 0, high = map->count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    lg_rt_span other = map->segments[middle].span;
    if (other.base == span.base ? end_of(other) <= span.start : (uintptr_t)other.base < (uintptr_t)span.base)
      low = middle + 1;
    else
      high = middle;
  }
  *first = low;
  while (low < map->count && lg_rt_spans_overlap(map->segments[low].span, span))
    low++;
  return low;
}

static void pin(lg_rt_flow *flow, const memory_map *map, size_t first, size_t end) {
  for (size_t i = first; i < end; i++)
    flow->values[map->segments[i].value].movable = false;
}

static int32_t read_span(lg_rt_flow *flow, const memory_map *map, lg_rt_span span) {
  size_t first = 0, end = find_segments(map, span, &first);
  const segment *only = end == first + 1 ? &map->segments[first] : NULL;
  if (only && only->span.start <= span.start && end_of(span) <= end_of(only->span) && flow->values[only->value].dense) {
    flow->values[only->value].readers++;
    return only->value;
  }
  pin(flow, map, first, end);
  return LG_RT_NONE;
}

static int32_t write_value(lg_rt_flow *flow, memory_map *map, lg_rt_value value) {
  lg_rt_span span = value.span;
  size_t first = 0, end = find_segments(map, span, &first), count = 0;
  if (!value.dense) // what was there shows through
    pin(flow, map, first, end);
  segment pieces[3];
  if (first < end && map->segments[first].span.start < span.start) {
    pieces[count] = map->segments[first];
    pieces[count].span.size = span.start - pieces[count].span.start;
    count++;
  }
  pieces[count++] = (segment){span, flow->value_count};
  if (first < end && end_of(map->segments[end - 1].span) > end_of(span)) {
    pieces[count] = map->segments[end - 1];
    pieces[count].span.size = end_of(pieces[count].span) - end_of(span);
    pieces[count++].span.start = end_of(span);
  }
  memmove(&map->segments[first + count], &map->segments[end], (map->count - end) * sizeof(segment));
  memcpy(&map->segments[first], pieces, count * sizeof(segment));
  map->count += first + count - end;
  flow->values[flow->value_count] = value;
  return flow->value_count++;
}

static bool is_dense(const lg_rt_call *call, lg_operand i) {
  const lg_rt_layout *layout = &call->operands[i].layout;
  uint64_t blocks = layout->counts[0] * layout->counts[1] * layout->counts[2] * layout->counts[3];
  return !(call->signature->operands[i].traits & LG_PARTIAL) && blocks * layout->bytes == call->operands[i].span.size;
}

static lg_status trace_node(lg_planner *planner, const lg_node *node, lg_rt_flow *flow, memory_map *map) {
  int32_t index = flow->count;
  lg_rt_call call;
  LG_RT_TRY(lg_rt_planner_admit(planner, &node->op, &call));
  lg_rt_step *step = &flow->steps[index];
  *step = (lg_rt_step){.op = node->op,
                       .signature = call.signature,
                       .accesses = &flow->accesses[flow->access_count],
                       .position = index,
                       .fused_into = LG_RT_NONE,
                       .first_node = (size_t)index,
                       .node_count = 1};
  flow->order[flow->count++] = index;
  for (lg_operand i = 0; !lg_rt_tensor_empty(node->op.dst) && i <= LG_DST; i++) {
    const lg_rt_operand *operand = &call.operands[i];
    if (!operand->tensor)
      continue;
    if (!operand->span.placed)
      return lg_rt_fail(LG_INVALID, "%s has no buffer", lg_rt_operand_names[i]);
    bool writes = lg_signature_writes(call.signature, i);
    int32_t value = writes || !operand->span.size ? LG_RT_NONE : read_span(flow, map, operand->span);
    step->accesses[step->access_count++] = (lg_rt_access){operand->tensor, operand->span, value, i, writes};
  }
  flow->access_count += (size_t)step->access_count;
  for (lg_rt_access *access = step->accesses; access < step->accesses + step->access_count; access++) {
    if (!access->writes || !access->span.size)
      continue;
    lg_rt_value value = {access->span, index, .dense = is_dense(&call, access->operand), .lasting = !node->temporary};
    value.movable = value.dense && !value.lasting;
    access->value = write_value(flow, map, value);
  }
  return LG_OK;
}

lg_status lg_rt_flow_trace(lg_planner *planner, const lg_node *nodes, size_t count, lg_rt_flow *flow) {
  *flow = (lg_rt_flow){0};
  if (count > MAX_NODES)
    return lg_rt_fail(LG_UNSUPPORTED, "a graph has at most %d nodes", MAX_NODES);
  // These are bounds, and memory that is never reached costs nothing. A write adds at most two segments.
  size_t operands = (count + 1) * LG_RT_OPERAND_COUNT;
  memory_map map = {malloc(2 * operands * sizeof *map.segments), 0};
  flow->steps = malloc((count + 1) * sizeof *flow->steps);
  flow->order = malloc((count + 1) * sizeof *flow->order);
  flow->values = malloc(operands * sizeof *flow->values);
  flow->accesses = malloc(2 * operands * sizeof *flow->accesses);
  lg_status status = LG_OK;
  if (!map.segments || !flow->steps || !flow->order || !flow->values || !flow->accesses) {
    free(map.segments);
    return lg_rt_out_of_memory();
  }
  for (size_t i = 0; status == LG_OK && i < count; i++) {
    if ((status = trace_node(planner, &nodes[i], flow, &map)) == LG_OK)
      continue;
    const lg_signature *op = lg_signature_of(lg_planner_signatures(planner), nodes[i].op.kind);
    lg_rt_fail(status, "node %zu (%s): %s", i, op ? op->name : "an unknown op", lg_status_message());
  }
  free(map.segments);
  return status;
}

void lg_rt_flow_free(lg_rt_flow *flow) {
  free(flow->steps);
  free(flow->order);
  free(flow->values);
  free(flow->accesses);
}

const lg_rt_access *lg_rt_step_access(const lg_rt_step *step, lg_operand operand) {
  for (int i = 0; i < step->access_count; i++)
    if (step->accesses[i].operand == operand)
      return &step->accesses[i];
  return NULL;
}
