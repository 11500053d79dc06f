#include "util/util.h"

#include <ctype.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *or_exit(void *memory) {
  if (!memory) {
    lg_notice("out of memory");
    _Exit(1);
  }
  return memory;
}

// Chained, so that a leak checker reports only what was meant to be freed.
typedef struct kept {
  struct kept *previous;
  alignas(max_align_t) char bytes[];
} kept;
static kept *last_kept;

void *lg_keep(size_t count, size_t size) {
  bool fits = size == 0 || count <= (SIZE_MAX - sizeof(kept)) / size;
  kept *block = or_exit(fits ? calloc(1, sizeof(kept) + count * size) : NULL);
  block->previous = last_kept;
  last_kept = block;
  return block->bytes;
}

void *lg_keep_room(void *items, size_t count, size_t size) {
  if (count == 0)
    return lg_keep(1, size);
  bool full = (count & (count - 1)) == 0;
  return full ? memcpy(lg_keep(2 * count, size), items, count * size) : items;
}

static size_t printed_size(const char *format, va_list arguments) {
  va_list copy;
  va_copy(copy, arguments);
  int size = vsnprintf(NULL, 0, format, copy);
  va_end(copy);
  return size < 0 ? 0 : (size_t)size;
}

char *lg_string(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  size_t size = printed_size(format, arguments);
  char *string = lg_keep(size + 1, 1);
  vsnprintf(string, size + 1, format, arguments);
  va_end(arguments);
  return string;
}

const char *lg_lower_case(const char *text) {
  char *lower = lg_string("%s", text);
  for (char *at = lower; *at; at++)
    *at = (char)tolower((unsigned char)*at);
  return lower;
}

bool lg_ends_with(const char *text, const char *suffix) {
  size_t text_size = strlen(text), suffix_size = strlen(suffix);
  return text_size >= suffix_size && strcmp(text + text_size - suffix_size, suffix) == 0;
}

size_t lg_byte_order_mark(const char *text, size_t size) {
  return size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

// Makes room for `size` more bytes and a terminator, and returns where they go.
static char *extend(lg_text *text, size_t size) {
  if (text->size + size >= text->capacity) {
    text->capacity = 2 * text->capacity + size + 1;
    text->data = or_exit(realloc(text->data, text->capacity));
  }
  text->size += size;
  text->data[text->size] = 0;
  return text->data + text->size - size;
}

void lg_text_append(lg_text *text, const void *bytes, size_t size) {
  char *end = extend(text, size);
  if (size)
    memcpy(end, bytes, size);
}

void lg_text_printf(lg_text *text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  size_t size = printed_size(format, arguments);
  vsnprintf(extend(text, size), size + 1, format, arguments);
  va_end(arguments);
}

void lg_text_free(lg_text *text) {
  free(text->data);
  *text = (lg_text){0};
}
