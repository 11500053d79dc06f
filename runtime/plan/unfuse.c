// Undoes a fused op into the nodes that it stands for.
#include "pattern.h"

#include "arithmetic.h"

#include <string.h>

typedef struct {
  const lg_signatures *signatures;
  const lg_rt_pattern *pattern;
  lg_op fused;
  lg_buffer scratch;
  lg_unfused *unfused;
  int64_t slots[LG_RT_SLOT_COUNT];
} expansion;

// A parameter that the pattern neither sets nor passes on must be 0, since it would have no effect on the nodes.
static bool params_suit(expansion *e) {
  const lg_rt_pattern *pattern = e->pattern;
  lg_op rest = e->fused;
  for (const lg_rt_setting *set = pattern->settings; set < pattern->settings + pattern->setting_count; set++) {
    if (lg_rt_param(&e->fused, set->offset) != set->value)
      return false;
    lg_rt_set_param(&rest, set->offset, 0);
  }
  for (size_t i = 0; i < pattern->node_count; i++) {
    const lg_rt_pattern_node *node = &pattern->nodes[i];
    for (const lg_param_rule *param = node->op->params; param < node->op->params + node->op->param_count; param++) {
      lg_rt_setting setting = lg_rt_pattern_setting(pattern, node, param);
      int32_t value = setting.passed_offset ? lg_rt_param(&e->fused, setting.passed_offset) : setting.value;
      lg_rt_set_param(&e->unfused->nodes[i].op, param->offset, value);
      if (setting.passed_offset)
        lg_rt_set_param(&rest, setting.passed_offset, 0);
    }
  }
  for (size_t i = 0; i < pattern->op->param_count; i++)
    if (lg_rt_param(&rest, pattern->op->params[i].offset))
      return false;
  return true;
}

static bool operands_suit(expansion *e) {
  lg_rt_call call = {.op = &e->fused, .machine = &(lg_rt_machine){0}};
  for (lg_operand i = 0; i <= LG_DST; i++) {
    call.operands[i].tensor = lg_op_operand(&e->fused, i);
    if ((call.operands[i].tensor != NULL) != (e->pattern->operand_mask >> i & 1))
      return false;
  }
  lg_rt_fill_variables(&call, e->slots);
  for (const lg_rt_statement *let = e->pattern->statements; let->opcode != LG_RT_END; let++)
    if (let->opcode != LG_RT_SHAPE && !lg_rt_compute(let->opcode, lg_rt_term_value(e->slots, let->terms[0]),
                                                     lg_rt_term_value(e->slots, let->terms[1]),
                                                     lg_rt_term_value(e->slots, let->terms[2]), &e->slots[let->index]))
      return false;
  return lg_rt_term_value(e->slots, e->pattern->when);
}

// The tensor's bytes if its elements follow each other in order, and otherwise 0.
static uint64_t dense_bytes(const lg_tensor *tensor) {
  uint64_t bytes = tensor->nb[0];
  for (int i = 0; i < 4; i++)
    if ((tensor->ne[i] > 1 && tensor->nb[i] != bytes) || __builtin_mul_overflow(bytes, tensor->ne[i], &bytes))
      return 0;
  return bytes;
}

static const lg_tensor *view_of(expansion *e, uint8_t index) {
  const lg_rt_pattern_view *view = &e->pattern->views[index];
  const lg_tensor *whole = e->unfused->nodes[view->node].op.dst;
  lg_tensor *tensor = &e->unfused->views[index];
  *tensor = *whole;
  tensor->offset += (uint64_t)lg_rt_term_value(e->slots, view->start) * whole->nb[0];
  for (int i = 0; i < 4; i++) {
    tensor->ne[i] = lg_rt_term_value(e->slots, view->ne[i]);
    tensor->nb[i] = (uint64_t)lg_rt_term_value(e->slots, view->steps[i]) * whole->nb[0];
  }
  return dense_bytes(whole) ? tensor : NULL;
}

