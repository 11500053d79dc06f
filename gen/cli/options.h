// A command states its options once, as a table; parsing, --help and hints come from that.
#ifndef LG_OPTIONS_H
#define LG_OPTIONS_H

#include "util/util.h"

// Exactly one of the five destinations is set.
typedef struct lg_option {
  const char *name, *value_name, *help;
  char letter;
  bool *flag;
  const char **text;
  long long *number; // from 1 to 2^40
  lg_names *list;    // comma-separated, and may be repeated
  lg_names *each;    // may be repeated
} lg_option;

typedef struct lg_usage {
  const char *synopsis; // after "lanegen "
  const char *purpose;
  const lg_option *options; // ends with {0}; may be NULL
  const lg_option *shared;  // more of them, likewise
  size_t least_operands, most_operands;
} lg_usage;

// Returns false when the command must end with *status: after --help, or on wrong usage.
bool lg_options_parse(const lg_usage *usage, int argc, char **argv, lg_names *operands, int *status);

bool lg_option_store(const lg_option *option, const char *value);

// Records a failure and returns the status for wrong usage.
#define LG_MISUSED(...) (lg_failure(__VA_ARGS__), LG_COMMAND_MISUSED)

#endif
