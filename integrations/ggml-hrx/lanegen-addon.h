// Lanegen's add-on for ggml-hrx: lanegen-matchers.cpp finds ops in the graph, and lanegen-kernels.cpp turns their
// plans into dispatches.
#ifndef LANEGEN_ADDON_H
#define LANEGEN_ADDON_H

#include "hip/hip-dispatches.h"
#include "lanegen_internal.h"

#include <array>

namespace ggml::hrx::lanegen {

struct Operation {
  lg_op op = {};                                       // without its tensors
  std::array<const Value *, LG_DST + 1> operands = {}; // by lg_operand
};

void register_kernels();
bool has_plans_for(lg_op_kind kind);

// Adds the operation's dispatches and workspace to the match, or leaves the match alone and returns false.
bool add_dispatches(const DispatchMatchContext &context, const Operation &operation, DispatchMatch &match);

} // namespace ggml::hrx::lanegen

#endif
