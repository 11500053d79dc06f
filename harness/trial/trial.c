#include "trial/trial.h"

#include "trial/product_reference.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { GUARD_BYTES = 256 }; // after the result, to catch on hardware what the simulator would

lg_input *lg_trial_operand(lg_trial *trial, lg_operand operand) {
  return operand == LG_DST ? &trial->dst : operand == LG_ADDEND ? &trial->addend : &trial->src[operand];
}

// LG_DST if there is none.
static lg_operand shared_operand(const lg_trial *trial) {
  for (lg_operand i = 0; trial->in_place && i < LG_DST; i++)
    if (trial->op->operands[i].traits & LG_MAY_BE_DST && (i == LG_ADDEND ? trial->addend : trial->src[i]).layout)
      return i;
  return LG_DST;
}

lg_input *lg_trial_shared(lg_trial *trial) {
  return shared_operand(trial) == LG_DST ? NULL : lg_trial_operand(trial, shared_operand(trial));
}

void lg_trial_set_params(lg_trial *trial, const lg_param ggml_op_params[LG_MAX_PARAMS]) {
  lg_op op = {0};
  lg_op_set_params(&op, trial->op, ggml_op_params);
  trial->scale = op.scale;
  trial->max_bias = op.max_bias;
  trial->softcap = op.softcap;
  memcpy(trial->params, ggml_op_params, sizeof trial->params);
}

const lg_format_facts *lg_plain_layout(const lg_plain_type *type) {
  lg_format_facts *layout = lg_keep(1, sizeof *layout);
  *layout = (lg_format_facts){.type = type->id, .block_weights = type->block_weights, .block_bytes = type->block_bytes};
  snprintf(layout->name, sizeof layout->name, "%s", type->name);
  return layout;
}

const lg_format_facts *lg_trial_usual_layout(const lg_trial *trial, const lg_signatures *ops, lg_operand operand) {
  const lg_operand_rule *rule = &trial->op->operands[operand];
  const lg_format_facts *first = trial->src[LG_SRC0].layout;
  if (operand == LG_DST && first && lg_operand_plain_type(ops, rule, first->type))
    return first;
  return rule->plain_types ? lg_plain_layout(&ops->types[__builtin_ctz(rule->plain_types)]) : NULL;
}

bool lg_trial_shape_result(lg_trial *trial, const lg_format_facts *layout, const int64_t usual[4],
                           lg_problem *problem) {
  int64_t ne[4];
  memcpy(ne, usual, sizeof ne);
  lg_input_shape(&trial->dst, layout, ne);
  lg_op op = lg_trial_op(trial);
  if (!lg_succeeded(lg_op_result_shape(trial->op, &op, ne), problem))
    return false;
  lg_input_shape(&trial->dst, layout, ne);
  return true;
}

lg_op lg_trial_op(const lg_trial *trial) {
  lg_op op = {.kind = trial->op->kind,
              .dst = &trial->dst.tensor,
              .scale = trial->scale,
              .max_bias = trial->max_bias,
              .softcap = trial->softcap};
  memcpy(op.params, trial->params, sizeof op.params);
  lg_operand shared = shared_operand(trial);
  for (lg_operand i = 0; i < LG_ADDEND; i++)
    op.src[i] = i == shared ? op.dst : trial->src[i].layout ? &trial->src[i].tensor : NULL;
  if (trial->addend.layout)
    op.addend = shared == LG_ADDEND ? op.dst : &trial->addend.tensor;
  if (trial->op->family == LG_FAMILY_ROWS || trial->op->family == LG_FAMILY_PRODUCT)
    op.flags = LG_CONSTANT_WEIGHTS; // writes to a buffer are complete on return
  return op;
}

lg_need lg_trial_need(const lg_signatures *ops, lg_trial *trial) {
  lg_need need = {.op = trial->op->name};
  for (lg_operand i = 0; i <= LG_DST; i++) {
    const lg_operand_rule *rule = &trial->op->operands[i];
    const lg_format_facts *layout = lg_trial_operand(trial, i)->layout;
    if (layout && rule->format != LG_NO_FORMAT && !lg_operand_plain_type(ops, rule, layout->type))
      *(rule->format == LG_FIRST_FORMAT ? &need.format : &need.second) = layout;
  }
  return need;
}

static bool place(lg_rig *rig, lg_input *input, lg_problem *problem) {
  return !input->layout || input->tensor.buffer.handle || lg_input_place(rig, input, problem);
}

