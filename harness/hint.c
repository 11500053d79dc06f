#include "harness/hint.h"

#include <ctype.h>
#include <string.h>

enum { COMPARED_LETTERS = 64 };

// Levenshtein's, ignoring case.
static size_t distance(const char *a, const char *b) {
  size_t length = strnlen(b, COMPARED_LETTERS), row[COMPARED_LETTERS + 1];
  for (size_t j = 0; j <= length; j++)
    row[j] = j;
  for (; *a; a++) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= length; j++) {
      size_t replace = diagonal + (tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]));
      size_t insert = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
      diagonal = row[j];
      row[j] = replace < insert ? replace : insert;
    }
  }
  return row[length];
}

bool lg_problem_hint(lg_problem *problem, const char *misspelt, const char *const *names, size_t count) {
  const char *nearest = NULL;
  size_t best = 2 + strlen(misspelt) / 3;
  for (size_t i = 0; i < count; i++) {
    size_t apart = distance(misspelt, names[i]);
    if (apart < best) {
      best = apart;
      nearest = names[i];
    }
  }
  if (nearest)
    return lg_problem_set(problem, "%s; did you mean '%s'?", problem->text, nearest);
  for (size_t i = 0; i < count; i++)
    lg_problem_set(problem, "%s%s%s", problem->text, i ? ", " : "; the choices are ", names[i]);
  return false;
}
