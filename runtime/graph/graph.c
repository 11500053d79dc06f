// Graphs: traced, fused, placed and planned once, and then only replayed.
#include "graph.h"

#include "flow.h"

#include <stdlib.h>

// A driver's graph takes longer to launch than so few kernels do.
enum { FEWEST_WORTH_RECORDING = 3 };

// Steps are planned before the scratch's size is known, so they first point here, where no memory lies.
static const lg_buffer future_scratch = {(void *)(UINT64_C(1) << 62), UINT64_C(1) << 61};

static uint64_t aligned(uint64_t bytes) {
  return (bytes + LG_ALIGNMENT - 1) / LG_ALIGNMENT * LG_ALIGNMENT;
}

// Growing waits for the device, so it leaves room: attention's workspace grows with the conversation.
static lg_status reserve_scratch(lg_context *context, uint64_t bytes) {
  if (bytes <= context->scratch.size)
    return LG_OK;
  lg_buffer_free(context->device, context->scratch);
  context->scratch_moves++;
  lg_status status = lg_buffer_allocate(context->device, aligned(bytes + bytes / 4), &context->scratch);
  return status == LG_OUT_OF_MEMORY ? lg_buffer_allocate(context->device, bytes, &context->scratch) : status;
}

// The scratch holds the arena, and then the workspace that all steps share.
static lg_status record_step(lg_graph *graph, const lg_rt_flow *flow, const lg_rt_step *step, uint64_t workspace_at) {
  lg_op op = step->op;
  lg_tensor moved[LG_RT_OPERAND_COUNT];
  for (const lg_rt_access *access = step->accesses; access < step->accesses + step->access_count; access++) {
    const lg_rt_value *value = access->value == LG_RT_NONE ? NULL : &flow->values[access->value];
    if (!value || !value->moved)
      continue;
    lg_tensor *tensor = &moved[access->operand];
    *tensor = *access->tensor;
    tensor->buffer = future_scratch;
    tensor->offset = value->offset + (access->span.start - value->span.start);
    *lg_op_operand_place(&op, access->operand) = tensor;
  }
  lg_status status = lg_recording_add(graph->recording, graph->context, &op, future_scratch, workspace_at);
  return status == LG_OK
             ? LG_OK
             : lg_rt_fail(status, "node %zu (%s): %s", step->first_node, step->signature->name, lg_status_message());
}

static lg_status describe_launches(lg_graph *graph, const lg_rt_step *step, size_t first, size_t *capacity) {
  const lg_recording *recording = graph->recording;
  if (*capacity < recording->capacity) {
    lg_graph_launch *grown = realloc(graph->launches, recording->capacity * sizeof *grown);
    if (!grown)
      return lg_rt_out_of_memory();
    graph->launches = grown;
    *capacity = recording->capacity;
  }
  for (size_t i = first; i < recording->count; i++)
    graph->launches[i] = (lg_graph_launch){.kernel = recording->launches[i].kernel->name,
                                           .op = step->signature->name,
                                           .fusions = step->pattern ? step->pattern->names : "",
                                           .first_node = step->first_node,
                                           .node_count = step->node_count};
  return LG_OK;
}

static uint64_t scratch_used(const lg_recording *recording) {
  uint64_t bytes = 0;
  for (const lg_rt_launch *launch = recording->launches; launch < recording->launches + recording->count; launch++)
    for (const lg_range *bound = launch->bindings; bound < launch->bindings + launch->kernel->binding_count; bound++)
      if (bound->handle == future_scratch.handle && bound->offset + bound->length > bytes)
        bytes = bound->offset + bound->length;
  return bytes;
}

static lg_status record(lg_graph *graph, const lg_rt_flow *flow, uint64_t workspace_at) {
  LG_RT_TRY(lg_recording_create(graph->context->device, &graph->recording));
  size_t capacity = 0;
  for (int32_t position = 0; position < flow->count; position++) {
    const lg_rt_step *step = &flow->steps[flow->order[position]];
    size_t first = graph->recording->count;
    if (!step->access_count)
      continue;
    LG_RT_TRY(record_step(graph, flow, step, workspace_at));
    LG_RT_TRY(describe_launches(graph, step, first, &capacity));
  }
  return LG_OK;
}

static lg_status build(lg_graph *graph, const lg_node *nodes, size_t count, lg_rt_flow *flow) {
  lg_context *context = graph->context;
  uint64_t arena_bytes = 0;
  LG_RT_TRY(lg_rt_flow_trace(context->planner, nodes, count, flow));
  LG_RT_TRY(lg_rt_flow_fuse(context->planner, flow));
  LG_RT_TRY(lg_rt_flow_place(flow, &arena_bytes));
  LG_RT_TRY(record(graph, flow, aligned(arena_bytes)));
  graph->scratch = future_scratch.handle;
  graph->scratch_bytes = scratch_used(graph->recording);
  pthread_mutex_lock(&context->graph_lock);
  lg_status status = reserve_scratch(context, graph->scratch_bytes);
  pthread_mutex_unlock(&context->graph_lock);
  return status;
}

lg_status lg_graph_create(lg_context *context, const lg_node *nodes, size_t count, lg_graph **created) {
  LG_RT_NEED(created);
  *created = NULL;
  LG_RT_NEED(context);
  if (count)
    LG_RT_NEED(nodes);
  lg_graph *graph = calloc(1, sizeof *graph);
  if (!graph)
    return lg_rt_out_of_memory();
  graph->context = context;
  lg_rt_flow flow;
  lg_status status = build(graph, nodes, count, &flow);
  lg_rt_flow_free(&flow);
  if (status == LG_OK)
    *created = graph;
  else
    lg_graph_destroy(graph);
  return status;
}

void lg_graph_destroy(lg_graph *graph) {
  if (!graph)
    return;
  lg_recording_destroy(graph->recording);
  free(graph->launches);
  free(graph);
}

const lg_graph_launch *lg_graph_launches(const lg_graph *graph, size_t *count) {
  *count = graph->recording->count;
  return graph->launches;
}

static lg_status run_locked(lg_graph *graph, lg_status (*run)(lg_graph *graph)) {
  lg_context *context = graph->context;
  LG_RT_TRY(reserve_scratch(context, graph->scratch_bytes)); // there is none if a larger one could not be had
  LG_RT_TRY(lg_rt_device_enter(context->device));
  if (graph->scratch_bytes && graph->scratch_moves != context->scratch_moves) {
    lg_rt_recording_repoint(graph->recording, graph->scratch, context->scratch.handle);
    graph->scratch = context->scratch.handle;
    graph->scratch_moves = context->scratch_moves;
  }
  return lg_rt_device_leave_with(context->device, run(graph));
}

lg_status lg_rt_graph_run_by(lg_graph *graph, lg_status (*run)(lg_graph *graph)) {
  pthread_mutex_lock(&graph->context->graph_lock);
  lg_status status = run_locked(graph, run);
  pthread_mutex_unlock(&graph->context->graph_lock);
  return status;
}

// Many graphs run only once, as each batch of a prompt does. So the driver's graph is made for the second run.
static lg_status launch_or_replay(lg_graph *graph) {
  lg_recording *recording = graph->recording;
  if (graph->has_run && recording->count >= FEWEST_WORTH_RECORDING)
    return lg_rt_recording_replay(recording);
  graph->has_run = true;
  return lg_rt_dispatch_all(recording->device, recording->device->native.stream, recording->launches, recording->count);
}

lg_status lg_graph_run(lg_graph *graph) {
  LG_RT_NEED(graph);
  return lg_rt_graph_run_by(graph, launch_or_replay);
}
