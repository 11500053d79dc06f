#include "op.h"

#include <inttypes.h>
#include <string.h>

const char *const lg_rt_op_names[] = {"get_rows", "mul_mat", "mul_mat_id", "mul_mat_swiglu", "flash_attn_ext"};
const char *const lg_rt_operand_names[] = {"src0", "src1", "src2", "src3", "src4", "addend", "dst", "workspace"};

const char *lg_op_name(lg_op_kind kind) {
  return (unsigned)kind < LG_OP_COUNT ? lg_rt_op_names[kind] : "?";
}

bool lg_op_has_second(lg_op_kind kind) {
  return kind == LG_OP_MUL_MAT_SWIGLU || kind == LG_OP_FLASH_ATTN_EXT;
}

typedef enum { UNUSED, WEIGHTS, ACTIVATIONS, FLOATS, HALVES, IDS, OPTIONAL = 8 } role;

static const unsigned char roles[LG_OP_COUNT][LG_RT_OPERAND_COUNT] = {
    [LG_OP_GET_ROWS] = {WEIGHTS, IDS, [LG_DST] = FLOATS},
    [LG_OP_MUL_MAT] = {WEIGHTS, ACTIVATIONS, [LG_ADDEND] = FLOATS | OPTIONAL, FLOATS},
    [LG_OP_MUL_MAT_ID] = {WEIGHTS, ACTIVATIONS, IDS, [LG_ADDEND] = FLOATS | OPTIONAL, FLOATS},
    [LG_OP_MUL_MAT_SWIGLU] = {WEIGHTS, ACTIVATIONS, WEIGHTS, IDS | OPTIONAL, [LG_DST] = FLOATS},
    [LG_OP_FLASH_ATTN_EXT] = {FLOATS, WEIGHTS, WEIGHTS, HALVES | OPTIONAL, FLOATS | OPTIONAL, [LG_DST] = FLOATS},
};

bool lg_rt_tensor_empty(const lg_tensor *tensor) {
  return !tensor->ne[0] || !tensor->ne[1] || !tensor->ne[2] || !tensor->ne[3];
}

// NULL if the type suits the role, else the types that do.
static const char *types_wanted(role wanted, int32_t type) {
  switch (wanted) {
  case ACTIVATIONS:
    return type == LG_TYPE_F32 || type == LG_TYPE_Q8_1 ? NULL : "f32 or q8_1";
  case FLOATS:
    return type == LG_TYPE_F32 ? NULL : "f32";
  case HALVES:
    return type == LG_TYPE_F16 ? NULL : "f16";
  case IDS:
    return type == LG_TYPE_I32 ? NULL : "i32";
  default:
    return NULL;
  }
}

static lg_status check_operand(const lg_tensor *tensor, unsigned wanted, const char *name) {
  if (!tensor)
    return wanted == UNUSED || wanted & OPTIONAL ? LG_OK : lg_rt_fail(LG_INVALID, "%s is missing", name);
  if (wanted == UNUSED)
    return lg_rt_fail(LG_INVALID, "this op takes no %s", name);
  if ((tensor->ne[0] | tensor->ne[1] | tensor->ne[2] | tensor->ne[3]) < 0)
    return lg_rt_fail(LG_INVALID, "%s has a negative size", name);
  const char *types = types_wanted((role)(wanted & ~OPTIONAL), tensor->type);
  return types ? lg_rt_fail(LG_UNSUPPORTED, "%s has ggml type %d, not %s", name, tensor->type, types) : LG_OK;
}

#define SHAPE "[%" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64 "]"

static lg_status expect_shape(const lg_tensor *tensor, const char *name, int64_t a, int64_t b, int64_t c, int64_t d) {
  const int64_t *ne = tensor->ne;
  if (ne[0] == a && ne[1] == b && ne[2] == c && ne[3] == d)
    return LG_OK;
  return lg_rt_fail(LG_INVALID, "%s is " SHAPE ", and the other operands call for " SHAPE, name, ne[0], ne[1], ne[2],
                    ne[3], a, b, c, d);
}

static lg_status expect_multiple(const char *what, int64_t count, const char *of_what, int64_t part) {
  if (count == part || (part && count % part == 0))
    return LG_OK;
  return lg_rt_fail(LG_INVALID, "%s (%" PRId64 ") is not a multiple of %s (%" PRId64 ")", what, count, of_what, part);
}

