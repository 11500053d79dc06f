// Builds GGUF files for tests, field by field as the specification lists them.
#ifndef LG_TEST_IMAGE_H
#define LG_TEST_IMAGE_H

#include <stddef.h>
#include <stdint.h>

enum { VALUE_U16 = 2, VALUE_U32 = 4, VALUE_I32 = 5, VALUE_F32 = 6, VALUE_STRING = 8, VALUE_ARRAY = 9, VALUE_U64 = 10 };

typedef struct {
  uint8_t *bytes;
  size_t size, capacity;
} image;

image image_start(uint32_t version, uint64_t tensors, uint64_t keys);
void image_add(image *file, const void *bytes, size_t size); // NULL adds zeros
void image_number(image *file, uint64_t value, size_t size);
void image_text(image *file, const char *text);
void image_key(image *file, const char *key, uint32_t type);
void image_tensor(image *file, const char *name, uint32_t type, const int64_t ne[4], uint64_t offset);
void image_pad(image *file, size_t alignment);

// Writes the first `size` bytes, and aborts if it cannot.
void image_write(const image *file, const char *path, size_t size);
void image_finish(image *file, const char *path); // writes it all, and frees it

#endif
