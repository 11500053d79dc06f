// The commands that `lanegen` and `lanegen-run` share. They differ only in where kernels come from.
#ifndef LG_HARNESS_COMMANDS_H
#define LG_HARNESS_COMMANDS_H

#include "base/error.h"
#include "base/options.h"
#include "gguf/format.h"

// A source of kernels that builds them on demand. What its calls return stays valid until the command returns.
typedef struct {
  void *context;

  const lg_option *options; // of its own, such as --no-cache

  // Called once. `list` is each --format. `known` gets every built-in format, with the list's
  // templates added or put in their place, and `chosen` those that the list names (all if it is empty).
  bool (*formats)(void *context, const lg_names *list, lg_format_list *known, lg_format_list *chosen,
                  lg_problem *problem);

  // Called once, after that. `list` is each --op. `known` gets every op, with the list's files, and `named` the names
  // of those that the list stands for.
  bool (*ops)(void *context, const lg_names *list, const lg_signatures **known, lg_names *named, lg_problem *problem);

  // Whether a build that does not name the op would make it for this format.
  bool (*suits)(void *context, const lg_signature *op, const lg_format_facts *format);

  // Decodes packed rows of `length` weights as the format's template says, with no kernel.
  bool (*decode)(void *context, const lg_format_facts *format, const uint8_t *rows, int64_t row_count, int64_t length,
                 float *weights, lg_problem *problem);

  // Gives a kernel folder with these plans, leaving out any op that cannot exist for its format. A need's format is
  // one of `known` or `chosen`: match it by name. `target` is --target as given, else the GPU's architecture,
  // else gfx1151. Progress goes to stderr.
  const char *(*kernels)(void *context, const char *target, lg_need_list needs, lg_problem *problem);
} lg_provider;

// argv[0] is the command's name. Each handles --help, prints its own errors and returns the exit status.
// With a NULL provider they are lanegen-run's, and take --kernels DIR.
int lg_command_run(int argc, char **argv, const lg_provider *provider);
int lg_command_check(int argc, char **argv, const lg_provider *provider);
int lg_command_bench(int argc, char **argv, const lg_provider *provider);

// `lanegen-run tune DIR`: ranks the kernel folders inside DIR.
int lg_command_tune(int argc, char **argv);

// `lanegen-run report`: checks, times and tunes on this machine, and writes one file.
int lg_command_report(int argc, char **argv, const char *version);

#endif
