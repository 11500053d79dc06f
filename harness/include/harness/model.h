// Which kernels a model needs, from its tensors' names and shapes as llama.cpp gives them.
#ifndef LG_HARNESS_MODEL_H
#define LG_HARNESS_MODEL_H

#include "gguf/gguf.h"
#include "harness/ops.h"

// Adds the plans that the model's weights need: mul_mat for matrices, get_rows for embeddings, mul_mat_id for experts,
// mul_mat_swiglu for each pair of gate and up, mul_mat_qkv for Q, K and V of two formats, and flash_attn_ext on an f16
// cache if the model has attention. Each tensor that lacks a format gets a line on `notices`; the result is how many
// did.
size_t lg_model_needs(const lg_gguf *model, const lg_signatures *ops, lg_format_list formats, lg_need_list *needs,
                      FILE *notices);

typedef struct {
  const lg_signature *ops[3]; // none for a vector, such as a norm or a bias, or for integers
  size_t op_count;
  bool has_experts;
  const lg_gguf_tensor *up; // for a gate, its partner
  bool lacks_format;        // no format claims its type, and it has ops or an unknown size
} lg_tensor_uses;

lg_tensor_uses lg_model_tensor_uses(const lg_gguf *model, const lg_signatures *ops, const lg_gguf_tensor *tensor);

// The second format of the plan that an op of the tensor needs, or NULL.
const lg_format_facts *lg_tensor_second(lg_tensor_uses uses, const lg_signature *op);

#endif
