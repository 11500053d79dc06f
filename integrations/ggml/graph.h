// Runs a ggml graph on the runtime, fusing each SwiGLU with its two products. It does not include ggml: backend.c
// restates ggml's nodes in these terms.
#ifndef LG_GGML_GRAPH_H
#define LG_GGML_GRAPH_H

#include "lanegen.h"

#include <stdbool.h>

typedef struct {
  const void *identity; // equal for two operands that are the same tensor; NULL if the operand is absent
  lg_tensor tensor;
  uint64_t bytes; // from its first byte to its last
} lg_graph_operand;

// LG_OP_MUL_MAT_SWIGLU stands for ggml's own node here: silu(src[0]) * src[1], of two products that are nodes too.
typedef struct {
  lg_op_kind kind;
  uint32_t flags;
  lg_graph_operand src[LG_MAX_SOURCES], dst;
  float scale, max_bias, softcap;
  bool read_once; // one node reads the result, and the graph's owner does not
} lg_graph_node;

// Start with a device, a context and zeros. One thread uses it at a time.
typedef struct {
  lg_device *device;
  lg_context *context;
  lg_buffer workspace; // grows to what the largest op so far needed
} lg_graph_runner;

// NULL if the context has kernels for the node, else the reason, which lasts until this thread's next runtime call.
const char *lg_graph_decline(lg_context *context, const lg_graph_node *node);

// The same for a SwiGLU, which is taken only together with the products that it reads.
const char *lg_graph_decline_swiglu(lg_context *context, const lg_graph_node *gate, const lg_graph_node *up,
                                    const lg_graph_node *swiglu);

// Runs the nodes in order, and waits for them. Returns NULL or the cause of the failure, with `failed` set to the
// node's index, or to `count` for a kernel's fault, which shows only at the end.
const char *lg_graph_run_nodes(lg_graph_runner *runner, const lg_graph_node *nodes, size_t count, size_t *failed);

void lg_graph_runner_release(lg_graph_runner *runner);

#endif
