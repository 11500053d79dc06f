// The commands of the lanegen program. Each takes its own name as argv[0] and returns the exit status.
// With a status other than 0, main prints the recorded failure (lg_failure), unless that is empty.
#ifndef LG_COMMANDS_H
#define LG_COMMANDS_H

#include "base/options.h"
#include "job/common.h"

// Records a failure and gives the status for wrong usage.
#define LG_MISUSED(...) (lg_failure(__VA_ARGS__), LG_EXIT_USAGE)

int lg_cli_list(int argc, char **argv);
int lg_cli_build(int argc, char **argv);
int lg_cli_run(int argc, char **argv);
int lg_cli_check(int argc, char **argv);
int lg_cli_bench(int argc, char **argv);
int lg_cli_show(int argc, char **argv);
int lg_cli_tune(int argc, char **argv);
int lg_cli_import(int argc, char **argv);
int lg_cli_new(int argc, char **argv);
int lg_cli_portable(int argc, char **argv);
int lg_cli_cache(int argc, char **argv);

#endif
