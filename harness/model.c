#include "harness/model.h"

#include <inttypes.h>
#include <string.h>

static bool starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

static bool is_table(const char *name) {
  return strstr(name, "_embd.") || strstr(name, "embed_tokens") || starts_with(name, "token_types.");
}

// Such tensors are added or multiplied element by element, whatever their shape.
static bool is_elementwise(const char *name) {
  return strstr(name, ".bias") || strstr(name, "norm.") || strstr(name, "conv1d.");
}

static const lg_gguf_tensor *find_up(const lg_gguf *model, const lg_gguf_tensor *gate) {
  const char *word = strstr(gate->name, "ffn_gate");
  if (!word)
    return NULL;
  char name[1100];
  snprintf(name, sizeof name, "%.*sffn_up%s", (int)(word - gate->name), gate->name, word + strlen("ffn_gate"));
  const lg_gguf_tensor *up = lg_gguf_find(model, name);
  return up && up->format && memcmp(up->ne, gate->ne, sizeof up->ne) == 0 ? up : NULL;
}

static lg_op_set ops_alone(const lg_gguf *model, const lg_gguf_tensor *tensor) {
  bool is_quantized = tensor->format && tensor->format->block_weights > 1;
  bool is_vector = tensor->ne[1] * tensor->ne[2] * tensor->ne[3] <= 1;
  if (!is_quantized && (is_vector || is_elementwise(tensor->name) || lg_gguf_is_integer_type(tensor->type)))
    return 0;
  if (!is_table(tensor->name))
    return LG_OP_BIT(tensor->ne[2] > 1 && strstr(tensor->name, "exps") ? LG_OP_MUL_MAT_ID : LG_OP_MUL_MAT);
  bool is_output_too = starts_with(tensor->name, "token_embd.") && !lg_gguf_find(model, "output.weight");
  return LG_OP_BIT(LG_OP_GET_ROWS) | (is_output_too ? LG_OP_BIT(LG_OP_MUL_MAT) : 0);
}

lg_tensor_uses lg_model_tensor_uses(const lg_gguf *model, const lg_gguf_tensor *tensor) {
  lg_tensor_uses uses = {.ops = ops_alone(model, tensor)};
  if (uses.ops && (uses.up = find_up(model, tensor)))
    uses.ops |= LG_OP_BIT(LG_OP_MUL_MAT_SWIGLU);
  uses.lacks_format = !tensor->format && (uses.ops || !tensor->sized);
  return uses;
}

const lg_format_facts *lg_tensor_second(lg_tensor_uses uses, lg_op_kind op) {
  return op == LG_OP_MUL_MAT_SWIGLU ? uses.up->format : NULL;
}

static bool has_attention(const lg_gguf_tensor *tensors, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (strstr(tensors[i].name, ".attn_") && !is_elementwise(tensors[i].name))
      return true;
  return false;
}

size_t lg_model_needs(const lg_gguf *model, lg_format_list formats, lg_need_list *needs, FILE *notices) {
  size_t count, unknown = 0;
  const lg_gguf_tensor *tensors = lg_gguf_tensors(model, &count);
  for (const lg_gguf_tensor *tensor = tensors; tensor < tensors + count; tensor++) {
    lg_tensor_uses uses = lg_model_tensor_uses(model, tensor);
    if (uses.lacks_format) {
      fprintf(notices, "no kernel for the tensor '%s': no format has its type, %" PRId32 "\n", tensor->name,
              tensor->type);
      unknown++;
    }
    for (lg_op_kind op = 0; tensor->format && (int)op < LG_OP_COUNT; op++)
      if (uses.ops & LG_OP_BIT(op))
        lg_need_add(needs, lg_op_name(op), tensor->format, lg_tensor_second(uses, op));
  }
  // A model does not say what its cache will hold; llama.cpp's default is the type of a mask.
  const lg_format_facts *cache = lg_format_by_type(formats, LG_TYPE_F16);
  if (cache && cache->kv_cache && has_attention(tensors, count))
    lg_need_add(needs, "flash_attn_ext", cache, cache);
  return unknown;
}
