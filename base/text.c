#include "base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t printed_size(const char *format, va_list arguments) {
  va_list copy;
  va_copy(copy, arguments);
  int size = vsnprintf(NULL, 0, format, copy);
  va_end(copy);
  return size < 0 ? 0 : (size_t)size;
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

const char *lg_next_line(const char *at, const char *end) {
  while (at < end && *at != '\n' && *at != '\r')
    at++;
  at += at < end && *at == '\r';
  return at + (at < end && *at == '\n');
}

// Makes room for `size` more bytes and a terminator, and returns where they go.
static char *extend(lg_text *text, size_t size) {
  if (text->size + size >= text->capacity) {
    text->capacity = 2 * text->capacity + size + 1;
    text->data = lg_must_grow(text->data, text->capacity, 1);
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
