#include "restate.h"

#include "buffer.h"
#include "ggml/host.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

_Static_assert((int)GG_MAX_SRC <= (int)LG_MAX_SOURCES, "each of ggml's sources has a place in an op");

static __attribute__((format(printf, 1, 2))) const char *because(const char *format, ...) {
  static _Thread_local char reason[256];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(reason, sizeof reason, format, arguments);
  va_end(arguments);
  return reason;
}

bool lg_ggml_is_empty(const gg_tensor *tensor) {
  return !tensor->ne[0] || !tensor->ne[1] || !tensor->ne[2] || !tensor->ne[3];
}

bool lg_ggml_does_work(const gg_tensor *node) {
  return node->flags & GG_FLAG_COMPUTE && !lg_ggml_only_names_memory(node) && !lg_ggml_is_empty(node);
}

static const char *restate_tensor(lg_gpu *gpu, const gg_tensor *tensor, lg_placement placement, lg_restated *restated,
                                  lg_tensor *result) {
  *result = (lg_tensor){.type = lg_vocabulary_type(&gpu->vocabulary, tensor->type), .offset = tensor->view_offs};
  if (result->type == LG_TYPE_UNKNOWN) {
    restated->lacking = tensor;
    return because("no kernels were built for %s", ggml.type_name(tensor->type));
  }
  if (result->type == LG_TYPE_OTHER_BLOCKS)
    return because(
        "this ggml's %s has blocks of %lld weights in %zu bytes, unlike the format of that name in the kernels",
        ggml.type_name(tensor->type), (long long)ggml.blck_size(tensor->type), ggml.type_size(tensor->type));
  for (int i = 0; i < GG_MAX_DIMS; i++) {
    result->ne[i] = tensor->ne[i];
    // ggml_permute passes strides through an int, so one of 2 GiB turns negative. Along a size of 1 that does no harm.
    result->nb[i] = tensor->ne[i] == 1 && tensor->nb[i] > INT64_MAX ? 0 : tensor->nb[i];
  }
  if (placement == LG_PLACED && !lg_ggml_locate(gpu, tensor, &result->buffer, &result->offset) &&
      !lg_ggml_is_empty(tensor))
    return "it works in place on memory of another backend's";
  return NULL;
}

const char *lg_ggml_restate(lg_gpu *gpu, const gg_tensor *node, lg_placement placement, lg_restated *restated) {
  const lg_signature *signature = restated->signature = lg_vocabulary_op(&gpu->vocabulary, node);
  restated->lacking = NULL;
  if (!signature)
    return gpu->vocabulary.signatures->count < LG_OP_NAMED
               ? "the kernels are of an earlier lanegen, which had no such op: build them again"
               : "lanegen has no such op";
  lg_op *op = &restated->op;
  *op = (lg_op){.kind = signature->kind, .dst = &restated->result};

  // Later versions of ggml give ops more parameters and sources, without notice.
  for (int word = signature->ggml_variant ? 1 : 0; word < GG_MAX_PARAMS; word++)
    if (node->op_params[word] && !(signature->ggml_words >> word & 1))
      return because("it has a parameter that lanegen does not know, op_params[%d]", word);
  lg_op_set_params(op, signature, node->op_params);

  for (int i = 0; i < GG_MAX_SRC; i++) {
    const gg_tensor *source = node->src[i];
    bool declared = signature->operands[i].name && !(signature->operands[i].traits & LG_FUSED);
    // A source may only say where the result goes, as CPY's second does. That of a cast is the node itself.
    if (!source || (!declared && lg_ggml_owner(source) == lg_ggml_owner(node)))
      continue;
    if (!declared)
      return because("it has a source that lanegen does not know, src[%d]", i);
    const char *reason = restate_tensor(gpu, source, placement, restated, &restated->sources[i]);
    if (reason)
      return reason;
    op->src[i] = &restated->sources[i];
  }

  // Weights that ggml brings from the host for one run lie in a buffer of another kind.
  const gg_buffer *weights = node->src[0] ? lg_ggml_owner(node->src[0])->buffer : NULL;
  if (weights && lg_ggml_body(weights)->usage == GG_USAGE_WEIGHTS && lg_ggml_body(weights)->buft == &gpu->memory)
    op->flags |= LG_CONSTANT_WEIGHTS;
  return restate_tensor(gpu, node, placement, restated, &restated->result);
}
