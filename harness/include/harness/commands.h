// The commands that `lanegen` and `lanegen-run` share. They differ only in where kernels come from.
#ifndef LG_HARNESS_COMMANDS_H
#define LG_HARNESS_COMMANDS_H

#include "harness/error.h"
#include "harness/format.h"

typedef struct {
  const char *name;  // long, without dashes
  const char *value; // its placeholder in --help; NULL for a flag
  const char *help;
  char letter; // 0 if it has no short form
} lg_option_spec;

// A source of kernels that builds them on demand. What its calls return stays valid until the command returns.
typedef struct {
  void *context;

  // Options of its own, such as --no-cache, ending with a NULL name; or NULL. All are set before any other call.
  const lg_option_spec *options;
  bool (*set_option)(void *context, const char *name, const char *value, lg_problem *problem);

  // Called once. `list` is the text of --format, or NULL. `known` gets every built-in format, with the list's
  // templates added or put in their place, and `chosen` those that the list names (all if it is NULL).
  bool (*formats)(void *context, const char *list, lg_format_list *known, lg_format_list *chosen, lg_problem *problem);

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
int lg_command_rank(int argc, char **argv);

#endif
