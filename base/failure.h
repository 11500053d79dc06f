// The last failure of a program with one thread.
#ifndef LG_BASE_FAILURE_H
#define LG_BASE_FAILURE_H

#include "base/error.h"

// A function that fails records why and returns false or NULL; main prints the last record.
bool lg_failure(const char *format, ...) LG_PRINTF_LIKE(1);         // returns false
bool lg_failure_context(const char *format, ...) LG_PRINTF_LIKE(1); // puts "context: " in front; returns false
bool lg_cannot(const char *verb, const char *path, int cause);      // "cannot VERB PATH: why", and errno is `cause`
const char *lg_failure_text(void);
void lg_notice(const char *format, ...) LG_PRINTF_LIKE(1); // a line on stderr, now

#endif
