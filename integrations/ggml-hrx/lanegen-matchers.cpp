// One matcher serves every op. It is asked before the backend's own, asks them in turn, and takes the root with as many
// nodes as lanegen fuses, unless one of them would do more.
#include "lanegen-addon.h"

#include "kernel-corpus/kernel-corpus.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <string>

namespace ggml::hrx {
namespace lanegen {
namespace {

// Every Fused matcher is tried before any SingleOp one, and the backend's own reach 1200.
constexpr int priority = 10000;

thread_local bool asking_the_backend = false;

// A fused producer may write only another form of its result, for the backend's own consumer.
bool is_written(const Context &context, const Value &value) {
  const std::vector<Dispatch> &planned = context.plan.dispatches;
  for (auto dispatch = planned.rbegin(); dispatch != planned.rend(); ++dispatch)
    for (size_t i = 0; i < dispatch->bindings.size(); i++) {
      const Value *bound = context.graph.values().find(dispatch->bindings[i].value);
      if (!bound || bound->storage != value.storage)
        continue;
      const KernelDefinition *kernel =
          resolve_kernel_definition(get_qwen_kernel_corpus(), "", dispatch->kernel.kernel_id).definition;
      if (kernel && i < kernel->bindings.size() && kernel->bindings[i].access != ResourceAccess::Read)
        return true;
    }
  return false;
}

// A weight that the backend has repacked cannot also be read in ggml's layout.
bool repacks(const std::vector<Dispatch> &dispatches, const Value &value) {
  for (const Dispatch &dispatch : dispatches)
    for (const DispatchBinding &binding : dispatch.bindings)
      if (binding.value == value.id && binding.layout != kNativeWeightLayout)
        return true;
  return false;
}

// A match runs at its root's place, so what it reads for its other nodes must have been computed by then.
const char *fault_of_inputs(const Context &context, const Operation &operation) {
  for (int i = 0; i < LG_DST; i++) {
    const Value *input = operation.operands[i];
    if (!input || !input->byte_count || lg_signature_writes(operation.signature, lg_operand(i)))
      continue;
    const GraphNode *writer = writer_of(context, input->id);
    if (writer && !(context.covered_nodes[index_of(context, writer)] && is_written(context, *input)))
      return "nothing has written one of its inputs";
    if (!writer && repacks(context.plan.dispatches, *input))
      return "the backend has repacked its weights";
  }
  return nullptr;
}

// The backend's choice for a node, were the add-on not there. Its matchers are the same on each of its GPUs.
bool backend_matches(const Context &context, DispatchMatch &match) {
  const DispatchRegistry *registry = find_dispatch_registry({LANEGEN_GPU});
  asking_the_backend = true;
  const bool matched = registry && registry->match(context, match);
  asking_the_backend = false;
  return matched;
}

const char *advantage_of(const Context &context, const DispatchMatch &rival, const Operation &operation) {
  for (size_t index : rival.covered_nodes) {
    const GraphNode &node = context.graph.nodes()[index];
    if (!is_layout_alias_node(context.graph, node) &&
        !std::count(operation.nodes.begin(), operation.nodes.end(), &node))
      return "the backend has a wider fusion";
  }
  if (!rival.metadata.alternate_values().empty())
    return "the backend also prepares its result for the next node";
  // Another graph may leave these weights to the backend, and they have one layout for all.
  for (const Value *input : operation.operands)
    if (input && repacks(rival.dispatches, *input))
      return "the backend repacks its weights";
  return nullptr;
}

// Goes through the operation's nodes as the backend would.
const char *advantage_of_backend(const Context &context, const Operation &operation) {
  std::vector<bool> covered = context.covered_nodes;
  for (const GraphNode *node : operation.nodes) {
    const size_t index = index_of(context, node);
    const Context there = {context.graph, node, index, covered, context.plan, context.next_plan_value};
    DispatchMatch rival;
    if (!covered[index] && backend_matches(node == context.root_node ? context : there, rival)) {
      if (const char *advantage = advantage_of(context, rival, operation))
        return advantage;
      for (size_t taken : rival.covered_nodes)
        covered[taken] = true;
    }
    covered[index] = true;
  }
  return nullptr;
}

// A hint, as of a Hadamard matrix, lets the backend do less work, and more exactly, than a product does.
bool is_hinted(const GraphNode *node) {
  const MulMatParams *params = op_params_as<MulMatParams>(node->params);
  return params && params->hint;
}

bool take(const Context &context, const Operation &operation, DispatchMatch &match) {
  const char *reason = std::any_of(operation.nodes.begin(), operation.nodes.end(), is_hinted)
                           ? "it has a hint"
                           : fault_of_inputs(context, operation);
  if (reason || (reason = advantage_of_backend(context, operation))) {
    log_decline(operation.signature->name, reason);
    return false;
  }
  if (!add_dispatches(context, operation, match))
    return false;
  for (const GraphNode *node : operation.nodes)
    match.covered_nodes.push_back(index_of(context, node));
  return true;
}

bool match_widest(const Context &context, DispatchMatch &match) {
  if (asking_the_backend)
    return false;
  for (std::vector<Operation> nodes = neighbourhood(context); !nodes.empty();) {
    const std::optional<Operation> operation = fuse_root(context, nodes);
    if (operation && take(context, *operation, match))
      return true;
    if (!operation || operation->nodes.size() == 1)
      break;
    leave_out(context, operation->nodes.back(), nodes);
  }
  return false;
}

} // namespace
} // namespace lanegen

void ggml_hrx_hip_addon_register(DispatchRegistryBuilder &registry) {
  using namespace lanegen;
  static auto *const names = new std::deque<std::string>; // the registry keeps their pointers
  if (!planner())
    return;
  register_kernels();
  const lg_signatures &all = *lg_planner_signatures(planner());
  for (const lg_signature *op = all.items; op < all.items + all.count; op++)
    for (int root = 0; op->ggml_op && root < GGML_OP_COUNT; root++)
      if (std::strcmp(op->ggml_op, ggml_op_name(ggml_op(root))) == 0 && has_plans_for(*op))
        registry.add({names->emplace_back(std::string("hip.lanegen.") + op->name).c_str(), ggml_op(root),
                      DispatchMatchKind::Fused, priority, DispatchSource::Common, match_widest});
}

} // namespace ggml::hrx
