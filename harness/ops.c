#include "harness/ops.h"

#include "base/hint.h"

bool lg_op_named(const char *name, lg_op_kind *op, lg_problem *problem) {
  const char *items[LG_OP_COUNT];
  for (int i = 0; i < LG_OP_COUNT; i++)
    items[i] = lg_op_name((lg_op_kind)i);
  const lg_names names = {items, LG_OP_COUNT};
  int found = lg_names_find(&names, name);
  if (found < 0)
    return lg_problem_set(problem, "unknown op '%s'; %s", name, lg_names_hint(&names, name));
  *op = (lg_op_kind)found;
  return true;
}
