#include "lanegen-addon.h"

#include <algorithm>
#include <initializer_list>

namespace ggml::hrx {
namespace lanegen {
namespace {

// Every Fused matcher is tried before any SingleOp one, so all of these are Fused, and well above the built-in ones
// (85 plain, 185 with an add, 315 for a SwiGLU pair). The more nodes one covers, the earlier it is tried.
constexpr int plain_priority = 1000, add_priority = 1010, swiglu_priority = 1020;

using Context = DispatchMatchContext;

const Value *value_of(const Context &context, ValueId id) {
  return context.graph.values().find(id);
}

bool is_covered(const Context &context, const GraphNode *node) {
  size_t index = 0;
  return !context.graph.index().node_index(node, index) || context.covered_nodes[index];
}

// A match runs at its root's place, so what it reads for its other nodes must have been computed by then.
bool is_ready(const Context &context, ValueId id) {
  const GraphNode *producer = context.graph.index().producer(id);
  if (!producer || producer->op == GGML_OP_NONE || is_covered(context, producer))
    return true;
  return is_layout_alias_node(context.graph, *producer) && is_ready(context, producer->inputs[0]);
}

// The one node that needs this product, which may then go unwritten; or null.
const GraphNode *only_consumer(const Context &context, const GraphNode *product) {
  if (!context.graph.has_index() || value_of(context, product->output)->kind != ValueKind::Transient)
    return nullptr;
  const auto &consumers = context.graph.index().consumers(product->output);
  return consumers.size() == 1 && !is_covered(context, consumers[0]) ? consumers[0] : nullptr;
}

// A producer that publishes a Q8_1 form may never write the f32 one. That form has ggml-hrx's own layout, four blocks
// to a group, so it is left to the built-in kernels that it was made for.
bool may_be_unwritten(const Context &context, const Value &value) {
  if (value.type != GGML_TYPE_F32 || value.element_count % ggml_blck_size(GGML_TYPE_Q8_1) != 0)
    return false;
  const size_t bytes = ggml_row_size(GGML_TYPE_Q8_1, value.element_count);
  return find_alternate_value(context.graph, context.plan, value.id, GGML_TYPE_Q8_1, bytes) != nullptr;
}

// A weight that a built-in kernel has had repacked cannot also be read in ggml's layout.
bool is_repacked(const Context &context, const Value &value) {
  for (const Dispatch &dispatch : context.plan.dispatches)
    for (const DispatchBinding &binding : dispatch.bindings)
      if (binding.value == value.id && binding.layout != kNativeWeightLayout)
        return true;
  return false;
}

// Values that ggml allocated may share memory without sharing a storage, once a fusion makes one outlive its last use.
bool clashes(const Value &input, const Value &output, bool may_be_the_same) {
  uintptr_t from = input.storage_offset, to = output.storage_offset;
  if (input.storage != output.storage) {
    auto is_placed = [](const Value &v) { return v.kind == ValueKind::External && v.tensor && v.tensor->data; };
    if (!is_placed(input) || !is_placed(output) || input.tensor->buffer != output.tensor->buffer)
      return false;
    from = reinterpret_cast<uintptr_t>(input.tensor->data);
    to = reinterpret_cast<uintptr_t>(output.tensor->data);
  }
  if (may_be_the_same && from == to && input.ne == output.ne && input.nb == output.nb)
    return false;
  return from < to + output.byte_count && to < from + input.byte_count;
}

// The first node is the root, and the last gives the result.
bool take(const Context &context, Operation operation, std::initializer_list<const GraphNode *> nodes,
          DispatchMatch &match) {
  const Value *output = operation.operands[LG_DST] = value_of(context, (*(nodes.end() - 1))->output);
  for (int i = 0; i < LG_DST; i++) {
    const Value *input = operation.operands[i];
    if (input && (clashes(*input, *output, i == LG_ADDEND) || may_be_unwritten(context, *input) ||
                  (input->kind == ValueKind::External && is_repacked(context, *input))))
      return false;
  }
  if (!add_dispatches(context, operation, match))
    return false;
  for (const GraphNode *node : nodes) {
    size_t index = context.root_index;
    if (node != context.root_node)
      context.graph.index().node_index(node, index);
    match.covered_nodes.push_back(index);
  }
  return true;
}

Operation operation_of(const Context &context, const GraphNode *node, lg_op_kind kind) {
  Operation operation;
  operation.op.kind = kind;
  for (size_t i = 0; i < std::min<size_t>(node->inputs.size(), LG_ADDEND); i++)
    operation.operands[i] = value_of(context, node->inputs[i]);
  return operation;
}

template <lg_op_kind kind> bool match_plain(const Context &context, DispatchMatch &match) {
  return take(context, operation_of(context, context.root_node, kind), {context.root_node}, match);
}

template <lg_op_kind kind> bool match_add(const Context &context, DispatchMatch &match) {
  const GraphNode *root = context.root_node, *add = only_consumer(context, root);
  if (!add || add->op != GGML_OP_ADD || add->inputs.size() != 2)
    return false;
  const ValueId addend = add->inputs[add->inputs[0] == root->output];
  if (!is_ready(context, addend))
    return false;
  Operation operation = operation_of(context, root, kind);
  operation.operands[LG_ADDEND] = value_of(context, addend);
  return take(context, operation, {root, add}, match);
}

bool match_swiglu(const Context &context, DispatchMatch &match) {
  const GraphNode *root = context.root_node, *glu = only_consumer(context, root);
  const BinaryParams *parameters = glu ? op_params_as<BinaryParams>(glu->params) : nullptr;
  if (!parameters || parameters->op != BinaryKind::SwiGLU || glu->inputs.size() != 2)
    return false;
  const bool root_is_gate = glu->inputs[0] == root->output;
  const GraphNode *other = context.graph.index().producer(glu->inputs[root_is_gate]);
  if (!other || other->op != root->op || is_covered(context, other) || only_consumer(context, other) != glu ||
      !std::equal(root->inputs.begin() + 1, root->inputs.end(), other->inputs.begin() + 1, other->inputs.end()) ||
      !is_ready(context, other->inputs[0]))
    return false;
  Operation operation = operation_of(context, root_is_gate ? root : other, LG_OP_MUL_MAT_SWIGLU);
  operation.operands[LG_SRC3] = operation.operands[LG_SRC2]; // the experts' ids, if any
  operation.operands[LG_SRC2] = value_of(context, (root_is_gate ? other : root)->inputs[0]);
  return take(context, operation, {root, other, glu}, match);
}

bool match_attention(const Context &context, DispatchMatch &match) {
  const auto *parameters = op_params_as<FlashAttnExtParams>(context.root_node->params);
  if (!parameters)
    return false;
  Operation operation = operation_of(context, context.root_node, LG_OP_FLASH_ATTN_EXT);
  operation.op.scale = parameters->scale;
  operation.op.max_bias = parameters->max_bias;
  operation.op.softcap = parameters->logit_softcap;
  // A node's inputs have no gaps, so sinks without a mask come fourth. A mask is f16.
  auto &operands = operation.operands;
  if (operands[LG_SRC3] && !operands[LG_SRC4] && operands[LG_SRC3]->type == GGML_TYPE_F32)
    std::swap(operands[LG_SRC3], operands[LG_SRC4]);
  return take(context, operation, {context.root_node}, match);
}

} // namespace
} // namespace lanegen

void ggml_hrx_hip_addon_register(DispatchRegistryBuilder &registry) {
  using namespace lanegen;
  register_kernels();
  auto add = [&](bool built, const char *name, ggml_op root, int priority, DispatchMatcher matcher) {
    if (built)
      registry.add({name, root, DispatchMatchKind::Fused, priority, DispatchSource::Common, matcher});
  };
  const bool dense = has_plans_for(LG_OP_MUL_MAT), experts = has_plans_for(LG_OP_MUL_MAT_ID);
  const bool pairs = has_plans_for(LG_OP_MUL_MAT_SWIGLU);
  add(has_plans_for(LG_OP_GET_ROWS), "hip.lanegen.get_rows", GGML_OP_GET_ROWS, plain_priority,
      match_plain<LG_OP_GET_ROWS>);
  add(dense, "hip.lanegen.mul_mat", GGML_OP_MUL_MAT, plain_priority, match_plain<LG_OP_MUL_MAT>);
  add(dense, "hip.lanegen.mul_mat_add", GGML_OP_MUL_MAT, add_priority, match_add<LG_OP_MUL_MAT>);
  add(dense || pairs, "hip.lanegen.mul_mat_swiglu", GGML_OP_MUL_MAT, swiglu_priority, match_swiglu);
  add(experts, "hip.lanegen.mul_mat_id", GGML_OP_MUL_MAT_ID, plain_priority, match_plain<LG_OP_MUL_MAT_ID>);
  add(experts, "hip.lanegen.mul_mat_id_add", GGML_OP_MUL_MAT_ID, add_priority, match_add<LG_OP_MUL_MAT_ID>);
  add(experts || pairs, "hip.lanegen.mul_mat_id_swiglu", GGML_OP_MUL_MAT_ID, swiglu_priority, match_swiglu);
  add(has_plans_for(LG_OP_FLASH_ATTN_EXT), "hip.lanegen.flash_attn_ext", GGML_OP_FLASH_ATTN_EXT, plain_priority,
      match_attention);
}

} // namespace ggml::hrx
