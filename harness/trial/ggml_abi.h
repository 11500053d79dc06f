// The structures of ggml's interface that the harness passes or fills in. All else is opaque pointers and integers.
#ifndef LG_GGML_ABI_H
#define LG_GGML_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  size_t bytes;
  void *memory;
  bool no_tensor_data;
} lg_ggml_arena;

// The start of struct ggml_tensor.
typedef struct lg_ggml_tensor {
  int32_t type;
  void *buffer;
  int64_t ne[4];
  size_t nb[4];
  int32_t op, op_params[16], flags;
  struct lg_ggml_tensor *src[10], *view_src;
  size_t view_offset;
  void *data;
  char name[1];
} lg_ggml_tensor;

#endif
