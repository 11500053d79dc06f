#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool lg_problem_set(lg_problem *problem, const char *format, ...) {
  lg_problem next;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(next.text, sizeof next.text, format, arguments);
  va_end(arguments);
  *problem = next;
  return false;
}

static void *or_exit(void *memory, size_t count, size_t size) {
  if (!memory) {
    fprintf(stderr, "%s: out of memory for %zu items of %zu bytes\n", program_invocation_short_name, count, size);
    _Exit(LG_EXIT_FAILURE); // a worker process must not run its parent's exit handlers
  }
  return memory;
}

void *lg_must_allocate(size_t count, size_t size) {
  return or_exit(calloc(count ? count : 1, size), count, size);
}

void *lg_must_grow(void *items, size_t count, size_t size) {
  return or_exit(reallocarray(items, count ? count : 1, size), count, size);
}

char *lg_must_copy(const char *text) {
  return or_exit(strdup(text), strlen(text) + 1, 1);
}
