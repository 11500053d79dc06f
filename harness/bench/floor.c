#include "bench/floor.h"

#include "bench/replay.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FLOOR_THREADS = 512, FLOOR_LOADS = 4, FLOOR_LEAST_OPS = 32, VECTOR_BYTES = 16 };

// clang-format off
#define FLOOR_LOAD(i, registers) \
  "  mad.lo.u32 index" #i ", step, " #i ", at;\n  setp.lt.u32 p" #i ", index" #i ", count;\n" \
  "  mad.wide.u32 address" #i ", index" #i ", 16, start;\n" \
  "  @p" #i " ld.global.cs.v4.u32 {" registers "}, [address" #i "];\n"
#define FOLD(pair) "  lop3.b32 sum, sum, " pair ", 0x96;\n"

// Each thread has four 16-byte loads in flight. The store keeps them alive: it needs `never` to be 0, and that is 1.
static const char floor_source[] =
  ".version 7.8\n.target %s\n.address_size 64\n"
  ".visible .entry lg_floor(.param .u64 data, .param .u32 vectors, .param .u32 never) {\n"
  "  .reg .pred p<5>;\n  .reg .b32 at, step, count, sum, index<4>, v<16>;\n  .reg .b64 start, address<4>;\n"
  "  %s\n"
  "  ld.param.u64 start, [data];\n  cvta.to.global.u64 start, start;\n  ld.param.u32 count, [vectors];\n"
  "  mov.u32 v0, %%ctaid.x;\n  mov.u32 v1, %%ntid.x;\n  mov.u32 v2, %%tid.x;\n  mov.u32 v3, %%nctaid.x;\n"
  "  mad.lo.u32 at, v0, v1, v2;\n  mul.lo.u32 step, v1, v3;\n  mov.u32 sum, 0;\n"
  "next:\n"
  FLOOR_LOAD(0, "v0, v1, v2, v3") FLOOR_LOAD(1, "v4, v5, v6, v7")
  FLOOR_LOAD(2, "v8, v9, v10, v11") FLOOR_LOAD(3, "v12, v13, v14, v15")
  FOLD("v0, v1") FOLD("v2, v3") FOLD("v4, v5") FOLD("v6, v7")
  FOLD("v8, v9") FOLD("v10, v11") FOLD("v12, v13") FOLD("v14, v15")
  "  mad.lo.u32 at, step, 4, at;\n  setp.lt.u32 p4, at, count;\n  @p4 bra next;\n"
  "  ld.param.u32 v0, [never];\n  or.b32 sum, sum, v0;\n  setp.eq.u32 p4, sum, 0;\n"
  "  @p4 st.global.u32 [start], sum;\n  ret;\n}\n";
// clang-format on

// Where the GPU has dependent launch, the floor uses it as llama.cpp does: no load starts before the wait.
bool lg_floor_load(lg_device *device, lg_raw_kernel **loaded, lg_problem *problem) {
  bool overlaps = strtol(lg_device_describe(device)->architecture + strlen("sm_"), NULL, 10) >= 90;
  char code[sizeof floor_source + 128];
  snprintf(code, sizeof code, floor_source, overlaps ? "sm_90" : "sm_80",
           overlaps ? "griddepcontrol.wait;\n  griddepcontrol.launch_dependents;" : "");
  const lg_kernel kernel = {.object = "the streaming floor",
                            .name = "lg_floor",
                            .workgroup_size = FLOOR_THREADS,
                            .wave_size = 32,
                            .binding_count = 1,
                            .constant_count = 2,
                            .overlap = overlaps};
  return lg_succeeded(lg_raw_kernel_load(device, code, strlen(code), &kernel, loaded), problem);
}

typedef struct {
  lg_raw_kernel *kernel;
  lg_floor_reads reads;
  uint32_t workgroups;
} floor_launches;

