#include "once.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

static int compare_lines(const void *a, const void *b) {
  return strcmp(a, b);
}

bool lg_line_is_new(const char *line) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static void *seen;
  pthread_mutex_lock(&lock);
  bool is_new = !tfind(line, &seen, compare_lines);
  char *copy = is_new ? strdup(line) : NULL;
  if (copy && !tsearch(copy, &seen, compare_lines))
    free(copy);
  pthread_mutex_unlock(&lock);
  return is_new;
}
