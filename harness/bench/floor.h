// The streaming floor: the time of a kernel that reads some bytes and does next to nothing with them.
#ifndef LG_BENCH_FLOOR_H
#define LG_BENCH_FLOOR_H

#include "bench/cuda.h"
#include "trial/rig.h"

// A launch reads `bytes` from one of the buffer's `copies`, which lie `stride` apart.
typedef struct {
  lg_buffer buffer;
  uint64_t stride, bytes;
  int64_t copies;
} lg_floor_reads;

// On CUDA it is PTX of its own. The caller destroys the kernel.
bool lg_floor_load(lg_device *device, lg_raw_kernel **loaded, lg_problem *problem);
bool lg_floor_time(lg_device *device, lg_cuda_extras *cuda, lg_raw_kernel *kernel, lg_floor_reads reads, double *us,
                   lg_problem *problem);

// An AMD driver compiles nothing, so there it is the folder's op that sums rows of floats. Gives 0 if that is missing.
#define LG_FLOOR_OP "sum_rows"
bool lg_floor_time_by_op(lg_rig *rig, lg_floor_reads reads, double *us, lg_problem *problem);

#endif
