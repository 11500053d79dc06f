// The little of ggml that the add-on uses. Names and type ids are ggml's.
#ifndef STAND_IN_GGML_H
#define STAND_IN_GGML_H

#include <cstddef>
#include <cstdint>

enum ggml_type {
  GGML_TYPE_F32 = 0,
  GGML_TYPE_F16 = 1,
  GGML_TYPE_Q4_0 = 2,
  GGML_TYPE_Q8_0 = 8,
  GGML_TYPE_Q8_1 = 9,
  GGML_TYPE_IQ4_NL = 20,
  GGML_TYPE_I32 = 26,
  GGML_TYPE_COUNT = 43,
};

enum ggml_op {
  GGML_OP_NONE,
  GGML_OP_ADD,
  GGML_OP_SQR,
  GGML_OP_MUL_MAT,
  GGML_OP_MUL_MAT_ID,
  GGML_OP_VIEW,
  GGML_OP_GET_ROWS,
  GGML_OP_FLASH_ATTN_EXT,
  GGML_OP_GLU,
  GGML_OP_COUNT,
};

enum ggml_glu_op { GGML_GLU_OP_GEGLU = 1, GGML_GLU_OP_SWIGLU = 2 };

enum { GGML_MAX_SRC = 10 };

struct ggml_tensor {
  ggml_op op;
  int32_t op_params[16];
  const ggml_tensor *src[GGML_MAX_SRC];
};

const char *ggml_op_name(ggml_op op);
const char *ggml_op_desc(const ggml_tensor *tensor);

// 0 for a type that it lacks.
int64_t ggml_blck_size(ggml_type type);
size_t ggml_type_size(ggml_type type);
size_t ggml_row_size(ggml_type type, int64_t elements);

#endif
