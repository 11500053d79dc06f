#include "base/hint.h"

#include <ctype.h>
#include <string.h>

enum { COMPARED_LETTERS = 64 };

// Keeps the letters and digits, in lower case: "IQ2XXS" is then nearest to iq2_xxs.
static size_t simplify(const char *name, char simple[COMPARED_LETTERS + 1]) {
  size_t length = 0;
  for (; *name && length < COMPARED_LETTERS; name++)
    if (!ispunct((unsigned char)*name))
      simple[length++] = (char)tolower((unsigned char)*name);
  simple[length] = '\0';
  return length;
}

// Levenshtein's.
static size_t distance(const char *from, const char *to) {
  char letters[COMPARED_LETTERS + 1], b[COMPARED_LETTERS + 1];
  simplify(from, letters);
  size_t length = simplify(to, b), row[COMPARED_LETTERS + 1];
  for (size_t j = 0; j <= length; j++)
    row[j] = j;
  for (const char *a = letters; *a; a++) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= length; j++) {
      size_t replace = diagonal + (*a != b[j - 1]);
      size_t insert = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
      diagonal = row[j];
      row[j] = replace < insert ? replace : insert;
    }
  }
  return row[length];
}

const char *lg_names_hint(const lg_names *names, const char *misspelt) {
  const char *nearest = NULL;
  size_t best = 2 + strlen(misspelt) / 3;
  for (size_t i = 0; i < names->count; i++) {
    size_t apart = distance(misspelt, names->items[i]);
    if (apart < best) {
      best = apart;
      nearest = names->items[i];
    }
  }
  if (nearest)
    return lg_string("did you mean '%s'?", nearest);
  return names->count ? lg_string("the choices are %s", lg_names_join(names, ", ")) : "there are none";
}
