// One of ggml's graphs, ready to run again and again. It is one graph of the runtime's, unless nodes that only the CPU
// can run cut it into several.
#ifndef LG_GGML_PROGRAM_H
#define LG_GGML_PROGRAM_H

#include "gpu.h"

typedef struct lg_program lg_program;

// `temporary` has an element for each node. NULL on a failure, which is logged.
lg_program *lg_program_create(lg_gpu *gpu, const gg_cgraph *graph, const bool *temporary);
void lg_program_destroy(lg_program *program); // accepts NULL

// Queues it, and returns a status of ggml's. `graph` has the outline of the one that it was made from, and `cpu` is as
// for lg_ggml_run_on_cpu.
int lg_program_run(lg_program *program, const gg_cgraph *graph, gg_backend **cpu);

#endif
