#include "status.h"

#include <stdarg.h>
#include <string.h>

static _Thread_local char message[LG_RT_MESSAGE_SIZE];

const char *lg_status_message(void) {
  return message;
}

lg_status lg_rt_fail(lg_status status, const char *format, ...) {
  char text[sizeof message];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  memcpy(message, text, strlen(text) + 1);
  return status;
}

lg_status lg_rt_out_of_memory(void) {
  return lg_rt_fail(LG_OUT_OF_MEMORY, "out of host memory");
}
