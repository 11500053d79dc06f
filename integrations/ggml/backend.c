// Restates ggml's nodes as graph.h has them, to ask about them and to run them.
#include "adapter.h"
#include "graph.h"
#include "once.h"

#include <stdio.h>
#include <stdlib.h>

// Until a graph runs, its tensors may have no memory, or memory on another device that they will be copied from.
typedef enum { UNPLACED, PLACED } placement;

static bool does_no_work(const struct ggml_tensor *node) {
  return ggml_op_is_empty(node->op) || ggml_is_empty(node);
}

static bool is_split_swiglu(const struct ggml_tensor *node) {
  return node->op == GGML_OP_GLU && ggml_get_glu_op(node) == GGML_GLU_OP_SWIGLU && node->src[1];
}

static bool find_kind(const struct ggml_tensor *node, lg_op_kind *kind) {
  switch (node->op) {
  case GGML_OP_GET_ROWS:
    *kind = LG_OP_GET_ROWS;
    return true;
  case GGML_OP_MUL_MAT:
    *kind = LG_OP_MUL_MAT;
    return true;
  case GGML_OP_MUL_MAT_ID:
    *kind = LG_OP_MUL_MAT_ID;
    return true;
  case GGML_OP_FLASH_ATTN_EXT:
    *kind = LG_OP_FLASH_ATTN_EXT;
    return true;
  default:
    *kind = LG_OP_MUL_MAT_SWIGLU;
    return is_split_swiglu(node);
  }
}

static lg_graph_operand restate_operand(const struct ggml_tensor *tensor, placement where) {
  if (!tensor)
    return (lg_graph_operand){0};
  lg_graph_operand operand = {tensor, {.type = tensor->type, .offset = tensor->view_offs}, ggml_nbytes(tensor)};
  for (int i = 0; i < GGML_MAX_DIMS; i++) {
    operand.tensor.ne[i] = tensor->ne[i];
    operand.tensor.nb[i] = tensor->nb[i];
  }
  if (where == PLACED)
    lg_ggml_locate(tensor, &operand.tensor.buffer, &operand.tensor.offset);
  return operand;
}

// False for an op that lanegen does not have.
static bool restate(const struct ggml_tensor *node, placement where, lg_graph_node *restated) {
  *restated = (lg_graph_node){0};
  if (!find_kind(node, &restated->kind))
    return false;
  for (size_t i = 0; i < sizeof restated->src / sizeof *restated->src; i++)
    restated->src[i] = restate_operand(node->src[i], where);
  restated->dst = restate_operand(node, where);
  ggml_backend_buffer_t weights = node->src[0]->buffer;
  if (weights && weights->usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS)
    restated->flags = LG_CONSTANT_WEIGHTS;
  if (node->op == GGML_OP_FLASH_ATTN_EXT) {
    restated->scale = ggml_get_op_params_f32(node, 0);
    restated->max_bias = ggml_get_op_params_f32(node, 1);
    restated->softcap = ggml_get_op_params_f32(node, 2);
  }
  return true;
}

static const char *decline(lg_context *context, const struct ggml_tensor *tensor, const lg_graph_node *node) {
  if (node->kind != LG_OP_MUL_MAT_SWIGLU)
    return lg_graph_decline(context, node);
  lg_graph_node gate, up;
  if (!restate(tensor->src[0], UNPLACED, &gate) || !restate(tensor->src[1], UNPLACED, &up))
    return "its inputs are not products";
  return lg_graph_decline_swiglu(context, &gate, &up, node);
}

