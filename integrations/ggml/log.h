// The backend's lines in ggml's log.
#ifndef LG_GGML_LOG_H
#define LG_GGML_LOG_H

#include "lanegen.h"

// Logs a line unless some thread has logged it before: a scheduler asks about every node of every graph.
void lg_ggml_warn_once(const char *format, ...) __attribute__((format(printf, 1, 2)));

// For the calls of ggml's that have no way to report a failure: ends the program, with the runtime's message.
void lg_ggml_require(lg_status status);

#endif
