// Ops as users name them, and what the harness reads off their signatures.
#ifndef LG_HARNESS_OPS_H
#define LG_HARNESS_OPS_H

#include "base/error.h"

#include "lanegen_internal.h"

// Ignores case. Otherwise the problem gives the nearest name.
const lg_signature *lg_op_named(const lg_signatures *ops, const char *name, lg_problem *problem);

int lg_op_operand_named(const lg_signature *op, const char *name); // -1 if it has none
bool lg_op_has_format(const lg_signature *op, lg_format_role role);

// Within a family, ops differ in whether they take two formats, and in whether they take ids.
bool lg_op_may_have_ids(const lg_signature *op);
bool lg_op_needs_ids(const lg_signature *op);

// The first op of the family that is so, or NULL.
const lg_signature *lg_family_op(const lg_signatures *ops, lg_op_family family, bool needs_ids, bool of_two_formats);

#endif
