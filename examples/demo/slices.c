#include "slices.h"

#include <stdio.h>
#include <string.h>

enum { VERSION = 3, STRING = 8, ALIGNMENT = 32 };

static uint64_t read_number(FILE *stream, size_t size) {
  uint64_t number = 0;
  return fread(&number, size, 1, stream) == 1 ? number : UINT64_MAX;
}

static bool skip_string(FILE *stream) {
  return fseek(stream, (long)read_number(stream, 8), SEEK_CUR) == 0;
}

static bool read_tensor(FILE *stream, slice *tensor, uint64_t *offset) {
  *tensor = (slice){.ne = {1, 1, 1, 1}};
  uint64_t length = read_number(stream, 8);
  if (length >= sizeof tensor->name || fread(tensor->name, 1, length, stream) != length)
    return false;
  uint64_t dimensions = read_number(stream, 4);
  if (dimensions > 4 || fread(tensor->ne, sizeof *tensor->ne, dimensions, stream) != dimensions)
    return false;
  tensor->type = (int32_t)read_number(stream, 4);
  *offset = read_number(stream, 8);
  return tensor->ne[0] > 0 && tensor->ne[1] > 0;
}

static bool read_stream(slices *file, FILE *stream) {
  char magic[4];
  if (fread(magic, sizeof magic, 1, stream) != 1 || memcmp(magic, "GGUF", 4) != 0 || read_number(stream, 4) != VERSION)
    return false;
  uint64_t offsets[sizeof file->tensors / sizeof(slice) + 1];
  file->count = read_number(stream, 8);
  if (file->count > sizeof file->tensors / sizeof(slice))
    return false;
  for (uint64_t keys = read_number(stream, 8); keys; keys--)
    if (!skip_string(stream) || read_number(stream, 4) != STRING || !skip_string(stream))
      return false;
  for (size_t i = 0; i < file->count; i++)
    if (!read_tensor(stream, &file->tensors[i], &offsets[i]))
      return false;
  if (fseek(stream, -ftell(stream) & (ALIGNMENT - 1), SEEK_CUR) != 0)
    return false;
  offsets[file->count] = fread(file->bytes, 1, sizeof file->bytes, stream);
  for (size_t i = file->count; i-- > 0;) {
    if (offsets[i] >= offsets[i + 1] || offsets[i] % ALIGNMENT)
      return false;
    file->tensors[i].data = file->bytes + offsets[i];
    file->tensors[i].size = offsets[i + 1] - offsets[i];
  }
  return feof(stream);
}

bool slices_read(slices *file, const char *path) {
  FILE *stream = fopen(path, "rb");
  if (!stream)
    return false;
  bool whole = read_stream(file, stream);
  fclose(stream);
  return whole;
}

const slice *slices_find(const slices *file, const char *name) {
  for (size_t i = 0; i < file->count; i++)
    if (strcmp(file->tensors[i].name, name) == 0)
      return &file->tensors[i];
  return NULL;
}
