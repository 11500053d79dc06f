// Ops as users name them.
#ifndef LG_HARNESS_OPS_H
#define LG_HARNESS_OPS_H

#include "base/error.h"

#include "lanegen_internal.h"

typedef unsigned lg_op_set;
#define LG_OP_BIT(op) (1U << (op))
#define LG_ALL_OPS (LG_OP_BIT(LG_OP_COUNT) - 1)

// Ignores case. Otherwise the problem gives the nearest name.
bool lg_op_named(const char *name, lg_op_kind *op, lg_problem *problem);

#endif
