// Choosing among targets by a GPU's name.
#ifndef LG_HARNESS_TARGETS_H
#define LG_HARNESS_TARGETS_H

#include "base/hint.h"

// As --target, it stands for this machine's GPUs.
#define LG_NATIVE_TARGET "native"

// The place of the best target that a GPU of this architecture can run, or -1.
int lg_best_target(const lg_names *targets, const char *architecture);

// As lg_names_hint. But where the name is that of a GPU, it never offers code that the GPU cannot load.
const char *lg_target_hint(const lg_names *targets, const char *name);

#endif
