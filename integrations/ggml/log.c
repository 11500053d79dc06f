#include "log.h"

#include "ggml/host.h"

#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int compare_lines(const void *a, const void *b) {
  return strcmp(a, b);
}

// Lines are kept for the life of the process.
static bool is_new(const char *line) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static void *seen;
  pthread_mutex_lock(&lock);
  bool unseen = !tfind(line, &seen, compare_lines);
  char *copy = unseen ? strdup(line) : NULL;
  if (copy && !tsearch(copy, &seen, compare_lines))
    free(copy);
  pthread_mutex_unlock(&lock);
  return unseen;
}

void lg_ggml_warn_once(const char *format, ...) {
  char line[2048];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  if (is_new(line))
    ggml.log_internal(GG_LOG_WARN, "%s\n", line);
}

void lg_ggml_require(lg_status status) {
  if (status != LG_OK)
    ggml.abort(__FILE_NAME__, __LINE__, "lanegen: %s", lg_status_message());
}
