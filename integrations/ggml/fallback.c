#include "fallback.h"

#include "buffer.h"
#include "ggml/host.h"

#include <stdlib.h>

enum { RESULT = GG_MAX_SRC, OPERAND_COUNT };

static bool is_on_device(const gg_tensor *tensor) {
  return tensor && ggml.nbytes(tensor) && !ggml.backend_buffer_is_host(lg_ggml_owner(tensor)->buffer);
}

static int compute(gg_backend *cpu, gg_tensor *node) {
  gg_context *context = ggml.init((gg_init_params){.mem_size = ggml.graph_overhead_custom(1, false), .no_alloc = true});
  if (!context)
    return GG_STATUS_ALLOC_FAILED;
  gg_cgraph *graph = ggml.new_graph_custom(context, 1, false);
  graph->nodes[graph->n_nodes++] = node;
  int status = ggml.backend_graph_compute(cpu, graph);
  ggml.free(context);
  return status;
}

int lg_ggml_run_on_cpu(gg_backend **cpu, gg_tensor *node) {
  gg_device *device = ggml.backend_dev_by_type(GG_DEVICE_CPU);
  if (!*cpu && (!device || !(*cpu = ggml.backend_dev_init(device, NULL))))
    return GG_STATUS_FAILED;

  // The result is fetched too, since an op may write only a part of it.
  gg_tensor *operands[OPERAND_COUNT], twins[OPERAND_COUNT];
  void *copies[OPERAND_COUNT] = {0};
  int status = GG_STATUS_SUCCESS;
  for (int i = 0; i < OPERAND_COUNT; i++) {
    operands[i] = i == RESULT ? node : node->src[i];
    if (!operands[i])
      continue;
    twins[i] = *operands[i];
    if (!is_on_device(operands[i]))
      continue;
    twins[i].buffer = NULL;
    twins[i].view_src = NULL;
    twins[i].extra = NULL;
    if ((twins[i].data = copies[i] = malloc(ggml.nbytes(operands[i]))))
      ggml.backend_tensor_get(operands[i], copies[i], 0, ggml.nbytes(operands[i]));
    else
      status = GG_STATUS_ALLOC_FAILED;
  }
  for (int i = 0; i < GG_MAX_SRC; i++)
    twins[RESULT].src[i] = operands[i] ? &twins[i] : NULL;
  if (status == GG_STATUS_SUCCESS)
    status = compute(*cpu, &twins[RESULT]);

  // An optimizer's step changes its sources as well. The result goes last, over any that it shares memory with.
  for (int i = 0; i < OPERAND_COUNT; i++) {
    if (copies[i] && status == GG_STATUS_SUCCESS)
      ggml.backend_tensor_set(operands[i], copies[i], 0, ggml.nbytes(operands[i]));
    free(copies[i]);
  }
  return status;
}
