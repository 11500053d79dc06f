// lanegen-run: the commands that work on a kernel folder, for a machine with no LLVM or Lua.
#include "base/program.h"
#include "harness/commands.h"

static int run(int argc, char **argv) {
  return lg_command_run(argc, argv, NULL);
}

static int check(int argc, char **argv) {
  return lg_command_check(argc, argv, NULL);
}

static int bench(int argc, char **argv) {
  return lg_command_bench(argc, argv, NULL);
}

static int report(int argc, char **argv) {
  return lg_command_report(argc, argv, LG_VERSION);
}

int main(int argc, char **argv) {
  static const lg_command commands[] = {{"run", "run one case and write its result", run},
                                        {"check", "run kernels against expected values", check},
                                        {"bench", "time an op on a GPU, or count its work on the simulator", bench},
                                        {"tune", "rank a folder of candidates", lg_command_tune},
                                        {"report", "check and time everything on this GPU, for a bug report", report},
                                        {0}};
  static const lg_program program = {"lanegen-run", LG_VERSION, "Runs the kernels that `lanegen build` wrote.",
                                     .commands = commands};
  return lg_program_run(&program, argc, argv);
}
