// Little-endian GGUF files of versions 2 and 3. Opening one reads its header alone.
#ifndef LG_GGUF_H
#define LG_GGUF_H

#include "base/error.h"
#include "gguf/format.h"

#include <stdio.h>

typedef struct {
  char *name;
  int32_t type;
  const lg_format_facts *format; // NULL for plain integers and for a type that no format claims
  int64_t ne[4];
  bool sized;             // false if the type is unknown; then `bytes` is 0
  uint64_t offset, bytes; // the offset is from the start of its file
  size_t part;            // which file of a split model holds it
} lg_gguf_tensor;

enum { LG_GGUF_I8 = 24 };

// The sizes of a type that needs no template: that of an operand other than weights, or of integers. Else NULL.
const lg_format_facts *lg_gguf_plain_type(int32_t type);
bool lg_gguf_is_integer_type(int32_t type);

typedef struct lg_gguf lg_gguf;

// Opens a file, or all parts of a split model given any of them, and checks that each tensor lies whole inside its
// file and apart from the others. `formats` gives the tensors' sizes, and must outlive the result.
lg_gguf *lg_gguf_open(const char *path, lg_format_list formats, lg_problem *problem);
void lg_gguf_close(lg_gguf *gguf);

const lg_gguf_tensor *lg_gguf_tensors(const lg_gguf *gguf, size_t *count);
const lg_gguf_tensor *lg_gguf_find(const lg_gguf *gguf, const char *name);
const char *lg_gguf_part_path(const lg_gguf *gguf, size_t part); // NULL past the last

// Metadata of the first part. NULL or false if the key is absent or of another kind; arrays are not kept.
const char *lg_gguf_string(const lg_gguf *gguf, const char *key);
bool lg_gguf_number(const lg_gguf *gguf, const char *key, double *value);

// Reads `size` bytes of a tensor, from its byte `start` on.
bool lg_gguf_read(const lg_gguf *gguf, const lg_gguf_tensor *tensor, uint64_t start, uint64_t size, void *into,
                  lg_problem *problem);

typedef struct {
  const char *name;
  const lg_format_facts *layout;
  int64_t ne[4];
  const void *bytes;
} lg_gguf_item;

// Writes a file of these tensors, with no keys. It appears whole or not at all.
bool lg_gguf_write(const char *path, const lg_gguf_item *items, size_t count, lg_problem *problem);

#endif
