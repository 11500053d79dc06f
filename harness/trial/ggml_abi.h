// The one structure of ggml's interface that the harness passes. All else is opaque pointers and integers.
#ifndef LG_GGML_ABI_H
#define LG_GGML_ABI_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
  size_t bytes;
  void *memory;
  bool no_tensor_data;
} lg_ggml_arena;

#endif