static lg_status check_get_rows(const lg_op *op) {
  const int64_t *table = op->src[0]->ne, count = op->src[1]->ne[0];
  LG_RT_TRY(expect_shape(op->src[1], "src1", count, table[2], table[3], 1));
  return expect_shape(op->dst, "dst", table[0], count, table[2], table[3]);
}

static lg_status check_product(const lg_op *op, lg_operand ids_operand) {
  const int64_t *w = op->src[0]->ne, *x = op->src[1]->ne;
  const lg_tensor *ids = op->src[ids_operand];
  LG_RT_TRY(expect_shape(op->src[1], "src1", w[0], x[1], x[2], ids ? 1 : x[3]));
  if (!ids) {
    LG_RT_TRY(expect_multiple("src1.ne2", x[2], "src0.ne2", w[2]));
    LG_RT_TRY(expect_multiple("src1.ne3", x[3], "src0.ne3", w[3]));
    return expect_shape(op->dst, "dst", w[1], x[1], x[2], x[3]);
  }
  LG_RT_TRY(expect_shape(op->src[0], "src0", w[0], w[1], w[2], 1));
  LG_RT_TRY(expect_shape(ids, lg_rt_operand_names[ids_operand], ids->ne[0], x[2], 1, 1));
  LG_RT_TRY(expect_multiple("the number of experts used", ids->ne[0], "src1.ne1", x[1]));
  return expect_shape(op->dst, "dst", w[1], ids->ne[0], x[2], 1);
}

static lg_status check_broadcast(const lg_tensor *tensor, const char *name, int dimension, int64_t full) {
  int64_t size = tensor->ne[dimension];
  if (size == full || size == 1)
    return LG_OK;
  // ggml repeats any size that divides the full one.
  return lg_rt_fail(size && full % size == 0 ? LG_UNSUPPORTED : LG_INVALID,
                    "%s.ne%d is %" PRId64 ", which is neither 1 nor %" PRId64, name, dimension, size, full);
}

static lg_status check_attention(const lg_op *op) {
  const int64_t *q = op->src[0]->ne, *k = op->src[1]->ne, *v = op->src[2]->ne;
  const lg_tensor *mask = op->src[3], *sinks = op->src[4];
  LG_RT_TRY(expect_shape(op->src[1], "src1", q[0], k[1], k[2], q[3]));
  LG_RT_TRY(expect_shape(op->src[2], "src2", v[0], k[1], k[2], k[3]));
  LG_RT_TRY(expect_multiple("the number of query heads", q[2], "that of KV heads", k[2]));
  if (mask) {
    LG_RT_TRY(expect_shape(mask, "src3", k[1], mask->ne[1] > q[1] ? mask->ne[1] : q[1], mask->ne[2], mask->ne[3]));
    LG_RT_TRY(check_broadcast(mask, "src3", 2, q[2]));
    LG_RT_TRY(check_broadcast(mask, "src3", 3, q[3]));
  }
  if (sinks)
    LG_RT_TRY(expect_shape(sinks, "src4", q[2], 1, 1, 1));
  return expect_shape(op->dst, "dst", v[0], q[2], q[1], q[3]);
}

static lg_status check_shapes(const lg_op *op) {
  const int64_t *gate = op->src[0]->ne;
  switch (op->kind) {
  case LG_OP_GET_ROWS:
    return check_get_rows(op);
  case LG_OP_FLASH_ATTN_EXT:
    return check_attention(op);
  case LG_OP_MUL_MAT_SWIGLU:
    LG_RT_TRY(expect_shape(op->src[2], "src2", gate[0], gate[1], gate[2], gate[3]));
    return check_product(op, LG_SRC3);
  default:
    for (int i = 0; op->addend && i < 4; i++)
      LG_RT_TRY(check_broadcast(op->addend, "addend", i, op->dst->ne[i]));
    return check_product(op, LG_SRC2);
  }
}

lg_status lg_rt_call_check(const lg_op *op, lg_rt_call *call) {
  if ((unsigned)op->kind >= LG_OP_COUNT)
    return lg_rt_fail(LG_INVALID, "there is no op %d", (int)op->kind);
  if (op->flags & ~LG_CONSTANT_WEIGHTS)
    return lg_rt_fail(LG_INVALID, "unknown flags %#x", op->flags);
  call->op = op;
  call->epilogue = op->addend ? LG_RT_EPILOGUE_ADD : LG_RT_EPILOGUE_NONE;
  for (lg_operand i = 0; i <= LG_DST; i++) {
    const lg_tensor *tensor = i == LG_DST ? op->dst : i == LG_ADDEND ? op->addend : op->src[i];
    LG_RT_TRY(check_operand(tensor, roles[op->kind][i], lg_rt_operand_names[i]));
    call->operands[i] = (lg_rt_operand){.tensor = tensor, .origin = i};
  }
  return check_shapes(op);
}

