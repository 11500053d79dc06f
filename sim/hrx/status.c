#include "hrx/handles.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct hrx_status {
  int code;
  char message[LG_FAULT_SIZE];
};

static struct hrx_status out_of_memory = {HRX_STATUS_OUT_OF_MEMORY, "the simulator is out of memory"};

hrx_status_t lg_hrx_out_of_memory(void) {
  return &out_of_memory;
}

hrx_status_t lg_hrx_error(int code, const char *format, ...) {
  hrx_status_t status = malloc(sizeof *status);
  if (!status)
    return &out_of_memory;
  status->code = code;
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(status->message, sizeof status->message, format, arguments);
  va_end(arguments);
  return status;
}

int hrx_status_code(hrx_status_t status) {
  return status ? status->code : 0;
}

hrx_status_t hrx_status_to_string(hrx_status_t status, char **message, size_t *length) {
  LG_REQUIRE(message);
  *message = strdup(status ? status->message : "OK");
  if (!*message)
    return &out_of_memory;
  if (length)
    *length = strlen(*message);
  return NULL;
}

void hrx_status_free_message(char *message) {
  free(message);
}

void hrx_status_ignore(hrx_status_t status) {
  if (status != &out_of_memory)
    free(status);
}
