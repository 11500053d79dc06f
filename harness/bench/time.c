#include "bench/time.h"

#include "bench/floor.h"
#include "bench/replay.h"
#include "trial/reference.h"

static const uint64_t most_result_bytes = UINT64_C(1) << 30;

typedef struct {
  lg_bench *bench;
  lg_trial *trial;
  lg_contender contender;
  lg_cycle cycle;
  uint64_t offsets[LG_MAX_SOURCES], copy_stride; // a copy holds each of the weights in turn
  uint64_t result_stride;
  int64_t results, checked; // `checked` is the launch whose result is being read
} timing;

static uint64_t aligned(uint64_t bytes) {
  return (bytes + LG_ALIGNMENT - 1) / LG_ALIGNMENT * LG_ALIGNMENT;
}

static bool reserve(lg_device *device, lg_buffer *buffer, uint64_t size, lg_problem *problem) {
  if (size <= buffer->size)
    return true;
  lg_buffer_free(device, *buffer);
  *buffer = (lg_buffer){0};
  return lg_succeeded(lg_buffer_allocate(device, size, buffer), problem);
}

static uint64_t result_offset(const timing *t, int64_t index) {
  return (uint64_t)(index % t->results) * t->result_stride;
}

static void point_at(const timing *t, int64_t index) {
  for (int i = 0; lg_trial_weights(t->trial, i); i++) {
    lg_tensor *weights = &lg_trial_weights(t->trial, i)->tensor;
    weights->buffer = t->bench->copies;
    weights->offset = (uint64_t)(index % t->cycle.copies) * t->copy_stride + t->offsets[i];
  }
  lg_trial_follow_keys(t->trial);
  t->trial->dst.tensor.buffer = t->bench->results;
  t->trial->dst.tensor.offset = result_offset(t, index);
}

static bool write_copies(const timing *t, lg_problem *problem) {
  lg_bench *bench = t->bench;
  if (!reserve(bench->rig->device, &bench->copies, t->copy_stride * (uint64_t)t->cycle.copies, problem))
    return false;
  for (int64_t copy = 0; copy < (bench->cuda ? 1 : t->cycle.copies); copy++) {
    point_at(t, copy);
    for (int i = 0; lg_trial_weights(t->trial, i); i++)
      if (!lg_input_write_whole(bench->rig, lg_trial_weights(t->trial, i), problem))
        return false;
  }
  for (int64_t done = 1; bench->cuda && done < t->cycle.copies; done *= 2) {
    int64_t more = t->cycle.copies - done < done ? t->cycle.copies - done : done;
    if (!lg_cuda_copy(bench->cuda, bench->copies, done * t->copy_stride, 0, more * t->copy_stride, problem))
      return false;
  }
  return lg_succeeded(lg_device_synchronize(bench->rig->device), problem);
}

static bool prepare(timing *t, lg_problem *problem) {
  lg_bench *bench = t->bench;
  lg_rig *rig = bench->rig;
  t->cycle = lg_weights_cycle(rig->device, t->trial, bench->cold_bytes);
  for (int i = 0; lg_trial_weights(t->trial, i); i++) {
    t->offsets[i] = t->copy_stride;
    t->copy_stride += aligned(lg_input_span(lg_trial_weights(t->trial, i)));
  }
  uint64_t floor_bytes = aligned(lg_trial_usage(t->trial).bytes); // which it reads from one copy
  t->copy_stride = t->copy_stride > floor_bytes ? t->copy_stride : floor_bytes;
  t->result_stride = aligned(lg_input_span(&t->trial->dst));
  if (!t->result_stride)
    return lg_problem_set(problem, "the result is empty");
  t->results = (int64_t)(most_result_bytes / t->result_stride) + 1;
  t->results = t->results < t->cycle.ops ? t->results : t->cycle.ops;

  if (!lg_weights_key_update(&bench->key, t->trial, t->cycle)) {
    bench->floor_us = 0;
    if (!write_copies(t, problem)) {
      bench->key = (lg_weights_key){0};
      return false;
    }
  }
  if (!reserve(rig->device, &bench->results, t->result_stride * (uint64_t)t->results, problem))
    return false;
  point_at(t, 0);
  lg_op op = lg_trial_op(t->trial);
  uint64_t workspace;
  return lg_succeeded(lg_workspace_size(rig->context, &op, &workspace), problem) &&
         reserve(rig->device, &bench->workspace, workspace, problem) && lg_trial_place(rig, t->trial, problem) &&
         (!workspace || lg_succeeded(lg_buffer_fill(rig->device, bench->workspace, 0, LG_POISON, workspace), problem));
}

