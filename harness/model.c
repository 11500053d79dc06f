#include "harness/model.h"

#include "base/keep.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

static bool starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

// Whether one of the dotted words of the name matches one of the patterns.
static bool has_word(const char *name, const char *const *patterns) {
  const char *dotted = lg_string(".%s.", name);
  while (*patterns && fnmatch(lg_string("*.%s.*", *patterns), dotted, 0) != 0)
    patterns++;
  return *patterns != NULL;
}

// These lists follow llama.cpp's table of which op reads each tensor (LLM_TENSOR_INFOS, in llama-arch.cpp).
static bool is_table(const char *name) {
  static const char *const tables[] = {"*_embd",     "embed_tokens",     "token_types",
                                       "attn_rel_b", "*_compressor_ape", "ffn_gate_tid2eid",
                                       "d2t",        "markov_w1",        NULL};
  return has_word(name, tables);
}

// Whatever their shape, these are read element by element, by a convolution or a scan, or not at all.
static bool is_elementwise(const char *name) {
  static const char *const others[] = {"bias",
                                       "*norm",
                                       "*_norm_*",
                                       "*conv1d",
                                       "ssm_conv1d_?",
                                       "conv",
                                       "conv[12]",
                                       "dw",
                                       "ssm_[ad]",
                                       "time_mix_lerp_*",
                                       "time_mix_first",
                                       "time_mix_decay",
                                       "time_mix_?_[ak]",
                                       "cross_attn_rel_b",
                                       "masked_embd_*",
                                       NULL};
  return has_word(name, others);
}

// The tensor whose name has `other` in the place of `word`, or NULL.
static const lg_gguf_tensor *find_sibling(const lg_gguf *model, const lg_gguf_tensor *tensor, const char *word,
                                          const char *other) {
  const char *at = strstr(tensor->name, word);
  if (!at)
    return NULL;
  char name[1100];
  snprintf(name, sizeof name, "%.*s%s%s", (int)(at - tensor->name), tensor->name, other, at + strlen(word));
  const lg_gguf_tensor *sibling = lg_gguf_find(model, name);
  return sibling && sibling->format ? sibling : NULL;
}

static const lg_gguf_tensor *find_up(const lg_gguf *model, const lg_gguf_tensor *gate) {
  const lg_gguf_tensor *up = find_sibling(model, gate, "ffn_gate", "ffn_up");
  return up && memcmp(up->ne, gate->ne, sizeof up->ne) == 0 ? up : NULL;
}

// If one of Q, K and V has a format of its own, the op that goes by formats' partners takes all three.
static void add_partner_needs(const lg_gguf *model, const lg_signatures *ops, const lg_gguf_tensor *q,
                              lg_need_list *needs) {
  const lg_gguf_tensor *k = find_sibling(model, q, "attn_q.weight", "attn_k.weight");
  const lg_gguf_tensor *three[] = {q, k, find_sibling(model, q, "attn_q.weight", "attn_v.weight")};
  for (int i = 0; q->format && k && three[2] && i < 3; i++) {
    const lg_gguf_tensor *odd = three[i], *usual = three[(i + 1) % 3];
    if (odd->type == usual->type || usual->type != three[(i + 2) % 3]->type)
      continue;
    for (const lg_signature *op = ops->items; op < ops->items + ops->count; op++)
      if (op->format_trait && strcmp(op->format_trait, "partner") == 0)
        lg_need_add(needs, op->name, usual->format, odd->format);
  }
}

static void add_use(lg_tensor_uses *uses, const lg_signature *op) {
  if (op)
    uses->ops[uses->op_count++] = op;
}

static bool is_weights(const lg_gguf_tensor *tensor) {
  bool is_quantized = tensor->format && tensor->format->block_weights > 1;
  bool is_vector = tensor->ne[1] * tensor->ne[2] * tensor->ne[3] <= 1;
  return is_quantized || !(is_vector || is_elementwise(tensor->name) || lg_gguf_is_integer_type(tensor->type));
}

lg_tensor_uses lg_model_tensor_uses(const lg_gguf *model, const lg_signatures *ops, const lg_gguf_tensor *tensor) {
  lg_tensor_uses uses = {.lacks_format = !tensor->format && (is_weights(tensor) || !tensor->sized)};
  if (!is_weights(tensor))
    return uses;
  bool is_output_too = starts_with(tensor->name, "token_embd.") && !lg_gguf_find(model, "output.weight");
  uses.has_experts = !is_table(tensor->name) && tensor->ne[2] > 1 && strstr(tensor->name, "exps");
  if (is_table(tensor->name))
    add_use(&uses, lg_family_op(ops, LG_FAMILY_ROWS, true, false));
  if (!is_table(tensor->name) || is_output_too)
    add_use(&uses, lg_family_op(ops, LG_FAMILY_PRODUCT, uses.has_experts, false));
  uses.up = find_up(model, tensor);
  if (uses.up)
    add_use(&uses, lg_family_op(ops, LG_FAMILY_PRODUCT, false, true));
  return uses;
}

const lg_format_facts *lg_tensor_second(lg_tensor_uses uses, const lg_signature *op) {
  return lg_op_has_format(op, LG_SECOND_FORMAT) ? uses.up->format : NULL;
}

static bool has_attention(const lg_gguf_tensor *tensors, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (strstr(tensors[i].name, ".attn_") && !is_elementwise(tensors[i].name))
      return true;
  return false;
}

size_t lg_model_needs(const lg_gguf *model, const lg_signatures *ops, lg_format_list formats, lg_need_list *needs,
                      FILE *notices) {
  size_t count, unknown = 0;
  const lg_gguf_tensor *tensors = lg_gguf_tensors(model, &count);
  for (const lg_gguf_tensor *tensor = tensors; tensor < tensors + count; tensor++) {
    lg_tensor_uses uses = lg_model_tensor_uses(model, ops, tensor);
    if (uses.lacks_format) {
      fprintf(notices, "no kernel for the tensor '%s': no format has its type, %" PRId32 "\n", tensor->name,
              tensor->type);
      unknown++;
    }
    for (size_t i = 0; tensor->format && i < uses.op_count; i++)
      lg_need_add(needs, uses.ops[i]->name, tensor->format, lg_tensor_second(uses, uses.ops[i]));
    add_partner_needs(model, ops, tensor, needs);
  }
  // A model does not say what its cache will hold; llama.cpp's default is the type of a mask.
  const lg_format_facts *cache = lg_format_by_type(formats, LG_TYPE_F16);
  const lg_signature *attention = lg_family_op(ops, LG_FAMILY_ATTENTION, false, true);
  if (attention && cache && cache->kv_cache && has_attention(tensors, count))
    lg_need_add(needs, attention->name, cache, cache);
  return unknown;
}