static bool lies_in_keys(const lg_trial *trial, int source) {
  return trial->values_in_keys && source == LG_SRC2;
}

void lg_trial_follow_keys(lg_trial *trial) {
  lg_tensor view = trial->src[LG_SRC1].tensor, *values = &trial->src[LG_SRC2].tensor;
  view.ne[0] = values->ne[0];
  if (trial->values_in_keys)
    *values = view;
}

bool lg_trial_place(lg_rig *rig, lg_trial *trial, lg_problem *problem) {
  for (lg_operand i = 0; i < LG_DST; i++)
    if (i != shared_operand(trial) && !lies_in_keys(trial, (int)i) && !place(rig, lg_trial_operand(trial, i), problem))
      return false;
  lg_trial_follow_keys(trial);
  return true;
}

static bool allocate_poisoned(lg_rig *rig, uint64_t size, lg_buffer *buffer, lg_problem *problem) {
  return size == 0 || ((buffer->handle || lg_succeeded(lg_buffer_allocate(rig->device, size, buffer), problem)) &&
                       lg_succeeded(lg_buffer_fill(rig->device, *buffer, 0, LG_POISON, size), problem));
}

static bool prepare_result(lg_rig *rig, lg_trial *trial, lg_problem *problem) {
  lg_input *dst = &trial->dst;
  bool ok = allocate_poisoned(rig, lg_input_extent(dst) + GUARD_BYTES, &dst->owned, problem);
  dst->tensor.buffer = dst->owned;
  lg_input contents = lg_trial_shared(trial) ? *lg_trial_shared(trial) : *dst;
  contents.tensor = dst->tensor;
  return ok && (!contents.bytes || lg_input_write_whole(rig, &contents, problem));
}

// The simulator keeps the operands in the host's memory, with as much again to find races. Without this check, a trial
// that is far too large would run until the system killed it.
static bool fits_host(const lg_rig *rig, const lg_trial *trial, lg_problem *problem) {
  double bytes = (double)lg_input_extent(&trial->dst), room = (double)sysconf(_SC_PHYS_PAGES) * (double)getpagesize();
  for (const lg_input *input = trial->src; input < trial->src + LG_MAX_SOURCES; input++)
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
  if (!ok && rig->recover) // one kernel's fault need not fail the trials after it
    rig->recover();
  lg_buffer_free(rig->device, workspace);
  return ok;
}

void *lg_trial_result(lg_rig *rig, const lg_trial *trial, lg_problem *problem) {
  return lg_input_read_back(rig, &trial->dst, problem);
}

bool lg_trial_writes(lg_trial *trial, lg_operand operand) {
  return lg_trial_operand(trial, operand)->layout && lg_signature_writes(trial->op, operand);
}

void lg_trial_free(lg_rig *rig, lg_trial *trial) {
  for (lg_operand i = 0; i <= LG_DST; i++)
    lg_input_free(rig, lg_trial_operand(trial, i));
  lg_products_free(trial->products);
  *trial = (lg_trial){0};
}

lg_input *lg_trial_weights(lg_trial *trial, int which) {
  for (int i = 0; i < LG_MAX_SOURCES; i++)
    if (trial->src[i].layout && (trial->declared || trial->op->operands[i].format != LG_NO_FORMAT) &&
        !lies_in_keys(trial, i) && !which--)
      return &trial->src[i];
  return NULL;
}

lg_input *lg_trial_named(lg_trial *trial, const char *name) {
  int i = lg_op_operand_named(trial->op, name);
  return i >= 0 && i < LG_MAX_SOURCES && trial->src[i].layout ? &trial->src[i] : NULL;
}

lg_param *lg_trial_param(lg_trial *trial, const char *name) {
  const lg_param_rule *rule = trial->op->params;
  while (strcmp(rule->name, name) != 0)
    rule++;
  return &trial->params[rule->word];
}

lg_input *lg_trial_ids(lg_trial *trial) {
  return lg_trial_named(trial, "ids");
}

const char *lg_trial_choice(const lg_rig *rig, const lg_trial *trial) {
  lg_op op = lg_trial_op(trial);
  lg_schedule schedule;
  if (lg_planner_schedule(lg_context_planner(rig->context), &op, &schedule) != LG_OK)
    return NULL;
  return schedule.composed ? "composed" : schedule.choice;
}
