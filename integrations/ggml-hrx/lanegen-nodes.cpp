#include "lanegen-addon.h"

#include <algorithm>
#include <cstring>
#include <deque>

namespace ggml::hrx::lanegen {
namespace {

// Enough for the largest pattern, and what lies between its nodes.
constexpr size_t most_neighbours = size_t(2) * LG_MAX_PATTERN_NODES;

const Value &value_of(const Context &context, ValueId id) {
  return *context.graph.values().find(id);
}

const lg_signature *signature_of(const ggml_tensor &tensor) {
  const lg_signatures &all = *lg_planner_signatures(planner());
  for (const lg_signature *op = all.items; op < all.items + all.count; op++)
    if (op->ggml_op && std::strcmp(op->ggml_op, ggml_op_name(tensor.op)) == 0 &&
        (!op->ggml_variant || std::strcmp(op->ggml_variant, ggml_op_desc(&tensor)) == 0))
      return op;
  return nullptr;
}

// From ggml's own tensor, since the backend's node keeps only some parameters, and closes the gaps between sources.
std::optional<Operation> restate(const Context &context, const GraphNode *node) {
  const Value &result = value_of(context, node->output);
  const lg_signature *signature = result.tensor ? signature_of(*result.tensor) : nullptr;
  if (!signature)
    return {};
  for (int word = signature->ggml_variant ? 1 : 0; word < LG_MAX_PARAMS; word++)
    if (result.tensor->op_params[word] && !(signature->ggml_words >> word & 1))
      return {};
  Operation operation = {signature, {}, {}, {node}};
  operation.op.kind = signature->kind;
  lg_op_set_params(&operation.op, signature, result.tensor->op_params);
  operation.operands[LG_DST] = &result;
  size_t taken = 0;
  for (int i = 0; i < GGML_MAX_SRC; i++) {
    if (!result.tensor->src[i])
      continue;
    if (taken == node->inputs.size() || i >= LG_MAX_SOURCES || signature->operands[i].traits & (LG_WRITTEN | LG_FUSED))
      return {};
    operation.operands[i] = &value_of(context, node->inputs[taken++]);
  }
  return operation;
}

// Tensors for the runtime. A storage has no address yet, so each stands for a buffer of its own.
class Tensors {
public:
  lg_op op_of(const Operation &operation) {
    lg_op op = operation.op;
    for (int i = 0; i <= LG_DST; i++)
      if (operation.operands[i])
        *lg_op_operand_place(&op, lg_operand(i)) = add(*operation.operands[i]);
    return op;
  }

  static const Value *value_behind(const lg_tensor *tensor) {
    return tensor ? static_cast<const Entry *>(tensor)->value : nullptr;
  }

private:
  struct Entry : lg_tensor {
    const Value *value;
  };

  const lg_tensor *add(const Value &value) {
    Entry &entry = entries.emplace_back();
    entry.type = value.type;
    std::copy(value.ne.begin(), value.ne.end(), entry.ne);
    std::copy(value.nb.begin(), value.nb.end(), entry.nb);
    entry.buffer = {reinterpret_cast<void *>(uintptr_t(value.storage.value) + 1), INT64_MAX};
    entry.offset = value.storage_offset;
    entry.value = &value;
    return &entry;
  }

