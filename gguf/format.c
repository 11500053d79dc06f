#include "gguf/format.h"

#include "base/error.h"

#include <string.h>
#include <strings.h>

const lg_format_facts *lg_format_by_type(lg_format_list formats, int32_t type) {
  for (size_t i = 0; i < formats.count; i++)
    if (formats.items[i].type == type)
      return &formats.items[i];
  return NULL;
}

const lg_format_facts *lg_format_by_name(lg_format_list formats, const char *name) {
  for (size_t i = 0; i < formats.count; i++)
    if (strcasecmp(formats.items[i].name, name) == 0)
      return &formats.items[i];
  return NULL;
}

uint64_t lg_format_row_bytes(const lg_format_facts *format, uint64_t weights) {
  return format->header_bytes + weights / format->block_weights * format->block_bytes;
}

static bool same_format(const lg_format_facts *a, const lg_format_facts *b) {
  return a == b || (a && b && strcmp(a->name, b->name) == 0);
}

void lg_need_add(lg_need_list *needs, const char *op, const lg_format_facts *format, const lg_format_facts *second) {
  for (size_t i = 0; i < needs->count; i++) {
    const lg_need *need = &needs->items[i];
    if (same_format(need->format, format) && same_format(need->second, second) && strcmp(need->op, op) == 0)
      return;
  }
  needs->items = lg_must_grow(needs->items, needs->count + 1, sizeof *needs->items);
  needs->items[needs->count++] = (lg_need){op, format, second};
}
