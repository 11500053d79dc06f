#include "graph.h"

#include <math.h>
#include <stdlib.h>

enum { FUSED_NODES = 3 };

static const char *cause_of(lg_status status) {
  return status == LG_OK ? NULL : lg_status_message();
}

static const lg_tensor *tensor_of(const lg_graph_operand *operand) {
  return operand->identity ? &operand->tensor : NULL;
}

static lg_op op_of(const lg_graph_node *node) {
  lg_op op = {.kind = node->kind,
              .flags = node->flags,
              .dst = &node->dst.tensor,
              .scale = node->scale,
              .max_bias = node->max_bias,
              .softcap = node->softcap};
  for (size_t i = 0; i < sizeof op.src / sizeof *op.src; i++)
    op.src[i] = tensor_of(&node->src[i]);
  return op;
}

static lg_op fused_op_of(const lg_graph_node *gate, const lg_graph_node *up, const lg_graph_node *swiglu) {
  return (lg_op){.kind = LG_OP_MUL_MAT_SWIGLU,
                 .flags = gate->flags & up->flags,
                 .src = {&gate->src[0].tensor, &gate->src[1].tensor, &up->src[0].tensor, tensor_of(&gate->src[2])},
                 .dst = &swiglu->dst.tensor};
}

const char *lg_graph_decline(lg_context *context, const lg_graph_node *node) {
  lg_op op = op_of(node);
  return cause_of(lg_supports(context, &op));
}

const char *lg_graph_decline_swiglu(lg_context *context, const lg_graph_node *gate, const lg_graph_node *up,
                                    const lg_graph_node *swiglu) {
  if ((gate->kind != LG_OP_MUL_MAT && gate->kind != LG_OP_MUL_MAT_ID) || up->kind != gate->kind ||
      swiglu->src[0].identity != gate->dst.identity || swiglu->src[1].identity != up->dst.identity)
    return "its inputs are not two products of one kind";
  if (gate->src[1].identity != up->src[1].identity || gate->src[2].identity != up->src[2].identity)
    return "gate and up read different activations or experts";
  lg_op op = fused_op_of(gate, up, swiglu);
  return cause_of(lg_supports(context, &op));
}

static bool overlap(const lg_graph_operand *a, const lg_graph_operand *b) {
  return a->identity && b->identity && a->tensor.buffer.handle == b->tensor.buffer.handle &&
         a->tensor.offset < b->tensor.offset + b->bytes && b->tensor.offset < a->tensor.offset + a->bytes;
}

// Makes one op of two products, in either order, and the SwiGLU that follows them.
static bool fuse(lg_context *context, const lg_graph_node nodes[FUSED_NODES], lg_op *op) {
  const lg_graph_node *swiglu = &nodes[2];
  if (swiglu->kind != LG_OP_MUL_MAT_SWIGLU)
    return false;
  bool gate_first = swiglu->src[0].identity == nodes[0].dst.identity;
  const lg_graph_node *gate = &nodes[!gate_first], *up = &nodes[gate_first];
  if (!gate->read_once || !up->read_once)
    return false;
  // An allocator may give the result memory that the products were the last to read.
  for (size_t i = 0; i < sizeof gate->src / sizeof *gate->src; i++)
    if (overlap(&swiglu->dst, &gate->src[i]) || overlap(&swiglu->dst, &up->src[i]))
      return false;
  if (lg_graph_decline_swiglu(context, gate, up, swiglu))
    return false;
  *op = fused_op_of(gate, up, swiglu);
  return true;
}

static const char *launch(lg_graph_runner *runner, const lg_op *op) {
  uint64_t bytes = 0;
  lg_status status = lg_workspace_size(runner->context, op, &bytes);
  if (status == LG_OK && bytes > runner->workspace.size) {
    lg_graph_runner_release(runner);
    lg_buffer grown;
    if ((status = lg_buffer_allocate(runner->device, bytes, &grown)) == LG_OK)
      runner->workspace = grown;
  }
  return cause_of(status == LG_OK ? lg_launch(runner->context, op, runner->workspace, 0) : status);
}

// A SwiGLU is accepted before the graph is split, so its products may yet be kept from it: by another reader, another
// backend, or a callback that stops at each node. Results of products and of SwiGLU are always contiguous.
static const char *swiglu_on_host(lg_device *device, const lg_graph_node *node) {
  const lg_tensor *gate = &node->src[0].tensor, *up = &node->src[1].tensor, *dst = &node->dst.tensor;
  size_t bytes = node->dst.bytes, count = bytes / sizeof(float);
  if (count == 0)
    return NULL;
  float *values = calloc(2, bytes);
  if (!values)
    return "out of host memory";
  lg_status status = lg_buffer_read(device, gate->buffer, gate->offset, values, bytes);
  if (status == LG_OK)
    status = lg_buffer_read(device, up->buffer, up->offset, values + count, bytes);
  if (status == LG_OK) {
    for (size_t i = 0; i < count; i++)
      values[i] = values[i] / (1 + expf(-values[i])) * values[count + i];
    status = lg_buffer_write(device, dst->buffer, dst->offset, values, bytes);
  }
  free(values);
  return cause_of(status);
}

const char *lg_graph_run_nodes(lg_graph_runner *runner, const lg_graph_node *nodes, size_t count, size_t *failed) {
  for (size_t i = 0; i < count;) {
    lg_op op = op_of(&nodes[i]);
    bool fused = count - i >= FUSED_NODES && fuse(runner->context, &nodes[i], &op);
    const char *cause =
        nodes[i].kind == LG_OP_MUL_MAT_SWIGLU ? swiglu_on_host(runner->device, &nodes[i]) : launch(runner, &op);
    if (cause) {
      *failed = i;
      return cause;
    }
    i += fused ? FUSED_NODES : 1;
  }
  *failed = count;
  return cause_of(lg_device_synchronize(runner->device));
}

void lg_graph_runner_release(lg_graph_runner *runner) {
  lg_buffer_free(runner->device, runner->workspace);
  runner->workspace = (lg_buffer){0};
}
