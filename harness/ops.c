#include "harness/ops.h"

#include "base/hint.h"

#include <string.h>
#include <strings.h>

const lg_signature *lg_op_named(const lg_signatures *ops, const char *name, lg_problem *problem) {
  for (size_t i = 0; i < ops->count; i++)
    if (strcasecmp(ops->items[i].name, name) == 0)
      return &ops->items[i];
  lg_names names = {0};
  for (size_t i = 0; i < ops->count; i++)
    lg_names_add(&names, ops->items[i].name);
  lg_problem_set(problem, "unknown op '%s'; %s", name, lg_names_hint(&names, name));
  return NULL;
}

int lg_op_operand_named(const lg_signature *op, const char *name) {
  for (int i = 0; i <= LG_DST; i++)
    if (op->operands[i].name && strcmp(op->operands[i].name, name) == 0)
      return i;
  return -1;
}

bool lg_op_has_format(const lg_signature *op, lg_format_role role) {
  return lg_signature_format_operand(op, role) >= 0;
}

bool lg_op_may_have_ids(const lg_signature *op) {
  return lg_op_operand_named(op, "ids") >= 0;
}

bool lg_op_needs_ids(const lg_signature *op) {
  int ids = lg_op_operand_named(op, "ids");
  return ids >= 0 && !(op->operands[ids].traits & LG_OPTIONAL);
}

const lg_signature *lg_family_op(const lg_signatures *ops, lg_op_family family, bool needs_ids, bool of_two_formats) {
  for (const lg_signature *op = ops->items; op < ops->items + ops->count; op++)
    if (op->family == family && lg_op_needs_ids(op) == needs_ids &&
        lg_op_has_format(op, LG_SECOND_FORMAT) == of_two_formats)
      return op;
  return NULL;
}
