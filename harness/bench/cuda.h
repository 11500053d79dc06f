// What timing needs of CUDA beyond the runtime: graphs, and copies on the device.
#ifndef LG_BENCH_CUDA_H
#define LG_BENCH_CUDA_H

#include "trial/rig.h"

typedef struct lg_cuda_extras lg_cuda_extras;

lg_cuda_extras *lg_cuda_extras_open(lg_device *device, lg_problem *problem);
void lg_cuda_extras_close(lg_cuda_extras *cuda);

bool lg_cuda_copy(lg_cuda_extras *cuda, lg_buffer buffer, uint64_t to, uint64_t from, uint64_t size,
                  lg_problem *problem);

// Captures `ops` calls of `launch` in a graph, and times its replays.
typedef bool lg_launcher(void *context, int64_t index, lg_problem *problem);
bool lg_cuda_time(lg_cuda_extras *cuda, lg_launcher *launch, void *context, int64_t ops, double sustain_ms, double *us,
                  lg_problem *problem);

#endif
