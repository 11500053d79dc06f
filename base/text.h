// Strings and growing bytes.
#ifndef LG_BASE_TEXT_H
#define LG_BASE_TEXT_H

#include "base/error.h"
#include "base/keep.h"

const char *lg_lower_case(const char *text);
bool lg_ends_with(const char *text, const char *suffix);
size_t lg_byte_order_mark(const char *text, size_t size);  // its size: 3 or 0
const char *lg_next_line(const char *at, const char *end); // after the first LF, CR or CRLF; else `end`

// Growing bytes. Starts as {0}; after any append or read, data[size] is 0.
typedef struct lg_text {
  char *data;
  size_t size, capacity;
} lg_text;
void lg_text_append(lg_text *text, const void *bytes, size_t size);
void lg_text_printf(lg_text *text, const char *format, ...) LG_PRINTF_LIKE(2);
void lg_text_free(lg_text *text);

#endif