static bool launch(void *context, int64_t index, lg_problem *problem) {
  const timing *t = context;
  point_at(t, index);
  return t->contender.launch(t->contender.context, t->trial, problem);
}

static bool wait_for_all(void *context, lg_problem *problem) {
  return lg_succeeded(lg_device_synchronize(((timing *)context)->bench->rig->device), problem);
}

static bool read_result(void *context, uint64_t offset, void *into, size_t size, lg_problem *problem) {
  const timing *t = context;
  offset += result_offset(t, t->checked);
  return lg_succeeded(lg_buffer_read(t->bench->rig->device, t->bench->results, offset, into, size), problem);
}

static bool poison(const timing *t, int64_t index, lg_problem *problem) {
  const lg_bench *bench = t->bench;
  return lg_succeeded(
      lg_buffer_fill(bench->rig->device, bench->results, result_offset(t, index), LG_POISON, t->result_stride),
      problem);
}

static bool compare(timing *t, int64_t index, double *nmse, lg_problem *problem) {
  t->checked = index;
  return lg_bench_compare(t->trial, read_result, t, nmse, problem);
}

static bool time_launches(timing *t, double *us, lg_problem *problem) {
  const lg_bench *bench = t->bench;
  if (bench->cuda)
    return lg_cuda_time(bench->cuda, launch, t, t->cycle.ops, bench->sustain_ms, us, problem);
  lg_recording *recording = NULL; // only CUDA has other contenders than our own kernels
  bool ok = lg_succeeded(lg_recording_create(bench->rig->device, &recording), problem);
  for (int64_t i = 0; ok && i < t->cycle.ops; i++) {
    point_at(t, i);
    lg_op op = lg_trial_op(t->trial);
    ok = lg_succeeded(lg_recording_add(recording, bench->rig->context, &op, bench->workspace, 0), problem);
  }
  ok = ok && lg_replay_time_recording(bench->rig->device, recording, t->cycle.ops, bench->sustain_ms, us, problem);
  lg_recording_destroy(recording);
  return ok;
}

// The floor is measured once for all the trials that read the same bytes.
static bool time_floor(const timing *t, lg_problem *problem) {
  lg_bench *bench = t->bench;
  lg_floor_reads reads = {bench->copies, t->copy_stride, lg_trial_usage(t->trial).bytes, t->cycle.copies};
  if (bench->wants_floor && (bench->floor_us == 0 || bench->floor_bytes != reads.bytes)) {
    lg_device *device = bench->rig->device;
    bool ok = bench->cuda ? (bench->floor || lg_floor_load(device, &bench->floor, problem)) &&
                                lg_floor_time(device, bench->cuda, bench->floor, reads, &bench->floor_us, problem)
                          : lg_floor_time_by_op(bench->rig, reads, &bench->floor_us, problem);
    if (!ok)
      return false;
  }
  bench->floor_bytes = reads.bytes;
  return true;
}

bool lg_bench_time_contender(lg_bench *bench, lg_trial *trial, lg_contender contender, lg_figures *figures,
                             lg_problem *problem) {
  lg_device *device = bench->rig->device;
  if (!bench->cuda && lg_device_describe(device)->kind == LG_DEVICE_CUDA &&
      !(bench->cuda = lg_cuda_extras_open(device, problem)))
    return false;
  timing t = {.bench = bench, .trial = trial, .contender = contender};
  // A launch alone is checked before the timing, and the last of the overlapping ones after it.
  if (!prepare(&t, problem) || !poison(&t, 0, problem) || !launch(&t, 0, problem) || !wait_for_all(&t, problem) ||
      !compare(&t, 0, &figures->nmse, problem) || !poison(&t, t.cycle.ops - 1, problem) ||
      !time_launches(&t, &figures->us, problem))
    return false;
  if (!compare(&t, t.cycle.ops - 1, NULL, problem))
    return lg_problem_set(problem, "right when launched alone, but among other launches %s", problem->text);
  if (!time_floor(&t, problem))
    return false;
  figures->floor_us = bench->floor_us;
  figures->cycle = t.cycle;
  return true;
}

static bool launch_ours(void *context, const lg_trial *trial, lg_problem *problem) {
  const lg_bench *bench = context;
  lg_op op = lg_trial_op(trial);
  return lg_succeeded(lg_launch(bench->rig->context, &op, bench->workspace, 0), problem);
}

bool lg_bench_time(lg_bench *bench, lg_trial *trial, lg_figures *figures, lg_problem *problem) {
  return lg_bench_time_contender(bench, trial, (lg_contender){launch_ours, bench}, figures, problem);
}
