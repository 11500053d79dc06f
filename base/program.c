#include "base/program.h"

#include "base/error.h"
#include "base/hint.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static void print_commands(const lg_program *program, FILE *stream) {
  fprintf(stream, "usage: %s COMMAND [OPTIONS]\n\n%s\n\n", program->name, program->purpose);
  for (const lg_command *command = program->commands; command->name; command++)
    fprintf(stream, "  %-10s%s\n", command->name, command->purpose);
  fprintf(stream, "  %-10s%s\n", "help", "show this list, or a command's options");
  fprintf(stream, "\nEach command takes --help. `%s --version` gives the version.\n", program->name);
}

static int run_command(const lg_program *program, int argc, char **argv) {
  lg_names names = {0};
  for (const lg_command *command = program->commands; command->name; command++)
    lg_names_add(&names, command->name);
  int index = lg_names_find(&names, argv[0]);
  if (index < 0) {
    lg_names_add(&names, "help");
    fprintf(stderr, "%s: unknown command '%s'; %s\n", program->name, argv[0], lg_names_hint(&names, argv[0]));
    return LG_EXIT_USAGE;
  }
  int status = program->commands[index].run(argc, argv);
  if (status != LG_EXIT_OK && program->last_failure && program->last_failure()[0])
    fprintf(stderr, "%s: %s\n", program->name, program->last_failure());
  return status;
}

static bool asks_for_help(const char *word) {
  return strcasecmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

int lg_program_run(const lg_program *program, int argc, char **argv) {
  signal(SIGXFSZ, SIG_IGN); // a file-size limit is then an error like a full disk
  int status = LG_EXIT_OK;
  if (argc < 2) {
    print_commands(program, stderr);
    status = LG_EXIT_USAGE;
  } else if (strcmp(argv[1], "--version") == 0) {
    printf("%s %s\n", program->name, program->version);
  } else if (!asks_for_help(argv[1])) {
    status = run_command(program, argc - 1, argv + 1);
  } else if (argc > 2 && !asks_for_help(argv[2])) {
    status = run_command(program, 2, (char *[]){argv[2], (char[]){"--help"}, NULL});
  } else {
    print_commands(program, stdout);
  }
  if ((fflush(stdout) != 0 || ferror(stdout)) && status == LG_EXIT_OK) {
    fprintf(stderr, "%s: cannot write to standard output: %s\n", program->name, strerror(errno));
    status = LG_EXIT_FAILURE;
  }
  return status;
}
