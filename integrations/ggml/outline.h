// All that decides what a graph does, but for the contents of its tensors: its ops, parameters, shapes and addresses.
// llama.cpp builds the same graph again and again, under a new uid each time, and its outline tells it for the same.
#ifndef LG_GGML_OUTLINE_H
#define LG_GGML_OUTLINE_H

#include "ggml/abi.h"

typedef struct {
  uint64_t *words;
  size_t count;
} lg_outline;

// `temporary` has an element for each node. False if there is no memory; otherwise the caller frees `words`.
bool lg_outline_trace(const gg_cgraph *graph, const bool *temporary, lg_outline *outline);

bool lg_outline_equal(lg_outline a, lg_outline b);

#endif
