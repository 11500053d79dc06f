// The header of one GGUF file, which may be one part of a split model.
#ifndef LG_GGUF_PART_H
#define LG_GGUF_PART_H

#include "gguf/gguf.h"

enum { LG_GGUF_DEFAULT_ALIGNMENT = 32 };

typedef struct {
  char *key;
  char *text; // NULL for a number
  double number;
} lg_gguf_entry;

typedef struct {
  char *path;
  lg_gguf_entry *entries;
  size_t entry_count;
  lg_gguf_tensor *tensors; // in the order of their data
  size_t tensor_count;
} lg_gguf_part;

// Reads the header of a file of `size` bytes. The part must be freed whatever the result.
bool lg_gguf_part_parse(lg_gguf_part *part, FILE *file, uint64_t size, lg_format_list formats, lg_problem *problem);
void lg_gguf_part_free(lg_gguf_part *part);

const lg_gguf_entry *lg_gguf_part_entry(const lg_gguf_part *part, const char *key);

#endif
