// Holds an op to its signature: which operands there are, their types, and the rules of their shapes.
#include "op.h"

#include "arithmetic.h"

#include <inttypes.h>
#include <string.h>

const char *const lg_rt_operand_names[] = {"src0", "src1", "src2",  "src3",  "src4",   "src5", "src6",      "src7",
                                           "src8", "src9", "src10", "src11", "addend", "dst",  "workspace", "counters"};

bool lg_rt_tensor_empty(const lg_tensor *tensor) {
  return !tensor->ne[0] || !tensor->ne[1] || !tensor->ne[2] || !tensor->ne[3];
}

const lg_tensor *lg_op_operand(const lg_op *op, lg_operand operand) {
  return operand == LG_DST ? op->dst : operand == LG_ADDEND ? op->addend : op->src[operand];
}

const lg_tensor **lg_op_operand_place(lg_op *op, lg_operand operand) {
  return operand == LG_DST ? &op->dst : operand == LG_ADDEND ? &op->addend : &op->src[operand];
}

void lg_op_set_params(lg_op *op, const lg_signature *signature, const void *ggml_op_params) {
  for (const lg_param_rule *rule = signature->params; rule < signature->params + signature->param_count; rule++)
    memcpy((char *)op + rule->offset, (const lg_param *)ggml_op_params + rule->word, sizeof(lg_param));
}

static void take_operands(lg_rt_call *call) {
  for (lg_operand i = 0; i <= LG_DST; i++)
    call->operands[i] = (lg_rt_operand){.tensor = lg_op_operand(call->op, i), .origin = i};
}

int32_t lg_rt_call_format_type(const lg_rt_call *call, lg_format_role role) {
  for (lg_operand i = 0; i <= LG_DST; i++) {
    const lg_operand_rule *rule = &call->signature->operands[i];
    const lg_tensor *tensor = call->operands[i].tensor;
    if (tensor && rule->format == role && !lg_operand_plain_type(call->signatures, rule, tensor->type))
      return tensor->type;
  }
  return -1;
}

int32_t lg_op_format_type(const lg_signatures *signatures, const lg_signature *signature, const lg_op *op,
                          lg_format_role role) {
  lg_rt_call call = {.op = op, .signatures = signatures, .signature = signature};
  take_operands(&call);
  return lg_rt_call_format_type(&call, role);
}

static lg_status refuse_type(const lg_signatures *signatures, lg_operand operand, uint32_t wanted, int32_t type) {
  lg_rt_fail(LG_UNSUPPORTED, "%s has ggml type %d, not", lg_rt_operand_names[operand], type);
  for (uint32_t left = wanted; left; left &= left - 1) {
    const char *joint = left == wanted ? "" : left & (left - 1) ? "," : " or";
    lg_rt_fail(LG_UNSUPPORTED, "%s%s %s", lg_status_message(), joint, signatures->types[__builtin_ctz(left)].name);
  }
  return LG_UNSUPPORTED;
}

static lg_status check_operand(const lg_rt_call *call, lg_operand operand) {
  const lg_tensor *tensor = call->operands[operand].tensor;
  const lg_operand_rule *rule = &call->signature->operands[operand];
  const char *name = lg_rt_operand_names[operand];
  if (!tensor)
    return !rule->name || rule->traits & LG_OPTIONAL ? LG_OK : lg_rt_fail(LG_INVALID, "%s is missing", name);
  if (!rule->name)
    return lg_rt_fail(LG_INVALID, "this op takes no %s", name);
  if ((tensor->ne[0] | tensor->ne[1] | tensor->ne[2] | tensor->ne[3]) < 0)
    return lg_rt_fail(LG_INVALID, "%s has a negative size", name);
  if (rule->format == LG_NO_FORMAT && !lg_operand_plain_type(call->signatures, rule, tensor->type))
    return refuse_type(call->signatures, operand, rule->plain_types, tensor->type);
  return LG_OK;
}

// Each # of the reason stands for the next of the two numbers.
static lg_status break_rule(const lg_rt_statement *rule, const int64_t numbers[2]) {
  lg_status status = rule->opcode == LG_RT_REQUIRE ? LG_UNSUPPORTED : LG_INVALID;
  const char *rest = rule->text;
  lg_rt_fail(status, "%s", "");
  for (int i = 0; i < 2 && strchr(rest, '#'); i++, rest = strchr(rest, '#') + 1)
    lg_rt_fail(status, "%s%.*s%" PRId64, lg_status_message(), (int)strcspn(rest, "#"), rest, numbers[i]);
  return lg_rt_fail(status, "%s%s", lg_status_message(), rest);
}