bool lg_ggml_supports_op(ggml_backend_dev_t device, const struct ggml_tensor *node) {
  if (ggml_op_is_empty(node->op))
    return true;
  const lg_gpu *gpu = device->context;
  lg_graph_node restated;
  char line[1024];
  if (!restate(node, UNPLACED, &restated)) {
    snprintf(line, sizeof line, "%s: declined %s: lanegen has no such op", gpu->name, ggml_op_desc(node));
    if (lg_line_is_new(line))
      GGML_LOG_INFO("%s\n", line);
    return false;
  }
  const char *reason = decline(gpu->context, node, &restated);
  if (reason) {
    snprintf(line, sizeof line, "%s: declined %s of %s and %s: %s", gpu->name, ggml_op_desc(node),
             ggml_type_name(node->src[0]->type), ggml_type_name(node->src[1]->type), reason);
    if (lg_line_is_new(line))
      GGML_LOG_WARN("%s\n", line);
  }
  return !reason;
}

static const char *get_name(ggml_backend_t backend) {
  return ggml_backend_dev_name(backend->device);
}

static enum ggml_status graph_compute(ggml_backend_t backend, struct ggml_cgraph *graph) {
  lg_graph_node *nodes = calloc((size_t)graph->n_nodes + 1, sizeof *nodes);
  if (!nodes)
    return GGML_STATUS_ALLOC_FAILED;
  const struct ggml_tensor *culprit = NULL;
  const char *cause = NULL;
  size_t count = 0, failed = 0;
  for (int i = 0; i < graph->n_nodes && !cause; i++) {
    const struct ggml_tensor *node = graph->nodes[i];
    if (does_no_work(node) || !(node->flags & GGML_TENSOR_FLAG_COMPUTE))
      continue;
    if (restate(node, PLACED, &nodes[count])) {
      nodes[count++].read_once = ggml_node_has_n_uses(graph, i, 1);
    } else {
      culprit = node;
      cause = "lanegen has no such op";
    }
  }
  if (!cause && (cause = lg_graph_run_nodes(backend->context, nodes, count, &failed)) && failed < count)
    culprit = nodes[failed].dst.identity;
  free(nodes);
  if (culprit)
    GGML_LOG_ERROR("%s: %s '%s' failed: %s\n", get_name(backend), ggml_op_desc(culprit), culprit->name, cause);
  else if (cause)
    GGML_LOG_ERROR("%s: %s\n", get_name(backend), cause);
  return cause ? GGML_STATUS_FAILED : GGML_STATUS_SUCCESS;
}

// Runs before memory is planned. A fused SwiGLU reads its products' activations and ids, so they become spare sources
// of its own: the allocator then keeps its result off them.
static void graph_optimize(ggml_backend_t backend, struct ggml_cgraph *graph) {
  GGML_UNUSED(backend);
  for (int i = 2; i < graph->n_nodes; i++) {
    struct ggml_tensor *node = graph->nodes[i], *previous = graph->nodes[i - 1];
    if (is_split_swiglu(node) && (previous == node->src[0] || previous == node->src[1])) {
      node->src[2] = previous->src[1];
      node->src[3] = previous->src[2];
    }
  }
}

static void free_backend(ggml_backend_t backend) {
  lg_graph_runner_release(backend->context);
  free(backend);
}

ggml_backend_t lg_ggml_start_backend(ggml_backend_dev_t device, const char *parameters) {
  GGML_UNUSED(parameters);
  static ggml_guid guid = {0x4c, 0x9e, 0x27, 0xb1, 0x6a, 0x03, 0x4f, 0xd8,
                           0x95, 0x71, 0xe2, 0x3c, 0x58, 0xad, 0x10, 0xc6};
  const lg_gpu *gpu = device->context;
  struct {
    struct ggml_backend backend;
    lg_graph_runner runner;
  } *both = malloc(sizeof *both);
  if (!both)
    return NULL;
  both->runner = (lg_graph_runner){.device = gpu->device, .context = gpu->context};
  both->backend = (struct ggml_backend){.guid = &guid,
                                        .iface = {.get_name = get_name,
                                                  .free = free_backend,
                                                  .graph_compute = graph_compute,
                                                  .graph_optimize = graph_optimize},
                                        .device = device,
                                        .context = &both->runner};
  return &both->backend;
}
