// Which kernels a model needs, from its tensors' names and shapes as llama.cpp gives them.
#ifndef LG_HARNESS_MODEL_H
#define LG_HARNESS_MODEL_H

#include "harness/gguf.h"

// Adds the plans that the model's weights need: mul_mat for matrices, get_rows for embeddings, mul_mat_id for experts,
// mul_mat_swiglu for each pair of gate and up, and flash_attn_ext on an f16 cache if the model has attention.
// Each tensor whose type no format claims gets a line on `notices`; the result is how many did.
size_t lg_model_needs(const lg_gguf *model, lg_format_list formats, lg_need_list *needs, FILE *notices);

typedef struct {
  bool get_rows, mul_mat, mul_mat_id;
  const lg_gguf_tensor *up; // for a gate, its partner
} lg_tensor_uses;

// All false for a vector, such as a norm or a bias.
lg_tensor_uses lg_model_tensor_uses(const lg_gguf *model, const lg_gguf_tensor *tensor);

#endif
