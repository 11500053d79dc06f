// Lanegen's add-on for ggml-hrx. lanegen-matchers.cpp decides what to take, lanegen-nodes.cpp restates the backend's
// nodes for the runtime's matcher, and lanegen-kernels.cpp turns plans into dispatches.
#ifndef LANEGEN_ADDON_H
#define LANEGEN_ADDON_H

#include "hip/hip-dispatches.h"
#include "lanegen_internal.h"

#include <array>
#include <optional>
#include <vector>

namespace ggml::hrx::lanegen {

using Context = DispatchMatchContext;

// One of lanegen's ops, on the backend's values.
struct Operation {
  const lg_signature *signature = nullptr;
  lg_op op = {};                                       // without its tensors
  std::array<const Value *, LG_DST + 1> operands = {}; // by lg_operand
  std::vector<const GraphNode *> nodes;                // that it covers, each after those that it reads
};

// lanegen-kernels.cpp

lg_planner *planner(); // null if no plan is usable
void register_kernels();
bool has_plans_for(const lg_signature &signature);
void log_decline(const char *what, const char *reason);

// Adds the operation's dispatches and workspace to the match, or leaves the match alone and returns false.
bool add_dispatches(const Context &context, const Operation &operation, DispatchMatch &match);

// lanegen-nodes.cpp

size_t index_of(const Context &context, const GraphNode *node);

// The node that computes a value's bytes, behind any views. Null for the graph's inputs.
const GraphNode *writer_of(const Context &context, ValueId value);

// The root, and the nodes that could run with it: those beside and after it whose inputs are there.
std::vector<Operation> neighbourhood(const Context &context);

// Takes a node out of a neighbourhood, with all that depends on it.
void leave_out(const Context &context, const GraphNode *node, std::vector<Operation> &nodes);

// What the runtime's matcher makes of the root.
std::optional<Operation> fuse_root(const Context &context, const std::vector<Operation> &nodes);

} // namespace ggml::hrx::lanegen

#endif
