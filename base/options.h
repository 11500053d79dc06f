// A command states its options once, as a table; parsing, --help and hints come from that.
#ifndef LG_BASE_OPTIONS_H
#define LG_BASE_OPTIONS_H

#include "base/error.h"
#include "base/keep.h"

typedef struct lg_numbers {
  long long *items;
  size_t count;
} lg_numbers;

// An option has exactly one destination. A table ends with {0}.
typedef struct lg_option {
  const char *name;
  const char *value_name; // with bars, as in "sim|hrx", it lists the only values
  const char *help;
  char letter;
  bool *flag;
  const char **text;
  long long *number;            // from 1 to 2^31 - 1
  lg_numbers *numbers;          // likewise; comma-separated, and may be repeated
  lg_names *list;               // comma-separated, and may be repeated
  lg_names *each;               // may be repeated
  const struct lg_option *more; // alone in its row: another table, whose options go here
} lg_option;

typedef struct lg_usage {
  const char *synopsis; // after the program's name
  const char *purpose;
  const lg_option *options;
  size_t least_operands, most_operands;
} lg_usage;

// Returns false when the command must end with *status: after it has printed --help, or what is wrong with the usage.
bool lg_options_parse(const lg_usage *usage, int argc, char **argv, lg_names *operands, int *status);

// Copies a table out of the function that states it.
const lg_option *lg_options_keep(const lg_option *options);

// The number from 1 to 2^31 - 1 that is all of `text`; else 0.
long long lg_count_in(const char *text);

#endif
