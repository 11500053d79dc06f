// The command line of a harness command: its own flags, those that all share, and its provider's.
#ifndef LG_FLAGS_H
#define LG_FLAGS_H

#include "rig/rig.h"

enum { LG_MAX_FLAGS = 48, LG_MAX_LIST = 4096 };

typedef struct {
  const char **values; // a flag without a value has ""
  size_t count;
} lg_flag_values;

typedef struct {
  const char *program, *command;
  const lg_provider *provider;
  lg_option_spec specs[LG_MAX_FLAGS];
  lg_flag_values given[LG_MAX_FLAGS];
  char *joined[LG_MAX_FLAGS];
  size_t count;
  const char *operand;
  bool misused; // the problem lies in the command line
} lg_flags;

typedef struct {
  const char *synopsis, *purpose;
  const lg_option_spec *own, *more; // each ends with a NULL name; `more` may be NULL
  const char *operand;              // what its one operand is, or NULL
  bool finds_kernels;               // it has no need of --kernels
  // Returns false with an empty problem if it has already reported its failures.
  bool (*work)(lg_flags *flags, lg_problem *problem);
} lg_harness_command;

// Parses the flags, does the work, prints any problem and gives the exit status.
int lg_flags_main(const lg_harness_command *command, int argc, char **argv, const lg_provider *provider);

const char *lg_flag_text(const lg_flags *flags, const char *name); // the last value, or NULL
const char *lg_flag_list(lg_flags *flags, const char *name);       // all values, joined by commas, or NULL

typedef struct {
  int64_t items[LG_MAX_LIST];
  size_t count;
} lg_counts;

// Whole numbers from 1 to 2^31 - 1. `otherwise` is the value of an absent flag.
bool lg_flag_counts(lg_flags *flags, const char *name, int64_t otherwise, lg_counts *counts, lg_problem *problem);
bool lg_flag_count(lg_flags *flags, const char *name, int64_t otherwise, int64_t *count, lg_problem *problem);

// The ops that --op names, a bit each; 0 if it is absent.
bool lg_flag_ops(lg_flags *flags, unsigned *ops, lg_problem *problem);

lg_rig_request lg_flags_request(lg_flags *flags);

// As lg_problem_set, for wrong usage.
#define LG_FLAGS_MISUSED(flags, problem, ...) ((flags)->misused = true, lg_problem_set(problem, __VA_ARGS__))

#endif
