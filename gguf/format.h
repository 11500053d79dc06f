// Lists of weight formats. What is known of one comes from a template or a plan, never from a table in C.
#ifndef LG_GGUF_FORMAT_H
#define LG_GGUF_FORMAT_H

#include "lanegen_internal.h"

typedef struct {
  const lg_format_facts *items;
  size_t count;
} lg_format_list;

// One plan that is wanted. The strings are static, and the formats point into an lg_format_list.
typedef struct {
  const char *op;
  const lg_format_facts *format; // NULL for the op's plain types
  const lg_format_facts *second; // of an op that takes two; else NULL
} lg_need;

typedef struct {
  lg_need *items; // the holder frees it
  size_t count;
} lg_need_list;

// NULL if there is none. Names ignore case.
const lg_format_facts *lg_format_by_type(lg_format_list formats, int32_t type);
const lg_format_facts *lg_format_by_name(lg_format_list formats, const char *name);

// The rows that share each block, and so cannot be parted.
static inline uint32_t lg_format_rows(const lg_format_facts *format) {
  return format->interleaved_rows ? format->interleaved_rows : 1;
}

// `weights` is a whole number of blocks.
uint64_t lg_format_row_bytes(const lg_format_facts *format, uint64_t weights);

// Adds a need unless the list has it.
void lg_need_add(lg_need_list *needs, const char *op, const lg_format_facts *format, const lg_format_facts *second);

#endif
