#include "base/program.h"
#include "cli/commands.h"

#include <llvm/Config/llvm-config.h>

int main(int argc, char **argv) {
  static const lg_command commands[] = {
      {"list", "list the formats, targets and ops", lg_cli_list},
      {"build", "write a kernel folder", lg_cli_build},
      {"run", "run one case and write its result", lg_cli_run},
      {"check", "run kernels against expected values", lg_cli_check},
      {"bench", "time an op on a GPU, or count its work on the simulator", lg_cli_bench},
      {"show", "show a kernel's resources, main loop, IR or assembly", lg_cli_show},
      {"tune", "search a kernel's knobs", lg_cli_tune},
      {"import", "list a ggml header's blocks and tables, or check the templates against it", lg_cli_import},
      {"new", "start a format's template from a ggml header", lg_cli_new},
      {"portable", "write formats as plain C, for ggml's CPU backend", lg_cli_portable},
      {"cache", "inspect, prune, export or import the cache", lg_cli_cache},
      {0}};
  static const lg_program program = {"lanegen", LG_VERSION " (LLVM " LLVM_VERSION_STRING ")",
                                     "Generates GPU kernels for quantized LLM inference.", commands, lg_failure_text};
  return lg_program_run(&program, argc, argv);
}
