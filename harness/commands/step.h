// Runs one step of a report in a process of its own, since a driver may crash or hang, and a GPU's fault ends its
// process.
#ifndef LG_STEP_H
#define LG_STEP_H

#include "base/keep.h"

#include <stdbool.h>

typedef struct {
  lg_names lines;     // of both streams
  bool ok;            // it exited with 0
  const char *ending; // such as "exited with status 1"
} lg_step;

// `command` is called with `words` as its arguments, and has `seconds` to return its exit status.
lg_step lg_step_run(int (*command)(int argc, char **argv), lg_names words, unsigned seconds);

#endif
