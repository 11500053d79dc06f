// The graph and matcher types of ggml-hrx, as far as the add-on uses them. Names, types and the order of fields in
// aggregates are those of 1bit-MONSTER/llama.cpp, ggml/src/ggml-hrx.
#ifndef STAND_IN_HIP_DISPATCHES_H
#define STAND_IN_HIP_DISPATCHES_H

#include "ggml.h"

#include <array>
#include <deque>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace ggml::hrx {

template <int> struct Id {
  explicit Id(int32_t number = -1) : value(number) {}
  bool operator==(Id other) const { return value == other.value; }
  bool operator!=(Id other) const { return value != other.value; }
  int32_t value;
};
using ValueId = Id<0>;
using ValueStorageId = Id<1>;

enum class ValueKind : uint8_t { External, Transient };

struct Value {
  ValueId id;
  ValueKind kind = ValueKind::External;
  ValueStorageId storage;
  ValueId storage_root;
  size_t storage_offset = 0;
  ggml_type type = GGML_TYPE_F32;
  std::array<int64_t, 4> ne = {};
  std::array<size_t, 4> nb = {};
  int64_t element_count = 0;
  size_t byte_count = 0;
  const ggml_tensor *tensor = nullptr;
};

struct MulMatParams {
  int32_t hint;
};
using OpParams = std::variant<std::monostate, MulMatParams>;
template <typename T> const T *op_params_as(const OpParams &params) {
  return std::get_if<T>(&params);
}

struct GraphNode {
  ggml_op op;
  ValueId output;
  std::vector<ValueId> inputs;
  OpParams params;
};

// One class plays the graph, its value map and its index.
struct Graph {
  const Graph &values() const { return *this; }
  const Graph &index() const { return *this; }
  bool has_index() const { return true; }
  const Value *find(ValueId id) const { return size_t(id.value) < all_values.size() ? &all_values[id.value] : nullptr; }
  const std::vector<GraphNode> &nodes() const { return all_nodes; }
  const GraphNode *producer(ValueId id) const;
  std::vector<const GraphNode *> consumers(ValueId id) const;
  bool node_index(const GraphNode *node, size_t &index) const;

  std::deque<Value> all_values;
  std::vector<GraphNode> all_nodes;
};
inline bool is_layout_alias_node(const Graph &, const GraphNode &node) {
  return node.op == GGML_OP_VIEW;
}

struct KernelCatalogRef {
  uint64_t id;
};
struct KernelSpecialization {
  uint64_t kernel_id = 0;
  std::map<std::string, int64_t> integer_parameters;
};
inline KernelSpecialization make_kernel_specialization(KernelCatalogRef ref) {
  return {ref.id, {}};
}

inline constexpr const char kNativeWeightLayout[] = "ggml-native";
struct DispatchBinding {
  ValueId value;
  size_t offset = 0, length = 0;
  std::string layout = kNativeWeightLayout;
};
struct Dispatch {
  KernelSpecialization kernel;
  std::vector<DispatchBinding> bindings;
};

struct CommandPlanTransient {
  ValueId value;
  std::string name;
  size_t size = 0, alignment = 256;
};
struct CommandPlanAlternateValue {
  ValueId graph_value;
  ggml_type type;
  size_t byte_count;
};
struct CommandPlanMetadata {
  const std::vector<CommandPlanAlternateValue> &alternate_values() const { return alternates; }
  std::vector<CommandPlanAlternateValue> alternates;
};
struct CommandPlan {
  std::vector<Dispatch> dispatches;
  std::vector<CommandPlanTransient> transients;
};

struct DispatchMatchContext {
  const Graph &graph;
  const GraphNode *root_node;
  size_t root_index;
  const std::vector<bool> &covered_nodes;
  const CommandPlan &plan;
  ValueId next_plan_value;
};
struct DispatchMatch {
  std::vector<size_t> covered_nodes;
  std::vector<Dispatch> dispatches;
  std::vector<CommandPlanTransient> transients;
  CommandPlanMetadata metadata;
};

enum class DispatchMatchKind { Fused, SingleOp };
enum class DispatchSource { Common };
using DispatchMatcher = bool (*)(const DispatchMatchContext &, DispatchMatch &);
struct DispatchRegistration {
  const char *name;
  ggml_op root_op;
  DispatchMatchKind kind;
  int priority;
  DispatchSource source;
  DispatchMatcher matcher;
};
struct DispatchRegistryBuilder {
  void add(DispatchRegistration registration) { registrations.push_back(registration); }
  std::vector<DispatchRegistration> registrations;
};

struct DispatchRegistry {
  bool match(const DispatchMatchContext &context, DispatchMatch &match) const;
  std::vector<DispatchRegistration> ordered;
};
struct DispatchTarget {
  std::string architecture;
};
const DispatchRegistry *find_dispatch_registry(const DispatchTarget &target);

void register_hip_dispatches(DispatchRegistryBuilder &registry);
void ggml_hrx_hip_addon_register(DispatchRegistryBuilder &registry);

} // namespace ggml::hrx

#endif
