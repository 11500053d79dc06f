// lanegen-run: the commands that work on a kernel folder, for a machine with no LLVM or Lua.
#include "harness/commands.h"
#include "harness/hint.h"

#include <stdio.h>
#include <string.h>

static const char usage[] = "usage: lanegen-run COMMAND [options]\n\n"
                            "Runs the kernels that 'lanegen build' wrote.\n\n"
                            "  run     run one case\n"
                            "  check   run kernels against expected values\n"
                            "  bench   time an op on a GPU, or count it on the simulator\n"
                            "  tune    rank a folder of candidates\n\n"
                            "Each command has --help.\n";

int main(int argc, char **argv) {
  static const char *const names[] = {"run", "check", "bench", "tune"};
  if (argc < 2) {
    fputs(usage, stderr);
    return LG_EXIT_USAGE;
  }
  const char *name = argv[1];
  if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0)
    return fputs(usage, stdout) < 0 ? LG_EXIT_FAILURE : LG_EXIT_OK;
  if (strcmp(name, "--version") == 0)
    return puts("lanegen-run " LG_VERSION) < 0 ? LG_EXIT_FAILURE : LG_EXIT_OK;
  if (strcmp(name, "run") == 0)
    return lg_command_run(argc - 1, argv + 1, NULL);
  if (strcmp(name, "check") == 0)
    return lg_command_check(argc - 1, argv + 1, NULL);
  if (strcmp(name, "bench") == 0)
    return lg_command_bench(argc - 1, argv + 1, NULL);
  if (strcmp(name, "tune") == 0)
    return lg_command_rank(argc - 1, argv + 1);
  lg_problem problem;
  lg_problem_set(&problem, "unknown command '%s'", name);
  lg_problem_hint(&problem, name, names, sizeof names / sizeof *names);
  fprintf(stderr, "lanegen-run: %s\n", problem.text);
  return LG_EXIT_USAGE;
}
