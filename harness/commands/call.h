// One call of a command that works on a rig: the options that all such commands share, and how they end.
#ifndef LG_CALL_H
#define LG_CALL_H

#include "trial/rig.h"

typedef struct {
  lg_rig_request request; // with no provider, --kernels is asked for
  bool finds_kernels;     // it has no need of --kernels
  lg_names operands;
  lg_problem problem;
  bool misused; // the problem lies in the command line
} lg_call;

// As lg_options_parse, with the shared options added to the command's own.
bool lg_call_parse(lg_call *call, lg_usage usage, int argc, char **argv, int *status);

// Prints the problem of a call that failed, unless that is empty, and gives the exit status.
int lg_call_end(const lg_call *call, bool ok);

// As lg_problem_set, for wrong usage.
#define LG_CALL_MISUSED(call, ...) ((call)->misused = true, lg_problem_set(&(call)->problem, __VA_ARGS__))

#endif
