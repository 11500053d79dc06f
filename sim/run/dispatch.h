// Runs one dispatch of a kernel to its end, or to its first fault.
#ifndef LG_SIM_DISPATCH_H
#define LG_SIM_DISPATCH_H

#include "machine/launch.h"

// Not reentrant. Adds to `counts`.
bool lg_run_dispatch(const lg_launch *launch, lg_sim_dispatch *counts, char fault[LG_FAULT_SIZE]);

void lg_free_program(lg_program *program);

#endif
