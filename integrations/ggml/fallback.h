// Runs a node on ggml's CPU backend, through copies of its operands: the last resort for one that cannot be declined.
#ifndef LG_GGML_FALLBACK_H
#define LG_GGML_FALLBACK_H

#include "ggml/abi.h"

// Returns a status of ggml's. The CPU backend is started in `*cpu` if that is NULL.
int lg_ggml_run_on_cpu(gg_backend **cpu, gg_tensor *node);

#endif
