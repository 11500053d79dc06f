#include "image.h"

#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void image_add(image *file, const void *bytes, size_t size) {
  if (file->size + size > file->capacity) {
    file->capacity = 2 * (file->size + size);
    file->bytes = lg_must_grow(file->bytes, file->capacity, 1);
  }
  if (bytes)
    memcpy(file->bytes + file->size, bytes, size);
  else
    memset(file->bytes + file->size, 0, size);
  file->size += size;
}

void image_number(image *file, uint64_t value, size_t size) {
  image_add(file, &value, size);
}

image image_start(uint32_t version, uint64_t tensors, uint64_t keys) {
  image file = {0};
  image_add(&file, "GGUF", 4);
  image_number(&file, version, 4);
  image_number(&file, tensors, 8);
  image_number(&file, keys, 8);
  return file;
}

void image_text(image *file, const char *text) {
  image_number(file, strlen(text), 8);
  image_add(file, text, strlen(text));
}

void image_key(image *file, const char *key, uint32_t type) {
  image_text(file, key);
  image_number(file, type, 4);
}

void image_tensor(image *file, const char *name, uint32_t type, const int64_t ne[4], uint64_t offset) {
  uint32_t dimensions = 4;
  while (dimensions > 1 && ne[dimensions - 1] == 1)
    dimensions--;
  image_text(file, name);
  image_number(file, dimensions, 4);
  image_add(file, ne, dimensions * sizeof *ne);
  image_number(file, type, 4);
  image_number(file, offset, 8);
}

void image_pad(image *file, size_t alignment) {
  image_add(file, NULL, (alignment - file->size % alignment) % alignment);
}

void image_write(const image *file, const char *path, size_t size) {
  FILE *out = fopen(path, "wb");
  if (!out || fwrite(file->bytes, 1, size, out) != size || fclose(out) != 0)
    abort();
}

void image_finish(image *file, const char *path) {
  image_write(file, path, file->size);
  free(file->bytes);
}
