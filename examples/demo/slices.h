// Just enough of GGUF to read gpt2-slices.gguf. An engine would use its own loader, or ggml's.
#ifndef SLICES_H
#define SLICES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  char name[64];
  int32_t type;
  int64_t ne[4];
  const uint8_t *data;
  size_t size; // up to the next tensor
} slice;

typedef struct {
  size_t count;
  slice tensors[32];
  _Alignas(float) uint8_t bytes[1 << 20];
} slices;

// False if the file cannot be read, is larger than `slices`, or has metadata other than strings.
bool slices_read(slices *file, const char *path);

const slice *slices_find(const slices *file, const char *name); // or NULL

#endif
