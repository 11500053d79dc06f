// Graphs of dispatches. The simulator takes only chains, in which each node depends on the one added before it.
#include "hrx/handles.h"

#include <stdlib.h>

struct hrx_graph {
  atomic_int references;
  bool instantiated;
  hrx_stream_t commands; // never flushed
  size_t count;
};

hrx_status_t hrx_graph_create(hrx_device_t device, uint32_t flags, hrx_graph_t *graph) {
  LG_REQUIRE(graph);
  if (!(*graph = calloc(1, sizeof **graph)))
    return lg_hrx_out_of_memory();
  (*graph)->references = 1;
  hrx_status_t status = lg_hrx_create_stream(device, flags, &(*graph)->commands);
  if (status) {
    free(*graph);
    *graph = NULL;
  }
  return status;
}

void hrx_graph_release(hrx_graph_t graph) {
  if (graph && --graph->references == 0) {
    lg_hrx_discard_commands(graph->commands);
    hrx_stream_release(graph->commands);
    free(graph);
  }
}

// A node's handle is its number, from 1.
hrx_status_t hrx_graph_add_kernel_node(hrx_graph_t graph, const hrx_graph_node_t *after, size_t after_count,
                                       const hrx_graph_kernel_node_attrs_t *kernel, hrx_graph_node_t *node) {
  LG_REQUIRE(graph && kernel && !graph->instantiated);
  if (after_count != (graph->count > 0) || (after_count && (uintptr_t)after[0] != graph->count))
    return lg_hrx_error(HRX_STATUS_UNIMPLEMENTED, "the simulator's graphs are chains: a node follows the last one");
  hrx_status_t status = hrx_stream_dispatch(graph->commands, kernel->executable, kernel->export_ordinal,
                                            &kernel->config, kernel->constants, kernel->constants_size,
                                            kernel->bindings, kernel->binding_count, kernel->flags);
  graph->count += !status;
  if (!status && node)
    *node = (hrx_graph_node_t)(uintptr_t)graph->count;
  return status;
}

// An executable graph is the graph itself, which then takes no more nodes.
hrx_status_t lg_hrx_instantiate(hrx_graph_t graph, uint32_t flags, hrx_graph_exec_t *executable) {
  LG_REQUIRE(graph && flags == 0 && executable);
  graph->instantiated = true;
  graph->references++;
  *executable = (hrx_graph_exec_t)graph;
  return NULL;
}

void hrx_graph_exec_release(hrx_graph_exec_t executable) {
  hrx_graph_release((hrx_graph_t)executable);
}

hrx_status_t hrx_graph_exec_launch(hrx_graph_exec_t executable, hrx_stream_t stream) {
  hrx_graph_t graph = (hrx_graph_t)executable;
  LG_REQUIRE(graph && stream && stream->device == graph->commands->device);
  return lg_hrx_repeat_commands(stream, graph->commands);
}
