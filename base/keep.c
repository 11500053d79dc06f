#include "base/keep.h"

#include "base/error.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

// Chained, so that a leak checker reports only what was meant to be freed.
typedef struct kept {
  struct kept *previous;
  alignas(max_align_t) char bytes[];
} kept;
static kept *last_kept;

void *lg_keep(size_t count, size_t size) {
  bool fits = size == 0 || count <= (SIZE_MAX - sizeof(kept)) / size;
  kept *block = lg_must_allocate(1, fits ? sizeof(kept) + count * size : SIZE_MAX);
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

char *lg_string(const char *format, ...) {
  va_list measured, printed;
  va_start(measured, format);
  va_copy(printed, measured);
  int length = vsnprintf(NULL, 0, format, measured);
  size_t size = length < 0 ? 1 : (size_t)length + 1;
  char *string = lg_keep(size, 1);
  vsnprintf(string, size, format, printed);
  va_end(printed);
  va_end(measured);
  return string;
}

void lg_names_add(lg_names *names, const char *name) {
  names->items = lg_keep_room(names->items, names->count, sizeof name);
  names->items[names->count++] = name;
}

void lg_names_split(lg_names *names, const char *comma_separated) {
  for (const char *at = comma_separated;; at++) {
    size_t size = strcspn(at, ",");
    lg_names_add(names, lg_string("%.*s", (int)size, at));
    at += size;
    if (!*at)
      return;
  }
}

int lg_names_find(const lg_names *names, const char *name) {
  for (size_t i = 0; i < names->count; i++)
    if (strcasecmp(names->items[i], name) == 0)
      return (int)i;
  return -1;
}

const char *lg_names_join(const lg_names *names, const char *separator) {
  size_t size = 1;
  for (size_t i = 0; i < names->count; i++)
    size += strlen(separator) + strlen(names->items[i]);
  char *joined = lg_keep(size, 1), *end = joined;
  for (size_t i = 0; i < names->count; i++)
    end = stpcpy(stpcpy(end, i ? separator : ""), names->items[i]);
  return joined;
}