  std::deque<Entry> entries;
};

void add_readers(const Context &context, ValueId value, std::vector<const GraphNode *> &readers) {
  for (const GraphNode *reader : context.graph.index().consumers(value))
    if (is_layout_alias_node(context.graph, *reader))
      add_readers(context, reader->output, readers);
    else
      readers.push_back(reader);
}

bool holds(const std::vector<Operation> &nodes, const GraphNode *node) {
  return std::any_of(nodes.begin(), nodes.end(), [&](const Operation &other) { return other.nodes[0] == node; });
}

// ggml may give an external result memory that an earlier node still reads. Which it does differs between the graphs
// that share one program, so such a result is written only by its own node.
bool may_be_fused(const Context &context, const GraphNode *node) {
  const Value &result = value_of(context, node->output);
  return result.kind == ValueKind::Transient && result.storage_root == result.id;
}

bool has_its_inputs(const Context &context, const GraphNode *node, const std::vector<Operation> &nodes) {
  return std::all_of(node->inputs.begin(), node->inputs.end(), [&](ValueId input) {
    const GraphNode *writer = writer_of(context, input);
    return !writer || context.covered_nodes[index_of(context, writer)] || holds(nodes, writer);
  });
}

bool admit(const Context &context, const GraphNode *node, std::vector<Operation> &nodes) {
  std::optional<Operation> operation = restate(context, node);
  if (!operation)
    return false;
  Tensors tensors;
  const lg_op op = tensors.op_of(*operation);
  if (lg_planner_admit(planner(), &op) == LG_OK) {
    nodes.push_back(*operation);
    return true;
  }
  if (nodes.empty())
    log_decline(operation->signature->name, lg_status_message());
  return false;
}

} // namespace

size_t index_of(const Context &context, const GraphNode *node) {
  size_t index = context.root_index;
  if (node != context.root_node)
    context.graph.index().node_index(node, index);
  return index;
}

const GraphNode *writer_of(const Context &context, ValueId value) {
  const GraphNode *producer = context.graph.has_index() ? context.graph.index().producer(value) : nullptr;
  if (!producer || producer->op == GGML_OP_NONE)
    return nullptr;
  return is_layout_alias_node(context.graph, *producer) ? writer_of(context, producer->inputs[0]) : producer;
}

std::vector<Operation> neighbourhood(const Context &context) {
  const GraphNode *root = context.root_node;
  std::vector<Operation> nodes;
  if (!admit(context, root, nodes) || !context.graph.has_index() || !may_be_fused(context, root))
    return nodes;
  std::vector<const GraphNode *> waiting;
  for (ValueId input : root->inputs)
    for (const GraphNode *sibling : context.graph.index().consumers(input))
      if (sibling->op == root->op)
        waiting.push_back(sibling);
  add_readers(context, root->output, waiting);
  for (size_t i = 0; i < waiting.size() && nodes.size() < most_neighbours; i++) {
    const GraphNode *node = waiting[i];
    if (!context.covered_nodes[index_of(context, node)] && !holds(nodes, node) && may_be_fused(context, node) &&
        has_its_inputs(context, node, nodes) && admit(context, node, nodes))
      add_readers(context, node->output, waiting);
  }
  return nodes;
}

void leave_out(const Context &context, const GraphNode *node, std::vector<Operation> &nodes) {
  std::vector<Operation> rest = {nodes[0]};
  for (size_t i = 1; i < nodes.size(); i++)
    if (nodes[i].nodes[0] != node && has_its_inputs(context, nodes[i].nodes[0], rest))
      rest.push_back(nodes[i]);
  nodes = rest;
}

std::optional<Operation> fuse_root(const Context &context, const std::vector<Operation> &nodes) {
  if (nodes.size() == 1)
    return nodes[0];
  Tensors tensors;
  std::vector<lg_node> restated;
  for (const Operation &node : nodes) {
    std::vector<const GraphNode *> readers;
    add_readers(context, node.nodes[0]->output, readers);
    auto is_here = [&](const GraphNode *reader) { return holds(nodes, reader); };
    restated.push_back({tensors.op_of(node), std::all_of(readers.begin(), readers.end(), is_here)});
  }
  Operation fused;
  std::array<bool, most_neighbours> covered = {};
  if (lg_planner_fuse_first(planner(), restated.data(), restated.size(), &fused.op, covered.data()) != LG_OK)
    return {};
  fused.signature = lg_signature_of(lg_planner_signatures(planner()), fused.op.kind);
  for (int i = 0; i <= LG_DST; i++) {
    const lg_tensor *&tensor = *lg_op_operand_place(&fused.op, lg_operand(i));
    fused.operands[i] = Tensors::value_behind(tensor);
    tensor = nullptr;
  }
  for (size_t i = 0; i < nodes.size(); i++)
    if (covered[i])
      fused.nodes.push_back(nodes[i].nodes[0]);
  return fused;
}

} // namespace ggml::hrx::lanegen
