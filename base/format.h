// What the harness knows of a weight format. It comes from a template or a plan, never from a table in C.
#ifndef LG_BASE_FORMAT_H
#define LG_BASE_FORMAT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  char name[64];
  int32_t type; // ggml's id
  uint32_t block_weights, block_bytes, header_bytes;
  bool kv_cache; // attention is built for it by default
} lg_format_facts;

typedef struct {
  const lg_format_facts *items;
  size_t count;
} lg_format_list;

// One plan that is wanted. The strings are static, and the formats point into an lg_format_list.
typedef struct {
  const char *op;
  const lg_format_facts *format;
  const lg_format_facts *second; // up for mul_mat_swiglu, V for flash_attn_ext; else NULL
} lg_need;

typedef struct {
  lg_need *items; // the holder frees it
  size_t count;
} lg_need_list;

// NULL if there is none. Names ignore case.
const lg_format_facts *lg_format_by_type(lg_format_list formats, int32_t type);
const lg_format_facts *lg_format_by_name(lg_format_list formats, const char *name);

// `weights` is a whole number of blocks.
uint64_t lg_format_row_bytes(const lg_format_facts *format, uint64_t weights);

// Adds a need unless the list has it.
void lg_need_add(lg_need_list *needs, const char *op, const lg_format_facts *format, const lg_format_facts *second);

#endif
