// The stand-in's own matchers, at the priorities of the fork's that they stand for.
#include "backend.h"

#include <algorithm>

namespace ggml::hrx {

Behaviour behaviour;
const char *last_winner;

namespace {

bool match_one(const DispatchMatchContext &context, DispatchMatch &match) {
  const GraphNode &node = *context.root_node;
  const bool squares = node.op == GGML_OP_SQR, q4_0 = context.graph.find(node.inputs[0])->type == GGML_TYPE_Q4_0;
  match.covered_nodes.push_back(context.root_index);
  match.dispatches.push_back(
      {{built_in_kernel, {}}, {{squares && behaviour.skips_the_result ? ValueId() : node.output}}});
  if (q4_0 && behaviour.repacks_q4_0)
    match.dispatches.back().bindings.push_back({node.inputs[0], 0, 1, "q4k-packed-k256-row64"});
  if ((squares || q4_0) && behaviour.publishes_another_form)
    match.metadata.alternates.push_back({node.output, GGML_TYPE_F16, 0});
  return true;
}

bool match_wide(const DispatchMatchContext &context, DispatchMatch &match) {
  const std::vector<const GraphNode *> readers = context.graph.consumers(context.root_node->output);
  size_t square = 0;
  if (!behaviour.fuses_product_with_square || readers.size() != 1 || readers[0]->op != GGML_OP_SQR)
    return false;
  context.graph.node_index(readers[0], square);
  match.covered_nodes = {context.root_index, square};
  match.dispatches.push_back({{built_in_kernel, {}}, {{readers[0]->output}}});
  return true;
}

bool match_hadamard(const DispatchMatchContext &context, DispatchMatch &match) {
  return behaviour.transforms_hadamard && op_params_as<MulMatParams>(context.root_node->params) &&
         match_one(context, match);
}

bool match_experts(const DispatchMatchContext &context, DispatchMatch &match) {
  return behaviour.takes_experts && match_one(context, match);
}

DispatchRegistry build_registry() {
  const DispatchMatchKind fused = DispatchMatchKind::Fused;
  DispatchRegistryBuilder builder;
  for (int op = GGML_OP_ADD; op < GGML_OP_COUNT; op++)
    builder.add({"built-in", ggml_op(op), fused, 85, DispatchSource::Common, match_one});
  builder.add({"wide", GGML_OP_MUL_MAT, fused, 300, DispatchSource::Common, match_wide});
  builder.add({"hadamard", GGML_OP_MUL_MAT, fused, 400, DispatchSource::Common, match_hadamard});
  builder.add({"experts", GGML_OP_MUL_MAT_ID, fused, 1200, DispatchSource::Common, match_experts});
  register_hip_dispatches(builder);
  std::sort(builder.registrations.begin(), builder.registrations.end(), [](const auto &a, const auto &b) {
    return a.kind != b.kind ? a.kind == DispatchMatchKind::Fused : a.priority > b.priority;
  });
  return {builder.registrations};
}

} // namespace

bool DispatchRegistry::match(const DispatchMatchContext &context, DispatchMatch &match) const {
  for (const DispatchRegistration &registration : ordered) {
    DispatchMatch candidate;
    if (registration.root_op == context.root_node->op && registration.matcher(context, candidate)) {
      last_winner = registration.name;
      match = candidate;
      return true;
    }
  }
  return false;
}

const DispatchRegistry *find_dispatch_registry(const DispatchTarget &target) {
  static const DispatchRegistry registry = build_registry();
  return target.architecture == "gfx1100" || target.architecture == "gfx1151" ? &registry : nullptr;
}

} // namespace ggml::hrx
