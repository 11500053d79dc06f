#include "base/failure.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static char message[8192];

bool lg_failure(const char *format, ...) {
  char text[sizeof message]; // an argument may be the last message
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  memcpy(message, text, strlen(text) + 1);
  return false;
}

bool lg_failure_context(const char *format, ...) {
  char context[sizeof message];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(context, sizeof context, format, arguments);
  va_end(arguments);
  return lg_failure("%s: %s", context, message);
}

bool lg_cannot(const char *verb, const char *path, int cause) {
  lg_failure("cannot %s %s: %s", verb, path, strerror(cause));
  errno = cause;
  return false;
}

const char *lg_failure_text(void) {
  return message;
}

void lg_notice(const char *format, ...) {
  char text[sizeof message];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  fprintf(stderr, "%s: %s\n", program_invocation_short_name, text);
}
