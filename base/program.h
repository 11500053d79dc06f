// A program made of commands, as `lanegen` and `lanegen-run` are.
#ifndef LG_BASE_PROGRAM_H
#define LG_BASE_PROGRAM_H

typedef struct {
  const char *name, *purpose;
  int (*run)(int argc, char **argv); // argv[0] is the command's name; gives the exit status
} lg_command;

typedef struct {
  const char *name, *version, *purpose;
  const lg_command *commands;        // ends with {0}
  const char *(*last_failure)(void); // what a command that failed has left unsaid, or ""; may be NULL
} lg_program;

// Handles `help`, --help and --version, or runs the command that argv[1] names. Gives the exit status.
int lg_program_run(const lg_program *program, int argc, char **argv);

#endif