static lg_rt_span span_at(const lg_rt_machine *machine, lg_buffer buffer, uint64_t offset, uint64_t size) {
  if (machine->handles_are_addresses)
    return (lg_rt_span){NULL, (uintptr_t)buffer.handle + offset, size, buffer.handle != NULL};
  return (lg_rt_span){buffer.handle, offset, size, buffer.handle != NULL};
}

static bool overlap(lg_rt_span a, lg_rt_span b) {
  return a.placed && b.placed && a.base == b.base && a.start < b.start + b.size && b.start < a.start + a.size;
}

static lg_status check_fit(const char *name, lg_buffer buffer, uint64_t offset, uint64_t size) {
  if (offset <= buffer.size && size <= buffer.size - offset)
    return LG_OK;
  return lg_rt_fail(LG_INVALID, "%s needs %" PRIu64 " bytes at offset %" PRIu64 ", and its buffer has %" PRIu64, name,
                    size, offset, buffer.size);
}

// `unit` is the alignment that the type has in C; 1 for weights, whose plan knows theirs.
static lg_status measure(lg_rt_operand *operand, const lg_rt_machine *machine, const lg_format_facts *format,
                         uint64_t unit) {
  const lg_tensor *tensor = operand->tensor;
  const char *name = lg_rt_operand_names[operand->origin];
  if (lg_rt_tensor_empty(tensor))
    return lg_rt_fail(LG_UNSUPPORTED, "%s is empty, and the result is not", name);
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
  if ((operand->span.start | strides) & (unit - 1))
    return lg_rt_fail(LG_UNSUPPORTED, "%s has an offset or a stride that is not a multiple of %" PRIu64, name, unit);
  return LG_OK;
}

// Each dimension must step past all that those with smaller strides cover.
static bool elements_distinct(const lg_tensor *tensor) {
  for (int i = 0; i < 4; i++) {
    if (tensor->ne[i] == 1)
      continue;
    uint64_t covered = sizeof(float);
    for (int j = 0; j < 4; j++)
      if (j != i && tensor->nb[j] <= tensor->nb[i])
        covered += (uint64_t)(tensor->ne[j] - 1) * tensor->nb[j];
    if (tensor->nb[i] < covered)
      return false;
  }
  return true;
}

static bool same_elements(const lg_rt_operand *a, const lg_rt_operand *b) {
  for (int i = 0; i < 4; i++)
    if (a->tensor->ne[i] != b->tensor->ne[i] || (a->tensor->ne[i] > 1 && a->tensor->nb[i] != b->tensor->nb[i]))
      return false;
  return a->span.start == b->span.start;
}

lg_status lg_rt_call_measure(lg_rt_call *call, const lg_format_facts *format, const lg_format_facts *second) {
  static const lg_format_facts word = {.block_weights = 1, .block_bytes = 4};
  static const lg_format_facts half = {.block_weights = 1, .block_bytes = 2};
  static const lg_format_facts q8_1 = {.block_weights = 32, .block_bytes = 36};
  for (lg_operand i = 0; i <= LG_DST; i++) {
    lg_rt_operand *operand = &call->operands[i];
    if (!operand->tensor)
      continue;
    if (roles[call->op->kind][i] == WEIGHTS)
      LG_RT_TRY(measure(operand, call->machine, i == LG_SRC2 ? second : format, 1));
    else if (operand->tensor->type == LG_TYPE_F16)
      LG_RT_TRY(measure(operand, call->machine, &half, 2));
    else
      LG_RT_TRY(measure(operand, call->machine, operand->tensor->type == LG_TYPE_Q8_1 ? &q8_1 : &word, 4));
  }
  const lg_rt_operand *dst = &call->operands[LG_DST];
  if (!elements_distinct(dst->tensor))
    return lg_rt_fail(LG_INVALID, "dst's strides make its elements overlap");
  for (lg_operand i = 0; i < LG_DST; i++)
    if (overlap(call->operands[i].span, dst->span) && !(i == LG_ADDEND && same_elements(&call->operands[i], dst)))
      return lg_rt_fail(LG_UNSUPPORTED, "dst overlaps %s", lg_rt_operand_names[i]);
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
    if (overlap(call->operands[i].span, span))
      return lg_rt_fail(LG_INVALID, "the workspace overlaps %s", lg_rt_operand_names[i]);
  return LG_OK;
}
