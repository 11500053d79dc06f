// Where an op's operands lie: within their buffers, aligned, and apart.
#include "op.h"

#include <inttypes.h>

static lg_rt_span span_at(const lg_rt_machine *machine, lg_buffer buffer, uint64_t offset, uint64_t size) {
  if (machine->handles_are_addresses)
    return (lg_rt_span){NULL, (uintptr_t)buffer.handle + offset, size, buffer.handle != NULL};
  return (lg_rt_span){buffer.handle, offset, size, buffer.handle != NULL};
}

static lg_status check_fit(const char *name, lg_buffer buffer, uint64_t offset, uint64_t size) {
  if (offset <= buffer.size && size <= buffer.size - offset)
    return LG_OK;
  return lg_rt_fail(LG_INVALID, "%s needs %" PRIu64 " bytes at offset %" PRIu64 ", and its buffer has %" PRIu64, name,
                    size, offset, buffer.size);
}

// `unit` is the alignment that the type has in C; 1 for a format, whose plan knows its own.
static lg_status measure(lg_rt_operand *operand, const lg_rt_machine *machine, const lg_format_facts *format,
                         uint64_t unit) {
  const lg_tensor *tensor = operand->tensor;
  const char *name = lg_rt_operand_names[operand->origin];
  uint64_t blocks = (uint64_t)tensor->ne[0] / format->block_weights;
  if (tensor->ne[0] % format->block_weights)
    return lg_rt_fail(LG_UNSUPPORTED, "%s has rows of %" PRId64 ", which are not whole blocks of %u", name,
                      tensor->ne[0], format->block_weights);
  // Only single numbers may have gaps between them, where their plan allows it.
  if (format->block_weights > 1 ? tensor->nb[0] != format->block_bytes
                                : blocks > 1 && tensor->nb[0] < format->block_bytes)
    return lg_rt_fail(LG_UNSUPPORTED, "%s.nb0 is %" PRIu64 ", and its type's blocks have %u bytes", name, tensor->nb[0],
                      format->block_bytes);
  uint64_t size = (uint64_t)format->header_bytes + format->block_bytes, strides = 0;
  bool too_large = false;
  for (int i = 0; i < 4; i++) {
    uint64_t steps = (i ? (uint64_t)tensor->ne[i] : blocks) - 1, stride = tensor->nb[i], reach;
    too_large |= __builtin_mul_overflow(steps, stride, &reach);
    too_large |= __builtin_add_overflow(size, reach, &size) || stride > INT64_MAX;
    strides |= steps ? stride : 0;
  }
  if (too_large || size > INT64_MAX)
    return lg_rt_fail(LG_INVALID, "%s spans more bytes than can be addressed", name);
  if (tensor->buffer.handle)
    LG_RT_TRY(check_fit(name, tensor->buffer, tensor->offset, size));
  operand->span = span_at(machine, tensor->buffer, tensor->offset, size);
  operand->layout = (lg_rt_layout){{blocks, (uint64_t)tensor->ne[1], (uint64_t)tensor->ne[2], (uint64_t)tensor->ne[3]},
                                   (uint64_t)format->header_bytes + format->block_bytes};
  if ((operand->span.start | strides) & (unit - 1))
    return lg_rt_fail(LG_UNSUPPORTED, "%s has an offset or a stride that is not a multiple of %" PRIu64, name, unit);
  return LG_OK;
}

// Each dimension must step past all that those with smaller strides cover.
static bool elements_distinct(const lg_rt_operand *operand) {
  const uint64_t *counts = operand->layout.counts, *nb = operand->tensor->nb;
  for (int i = 0; i < 4; i++) {
    if (counts[i] == 1)
      continue;
    uint64_t covered = operand->layout.bytes;
    for (int j = 0; j < 4; j++)
      if (j != i && nb[j] <= nb[i])
        covered += (counts[j] - 1) * nb[j];
    if (nb[i] < covered)
      return false;
  }
  return true;
}

static bool same_sizes_and_strides(const lg_tensor *a, const lg_tensor *b) {
  for (int i = 0; i < 4; i++)
    if (a->ne[i] != b->ne[i] || (a->ne[i] > 1 && a->nb[i] != b->nb[i]))
      return false;
  return true;
}

bool lg_rt_same_layout(const lg_tensor *a, const lg_tensor *b) {
  return a->type == b->type && same_sizes_and_strides(a, b);
}

static bool same_elements(const lg_rt_operand *a, const lg_rt_operand *b) {
  return same_sizes_and_strides(a->tensor, b->tensor) && a->span.start == b->span.start && a->span.size == b->span.size;
}