static const lg_tensor *tensor_of(expansion *e, lg_rt_source source) {
  if (source.kind == LG_RT_OPERAND)
    return lg_op_operand(&e->fused, source.index);
  return source.kind == LG_RT_NODE ? e->unfused->nodes[source.index].op.dst : view_of(e, source.index);
}

// A result that stays inside the pattern is dense, and has the first type that its op allows.
static bool add_intermediate(expansion *e, size_t index, const int64_t ne[4]) {
  uint32_t types = e->pattern->nodes[index].op->operands[LG_DST].plain_types;
  if (!types)
    return false;
  const lg_plain_type *type = &e->signatures->types[__builtin_ctz(types)];
  lg_tensor *tensor = &e->unfused->results[index];
  *tensor = (lg_tensor){type->id, {ne[0], ne[1], ne[2], ne[3]}, {type->block_bytes}, e->scratch, 0};
  for (int i = 1; i < 4; i++)
    tensor->nb[i] = tensor->nb[i - 1] * (uint64_t)ne[i - 1];
  tensor->offset = e->unfused->scratch_bytes;
  e->unfused->scratch_bytes += (dense_bytes(tensor) + LG_ALIGNMENT - 1) / LG_ALIGNMENT * LG_ALIGNMENT;
  e->unfused->nodes[index].op.dst = tensor;
  e->unfused->nodes[index].temporary = true;
  return true;
}

static bool add_node(expansion *e, size_t index) {
  const lg_rt_pattern_node *node = &e->pattern->nodes[index];
  lg_op *op = &e->unfused->nodes[index].op;
  op->kind = node->op->kind;
  op->flags = lg_signature_format_operand(node->op, LG_FIRST_FORMAT) == LG_SRC0 ? e->fused.flags : 0;
  for (lg_operand i = 0; i <= LG_DST; i++)
    if (node->operands[i].kind != LG_RT_ABSENT && !(*lg_op_operand_place(op, i) = tensor_of(e, node->operands[i])))
      return false;
  const lg_tensor *model = op->dst ? op->dst : op->src[0];
  int64_t ne[4];
  for (int i = 0; i < 4; i++)
    ne[i] = node->sizes ? lg_rt_term_value(e->slots, node->sizes->terms[i]) : model ? model->ne[i] : 1;
  if (!op->dst && !add_intermediate(e, index, ne))
    return false;
  if (lg_op_result_shape(node->op, op, ne) != LG_OK)
    return false;
  if (!e->unfused->nodes[index].temporary)
    return memcmp(op->dst->ne, ne, sizeof ne) == 0;
  e->unfused->scratch_bytes = op->dst->offset;
  return add_intermediate(e, index, ne);
}

bool lg_rt_pattern_expand(const lg_signatures *signatures, const lg_rt_pattern *pattern, const lg_op *op,
                          lg_buffer scratch, lg_unfused *unfused) {
  expansion e; // its slots are many, and are filled as they are needed
  e.signatures = signatures;
  e.pattern = pattern;
  e.fused = *op;
  e.scratch = scratch;
  e.unfused = unfused;
  unfused->names = pattern->names;
  unfused->count = pattern->node_count;
  unfused->scratch_bytes = 0;
  memset(unfused->nodes, 0, pattern->node_count * sizeof *unfused->nodes);
  if (!operands_suit(&e) || !params_suit(&e))
    return false;
  for (size_t i = 0; i < pattern->node_count; i++)
    if (!add_node(&e, i))
      return false;
  return true;
}

lg_status lg_op_unfuse(const lg_signatures *signatures, const lg_op *op, lg_buffer scratch, lg_unfused *unfused) {
  const lg_rt_patterns *all = signatures->patterns;
  for (const lg_rt_pattern *pattern = all->items; pattern < all->items + all->count; pattern++)
    if (pattern->op->kind == op->kind && lg_rt_pattern_expand(signatures, pattern, op, scratch, unfused))
      return LG_OK;
  return lg_rt_fail(LG_UNSUPPORTED, "this use of op %d stands for no other ops", (int)op->kind);
}