static bool launch_floor(void *context, int64_t index, lg_problem *problem) {
  const floor_launches *all = context;
  const lg_floor_reads *reads = &all->reads;
  const lg_range range = {reads->buffer.handle, (uint64_t)(index % reads->copies) * reads->stride, reads->bytes};
  const uint32_t grid[] = {all->workgroups, 1, 1}, constants[] = {(uint32_t)(reads->bytes / VECTOR_BYTES), 1};
  return lg_succeeded(lg_raw_kernel_launch(all->kernel, grid, &range, constants), problem);
}

bool lg_floor_time(lg_device *device, lg_cuda_extras *cuda, lg_raw_kernel *kernel, lg_floor_reads reads, double *us,
                   lg_problem *problem) {
  uint32_t units = lg_device_describe(device)->compute_units;
  const uint32_t grids[] = {2 * units, 4 * units,
                            (uint32_t)(reads.bytes / VECTOR_BYTES / FLOOR_THREADS / FLOOR_LOADS + 1)};
  int64_t ops = (FLOOR_LEAST_OPS + reads.copies - 1) / reads.copies * reads.copies;
  double best = INFINITY;
  for (int i = 0; i < 3; i++) {
    floor_launches launches = {kernel, reads, grids[i]};
    double time;
    if (!lg_cuda_time(cuda, launch_floor, &launches, ops, 0, &time, problem))
      return false;
    best = fmin(best, time);
  }
  *us = best;
  return true;
}

typedef struct {
  lg_rig *rig;
  lg_op op;
  lg_tensor rows, sums;
  lg_floor_reads reads;
  int64_t ops;
} sum_launches;

static bool time_sums(sum_launches *all, double *us, lg_problem *problem) {
  lg_recording *recording = NULL;
  bool ok = lg_succeeded(lg_recording_create(all->rig->device, &recording), problem);
  for (int64_t i = 0; ok && i < all->ops; i++) {
    all->rows.offset = (uint64_t)(i % all->reads.copies) * all->reads.stride;
    ok = lg_succeeded(lg_recording_add(recording, all->rig->context, &all->op, (lg_buffer){0}, 0), problem);
  }
  ok = ok && lg_replay_time_recording(all->rig->device, recording, all->ops, 0, us, problem);
  lg_recording_destroy(recording);
  return ok;
}

static lg_tensor float_rows(lg_buffer buffer, uint64_t length, uint64_t count) {
  uint64_t row = length * sizeof(float);
  return (lg_tensor){
      LG_TYPE_F32, {(int64_t)length, (int64_t)count, 1, 1}, {sizeof(float), row, row * count, row * count}, buffer, 0};
}

bool lg_floor_time_by_op(lg_rig *rig, lg_floor_reads reads, double *us, lg_problem *problem) {
  enum { SHORTEST_ROW = 1024, LONGEST_ROW = 16384 };
  const lg_signature *op = lg_op_named(rig->ops, LG_FLOOR_OP, &(lg_problem){{0}});
  uint64_t floats = reads.bytes / sizeof(float);
  *us = 0;
  if (!op || !lg_rig_has_op(rig, op) || floats < SHORTEST_ROW)
    return true;
  lg_buffer sums = {0};
  bool ok = lg_succeeded(lg_buffer_allocate(rig->device, floats / SHORTEST_ROW * sizeof(float), &sums), problem);
  for (uint64_t length = SHORTEST_ROW; ok && length <= LONGEST_ROW && length <= floats; length *= 4) {
    uint64_t count = floats / length;
    sum_launches all = {rig, .rows = float_rows(reads.buffer, length, count), .sums = float_rows(sums, 1, count),
                        .reads = reads, .ops = (FLOOR_LEAST_OPS + reads.copies - 1) / reads.copies * reads.copies};
    all.op = (lg_op){.kind = op->kind, .src = {&all.rows}, .dst = &all.sums};
    double time = 0;
    ok = time_sums(&all, &time, problem);
    time *= (double)floats / (double)(count * length); // for the bytes that fill no row
    *us = *us > 0 ? fmin(*us, time) : time;
  }
  lg_buffer_free(rig->device, sums);
  return ok;
}
