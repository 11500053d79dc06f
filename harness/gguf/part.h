// The header of one GGUF file, which may be one part of a split model.
#ifndef LG_GGUF_PART_H
#define LG_GGUF_PART_H

#include "harness/gguf.h"

enum { LG_GGUF_DEFAULT_ALIGNMENT = 32 };

// The ids of the tensor types that are not weight formats, and of the two that operands other than weights use.
enum {
  LG_GGUF_F32 = 0,
  LG_GGUF_F16 = 1,
  LG_GGUF_Q8_1 = 9,
  LG_GGUF_I8 = 24,
  LG_GGUF_I16 = 25,
  LG_GGUF_I32 = 26,
  LG_GGUF_I64 = 27,
  LG_GGUF_F64 = 28,
};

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

// Element and block sizes of a type that is no weight format, or NULL.
const lg_format_facts *lg_gguf_plain_type(int32_t type);

#endif
