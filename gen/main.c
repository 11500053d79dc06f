#include "cli/commands.h"
#include "util/util.h"

#include <errno.h>
#include <llvm/Config/llvm-config.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static int help(int argc, char **argv);

static const struct {
  const char *name, *purpose;
  int (*run)(int argc, char **argv);
} commands[] = {
    {"list", "list the formats, targets and ops", lg_cli_list},
    {"build", "write a kernel folder", lg_cli_build},
    {"run", "run one case and write its result", lg_cli_run},
    {"check", "run kernels against expected values", lg_cli_check},
    {"bench", "time an op on a GPU, or count its work on the simulator", lg_cli_bench},
    {"show", "show a kernel's resources, main loop, IR or assembly", lg_cli_show},
    {"tune", "search a kernel's knobs", lg_cli_tune},
    {"import", "list a ggml header's blocks and tables, or check the templates against it", lg_cli_import},
    {"new", "start a format's template from a ggml header", lg_cli_new},
    {"cache", "inspect, prune, export or import the cache", lg_cli_cache},
    {"help", "show this list, or a command's options", help},
};

static void print_commands(FILE *stream) {
  fputs("usage: lanegen COMMAND [OPTIONS]\n\nGenerates GPU kernels for quantized LLM inference.\n\n", stream);
  for (size_t i = 0; i < LG_COUNT_OF(commands); i++)
    fprintf(stream, "  %-8s%s\n", commands[i].name, commands[i].purpose);
  fputs("\nEach command takes --help. `lanegen --version` gives the version.\n", stream);
}

static int run_command(int argc, char **argv) {
  lg_names names = {0};
  for (size_t i = 0; i < LG_COUNT_OF(commands); i++) {
    if (strcasecmp(argv[0], commands[i].name) == 0)
      return commands[i].run(argc, argv);
    lg_names_add(&names, commands[i].name);
  }
  lg_failure("unknown command '%s'; %s", argv[0], lg_names_hint(&names, argv[0]));
  return LG_COMMAND_MISUSED;
}

static int help(int argc, char **argv) {
  if (argc > 1 && argv[1][0] != '-')
    return run_command(2, (char *[]){argv[1], (char[]){"--help"}, NULL});
  print_commands(stdout);
  return LG_COMMAND_DONE;
}

int main(int argc, char **argv) {
  signal(SIGXFSZ, SIG_IGN); // a file-size limit is then an error like a full disk
  int status = LG_COMMAND_DONE;
  if (argc < 2) {
    print_commands(stderr);
    status = LG_COMMAND_MISUSED;
  } else if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
    print_commands(stdout);
  } else if (strcmp(argv[1], "--version") == 0) {
    puts("lanegen " LG_VERSION " (LLVM " LLVM_VERSION_STRING ")");
  } else {
    status = run_command(argc - 1, argv + 1);
  }
  if ((fflush(stdout) != 0 || ferror(stdout)) && status == LG_COMMAND_DONE) {
    lg_failure("cannot write to standard output: %s", strerror(errno));
    status = LG_COMMAND_FAILED;
  }
  if (status != LG_COMMAND_DONE && lg_failure_text()[0])
    lg_notice("%s", lg_failure_text());
  return status;
}
