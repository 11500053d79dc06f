#include "util/util.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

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
  lg_text text = {0};
  for (size_t i = 0; i < names->count; i++)
    lg_text_printf(&text, "%s%s", i ? separator : "", names->items[i]);
  const char *joined = lg_string("%s", text.data ? text.data : "");
  lg_text_free(&text);
  return joined;
}

enum { COMPARED_LETTERS = 64 };

static size_t least(size_t a, size_t b) {
  return a < b ? a : b;
}
static bool same_letter(char a, char b) {
  return tolower((unsigned char)a) == tolower((unsigned char)b);
}

// Insertions, deletions, replacements and swaps of neighbours.
static size_t edit_distance(const char *a, const char *b) {
  size_t a_size = strnlen(a, COMPARED_LETTERS), b_size = strnlen(b, COMPARED_LETTERS);
  size_t cost[COMPARED_LETTERS + 1][COMPARED_LETTERS + 1] = {{0}};
  for (size_t i = 0; i <= a_size; i++)
    for (size_t j = 0; j <= b_size; j++) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] =
          least(least(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
      if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
        cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  return cost[a_size][b_size];
}

// Where a name's underscores go is the easiest thing to forget.
static const char *without_underscores(const char *name) {
  char *kept = lg_string("%s", name), *end = kept;
  for (; *name; name++)
    if (*name != '_')
      *end++ = *name;
  *end = 0;
  return kept;
}

const char *lg_names_hint(const lg_names *names, const char *misspelt) {
  const char *nearest = NULL;
  size_t best = 2 + strnlen(misspelt, COMPARED_LETTERS) / 3;
  for (size_t i = 0; i < names->count; i++) {
    size_t distance = edit_distance(without_underscores(misspelt), without_underscores(names->items[i]));
    if (distance < best) {
      best = distance;
      nearest = names->items[i];
    }
  }
  if (nearest)
    return lg_string("did you mean '%s'?", nearest);
  return names->count ? lg_string("the choices are %s", lg_names_join(names, ", ")) : "there are none";
}
