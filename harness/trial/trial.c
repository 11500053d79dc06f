#include "trial/trial.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { GUARD_BYTES = 256 }; // after the result, to catch on hardware what the simulator would

void lg_trial_shape_result(lg_trial *trial) {
  const int64_t *a = trial->src[0].tensor.ne, *b = trial->src[1].tensor.ne;
  const lg_input *ids = lg_trial_ids(trial);
  const lg_format_facts *f32 = lg_gguf_plain_type(LG_TYPE_F32);
  if (trial->kind == LG_OP_GET_ROWS)
    lg_input_shape(&trial->dst, f32, (int64_t[]){a[0], b[0], b[1], b[2]});
  else if (trial->kind == LG_OP_FLASH_ATTN_EXT)
    lg_input_shape(&trial->dst, f32, (int64_t[]){trial->src[2].tensor.ne[0], a[2], a[1], a[3]});
  else if (ids->layout)
    lg_input_shape(&trial->dst, f32, (int64_t[]){a[1], ids->tensor.ne[0], b[2], 1});
  else
    lg_input_shape(&trial->dst, f32, (int64_t[]){a[1], b[1], b[2], b[3]});
}

lg_op lg_trial_op(const lg_trial *trial) {
  lg_op op = {.kind = trial->kind,
              .dst = &trial->dst.tensor,
              .scale = trial->scale,
              .max_bias = trial->max_bias,
              .softcap = trial->softcap};
  for (int i = 0; i < 5; i++)
    op.src[i] = trial->src[i].layout ? &trial->src[i].tensor : NULL;
  if (trial->addend.layout)
    op.addend = trial->in_place ? op.dst : &trial->addend.tensor;
  if (trial->kind != LG_OP_FLASH_ATTN_EXT) // writes to a buffer are complete on return
    op.flags = LG_CONSTANT_WEIGHTS;
  return op;
}

static bool place(lg_rig *rig, lg_input *input, lg_problem *problem) {
  return !input->layout || input->tensor.buffer.handle || lg_input_place(rig, input, problem);
}

bool lg_trial_place(lg_rig *rig, lg_trial *trial, lg_problem *problem) {
  for (int i = 0; i < 5; i++)
    if (!place(rig, &trial->src[i], problem))
      return false;
  return trial->in_place || place(rig, &trial->addend, problem);
}

static bool allocate_poisoned(lg_rig *rig, uint64_t size, lg_buffer *buffer, lg_problem *problem) {
  return size == 0 || ((buffer->handle || lg_succeeded(lg_buffer_allocate(rig->device, size, buffer), problem)) &&
                       lg_succeeded(lg_buffer_fill(rig->device, *buffer, 0, LG_POISON, size), problem));
}

static bool prepare_result(lg_rig *rig, lg_trial *trial, lg_problem *problem) {
  lg_input *dst = &trial->dst;
  bool ok = allocate_poisoned(rig, lg_input_extent(dst) + GUARD_BYTES, &dst->owned, problem);
  dst->tensor.buffer = dst->owned;
  for (int64_t row = 0; ok && trial->in_place && row < lg_input_rows(dst); row++)
    ok = lg_succeeded(lg_buffer_write(rig->device, dst->owned, lg_input_row_offset(dst, row),
                                      lg_input_values(&trial->addend, row), lg_input_row_bytes(dst)),
                      problem);
  return ok;
}

// The simulator keeps the operands in the host's memory, with as much again to find races. Without this check, a trial
// that is far too large would run until the system killed it.
static bool fits_host(const lg_rig *rig, const lg_trial *trial, lg_problem *problem) {
  double bytes = (double)lg_input_extent(&trial->dst), room = (double)sysconf(_SC_PHYS_PAGES) * (double)getpagesize();
  for (const lg_input *input = trial->src; input < trial->src + 5; input++)
    if (input->layout && !input->tensor.buffer.handle)
      bytes += (double)lg_input_extent(input);
  return !rig->take_counts || 2 * bytes <= room ||
         lg_problem_set(problem,
                        "the operands take %.1f GiB, and the simulator's limit is half of this machine's %.1f GiB",
                        bytes / 0x1p30, room / 0x1p30);
}

bool lg_trial_run(lg_rig *rig, lg_trial *trial, lg_problem *problem) {
  lg_op op = lg_trial_op(trial);
  uint64_t workspace_bytes;
  lg_buffer workspace = {0};
  bool ok = lg_succeeded(lg_workspace_size(rig->context, &op, &workspace_bytes), problem) &&
            fits_host(rig, trial, problem) && lg_trial_place(rig, trial, problem) &&
            allocate_poisoned(rig, workspace_bytes, &workspace, problem) && prepare_result(rig, trial, problem) &&
            lg_succeeded(lg_launch(rig->context, &op, workspace, 0), problem) &&
            lg_succeeded(lg_device_synchronize(rig->device), problem);
  lg_buffer_free(rig->device, workspace);
  return ok;
}

float *lg_trial_result(lg_rig *rig, const lg_trial *trial, lg_problem *problem) {
  const lg_input *dst = &trial->dst;
  size_t size = dst->owned.size, row_bytes = lg_input_row_bytes(dst);
  uint8_t *image = lg_must_allocate(size, 1);
  float *result = lg_must_allocate((size_t)(lg_input_rows(dst) * dst->tensor.ne[0]), sizeof *result);
  bool ok = lg_succeeded(lg_buffer_read(rig->device, dst->owned, 0, image, size), problem);
  for (int64_t row = 0; row_bytes && row < lg_input_rows(dst); row++) {
    memcpy(result + row * dst->tensor.ne[0], image + lg_input_row_offset(dst, row), row_bytes);
    memset(image + lg_input_row_offset(dst, row), LG_POISON, row_bytes);
  }
  for (size_t i = 0; ok && i < size; i++)
    if (image[i] != LG_POISON)
      ok = lg_problem_set(problem, "byte %zu of the result's buffer was written, but is no part of the result", i);
  free(image);
  if (ok)
    return result;
  free(result);
  return NULL;
}

void lg_trial_free(lg_rig *rig, lg_trial *trial) {
  for (int i = 0; i < 5; i++)
    lg_input_free(rig, &trial->src[i]);
  lg_input_free(rig, &trial->addend);
  lg_input_free(rig, &trial->dst);
  free(trial->products[0]);
  free(trial->products[1]);
  *trial = (lg_trial){0};
}

lg_input *lg_trial_weights(lg_trial *trial, int which) {
  if (which == 0)
    return &trial->src[trial->kind == LG_OP_FLASH_ATTN_EXT ? LG_SRC1 : LG_SRC0];
  return lg_op_has_second(trial->kind) ? &trial->src[LG_SRC2] : NULL;
}

lg_input *lg_trial_ids(lg_trial *trial) {
  return &trial->src[trial->kind == LG_OP_GET_ROWS ? LG_SRC1 : lg_op_has_second(trial->kind) ? LG_SRC3 : LG_SRC2];
}

const char *lg_trial_choice(const lg_rig *rig, const lg_trial *trial) {
  lg_op op = lg_trial_op(trial);
  lg_schedule schedule;
  if (lg_planner_schedule(lg_context_planner(rig->context), &op, &schedule) != LG_OK)
    return NULL;
  return schedule.composed ? "composed" : schedule.choice;
}