// How far the operand's bytes reach from its start, counted modulo `period`.
static uint64_t reach_within(const lg_rt_operand *operand, uint64_t period) {
  uint64_t reach = operand->layout.bytes;
  for (int i = 0; i < 4; i++)
    reach += (operand->layout.counts[i] - 1) * (operand->tensor->nb[i] % period);
  return reach;
}

// Views of one tensor may take turns without meeting, as the two halves of its rows do.
static bool interleaved(const lg_rt_operand *source, const lg_rt_operand *dst) {
  for (int i = 0; i < 4; i++) {
    uint64_t period = dst->tensor->nb[i];
    if (dst->layout.counts[i] == 1)
      continue;
    uint64_t ahead = (source->span.start % period + period - dst->span.start % period) % period;
    if (reach_within(dst, period) <= ahead && reach_within(source, period) <= period - ahead)
      return true;
  }
  return false;
}

static lg_status measure_operand(lg_rt_call *call, lg_operand i, const lg_plan_info *plan) {
  lg_rt_operand *operand = &call->operands[i];
  const lg_operand_rule *rule = &call->signature->operands[i];
  const char *name = lg_rt_operand_names[operand->origin];
  if (lg_rt_tensor_empty(operand->tensor)) {
    operand->span = (lg_rt_span){.placed = true};
    return rule->traits & LG_MAY_BE_EMPTY ? LG_OK
                                          : lg_rt_fail(LG_UNSUPPORTED, "%s is empty, and the result is not", name);
  }
  const lg_plain_type *plain = lg_operand_plain_type(call->signatures, rule, operand->tensor->type);
  if (plain)
    return measure(operand, call->machine,
                   &(lg_format_facts){.block_weights = plain->block_weights, .block_bytes = plain->block_bytes},
                   plain->alignment);
  const lg_format_facts *format = rule->format == LG_SECOND_FORMAT ? &plan->second : &plan->format;
  if (format->type < 0 || format->type != operand->tensor->type)
    return lg_rt_fail(LG_UNSUPPORTED, "%s has ggml type %d, and the op's plan is for type %d", name,
                      operand->tensor->type, format->type);
  return measure(operand, call->machine, format, 1);
}

static lg_status check_result(const lg_rt_call *call, lg_operand written) {
  const lg_rt_operand *result = &call->operands[written];
  const char *name = lg_rt_operand_names[result->origin];
  if (!elements_distinct(result))
    return lg_rt_fail(LG_INVALID, "%s's strides make its elements overlap", name);
  for (lg_operand i = 0; i < LG_DST; i++) {
    const lg_rt_operand *other = &call->operands[i];
    bool may_be = written == LG_DST && call->signature->operands[i].traits & LG_MAY_BE_DST;
    if (i != written && lg_rt_spans_overlap(other->span, result->span) && !(may_be && same_elements(other, result)) &&
        !interleaved(other, result))
      return lg_rt_fail(LG_UNSUPPORTED, "%s overlaps %s", name, lg_rt_operand_names[other->origin]);
  }
  return LG_OK;
}

lg_status lg_rt_call_measure(lg_rt_call *call, const lg_plan_info *plan) {
  for (lg_operand i = 0; i <= LG_DST; i++)
    if (call->operands[i].tensor)
      LG_RT_TRY(measure_operand(call, i, plan));
  for (lg_operand i = 0; i <= LG_DST; i++)
    if (call->operands[i].span.size && lg_signature_writes(call->signature, i))
      LG_RT_TRY(check_result(call, i));
  return LG_OK;
}

lg_status lg_rt_call_check_workspace(const lg_rt_call *call, lg_buffer workspace, uint64_t offset, uint64_t bytes) {
  if (!workspace.handle)
    return lg_rt_fail(LG_INVALID, "this op needs a workspace of %" PRIu64 " bytes", bytes);
  LG_RT_TRY(check_fit("the workspace", workspace, offset, bytes));
  lg_rt_span span = span_at(call->machine, workspace, offset, bytes);
  if (span.start % LG_ALIGNMENT)
    return lg_rt_fail(LG_INVALID, "the workspace does not start on a %d-byte boundary", LG_ALIGNMENT);
  for (lg_operand i = 0; i <= LG_DST; i++)
    if (lg_rt_spans_overlap(call->operands[i].span, span))
      return lg_rt_fail(LG_INVALID, "the workspace overlaps %s", lg_rt_operand_names[i]);
  return LG_OK;
}