#define SHAPE "[%" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64 "]"

static lg_status expect_shape(const lg_tensor *tensor, lg_operand operand, const int64_t wanted[4]) {
  if (!tensor || memcmp(tensor->ne, wanted, sizeof tensor->ne) == 0)
    return LG_OK;
  const int64_t *ne = tensor->ne;
  return lg_rt_fail(LG_INVALID, "%s is " SHAPE ", and the other operands call for " SHAPE, lg_rt_operand_names[operand],
                    ne[0], ne[1], ne[2], ne[3], wanted[0], wanted[1], wanted[2], wanted[3]);
}

static bool is_multiple(int64_t count, int64_t part) {
  return count == part || (part > 0 && count % part == 0);
}

static lg_status expect_broadcast(const lg_tensor *tensor, lg_operand operand, const int64_t full[4]) {
  for (int i = 0; tensor && i < 4; i++)
    if (tensor->ne[i] != full[i] && tensor->ne[i] != 1) // ggml would repeat any size that divides the full one
      return lg_rt_fail(is_multiple(full[i], tensor->ne[i]) ? LG_UNSUPPORTED : LG_INVALID,
                        "%s.ne%d is %" PRId64 ", which is neither 1 nor %" PRId64, lg_rt_operand_names[operand], i,
                        tensor->ne[i], full[i]);
  return LG_OK;
}

// With `result`, the run ends at the rule of dst's shape, and gives that.
static lg_status run_rules(lg_rt_call *call, int64_t *result) {
  int64_t slots[LG_RT_SLOT_COUNT];
  lg_rt_fill_variables(call, slots);
  int part_count = 0;
  for (const lg_rt_statement *rule = call->signature->rules; rule->opcode != LG_RT_END; rule++) {
    int64_t values[4];
    for (int i = 0; i < 4; i++)
      values[i] = lg_rt_term_value(slots, rule->terms[i]);
    switch (rule->opcode) {
    case LG_RT_EXPECT:
    case LG_RT_REQUIRE:
      if (!values[0])
        return break_rule(rule, values + 1);
      break;
    case LG_RT_MULTIPLE:
      if (!is_multiple(values[0], values[1]))
        return break_rule(rule, values);
      break;
    case LG_RT_BROADCAST:
      LG_RT_TRY(expect_broadcast(call->operands[rule->index].tensor, (lg_operand)rule->index, values));
      break;
    case LG_RT_SHAPE:
      if (result && rule->index == LG_DST) {
        memcpy(result, values, sizeof values);
        return LG_OK;
      }
      LG_RT_TRY(expect_shape(call->operands[rule->index].tensor, (lg_operand)rule->index, values));
      break;
    case LG_RT_PART:
      if (values[0] && part_count == LG_RT_MAX_PARTS)
        return lg_rt_fail(LG_BAD_LIBRARY, "%s has more than %d parts", call->signature->name, LG_RT_MAX_PARTS);
      if (values[0])
        call->parts[part_count++] = rule;
      break;
    default:
      if (!lg_rt_compute(rule->opcode, values[0], values[1], values[2], &slots[rule->index]))
        return lg_rt_fail(LG_UNSUPPORTED, "too large: its sizes overflow 64 bits");
    }
  }
  return LG_OK;
}

lg_status lg_op_result_shape(const lg_signature *signature, const lg_op *op, int64_t ne[4]) {
  lg_tensor dst = op->dst ? *op->dst : (lg_tensor){0};
  memcpy(dst.ne, ne, sizeof dst.ne);
  lg_rt_call call = {.op = op, .signature = signature, .machine = &(lg_rt_machine){0}};
  take_operands(&call);
  call.operands[LG_DST].tensor = &dst;
  return run_rules(&call, ne);
}

lg_status lg_rt_call_check(lg_rt_call *call) {
  const lg_op *op = call->op;
  call->signature = lg_signature_of(call->signatures, op->kind);
  if (!call->signature && (unsigned)op->kind < LG_OP_NAMED)
    return lg_rt_fail(LG_UNSUPPORTED, "the library is older than op %d: build it again", (int)op->kind);
  if (!call->signature)
    return lg_rt_fail(LG_INVALID, "there is no op %d", (int)op->kind);
  if (op->flags & ~LG_CONSTANT_WEIGHTS)
    return lg_rt_fail(LG_INVALID, "unknown flags %#x", op->flags);
  call->epilogue = op->addend ? LG_RT_EPILOGUE_ADD : 0;
  take_operands(call);
  for (lg_operand i = 0; i <= LG_DST; i++)
    LG_RT_TRY(check_operand(call, i));
  return run_rules(call, NULL);
}
