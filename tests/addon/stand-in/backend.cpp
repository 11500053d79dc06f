#include "backend.h"

#include "hip/hip-kernel-registry.h"
#include "hrx_api.h"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <set>

#define DECLARE(result, name, parameters) extern "C" result name parameters;
LG_HRX_CALLS(DECLARE)
LG_HRX_CALLS_WITHOUT_QUEUES(DECLARE)
LG_HRX_GLOBAL_START(DECLARE)

static std::pair<int64_t, size_t> block_of(ggml_type type) {
  static const std::map<int, std::pair<int64_t, size_t>> blocks = {{0, {1, 4}},   {1, {1, 2}},   {2, {32, 18}},
                                                                   {8, {32, 34}}, {9, {32, 36}}, {26, {1, 4}}};
  return blocks.count(type) ? blocks.at(type) : std::pair<int64_t, size_t>();
}
int64_t ggml_blck_size(ggml_type type) {
  return block_of(type).first;
}
size_t ggml_type_size(ggml_type type) {
  return block_of(type).second;
}
size_t ggml_row_size(ggml_type type, int64_t elements) {
  REQUIRE(elements % ggml_blck_size(type) == 0);
  return elements / ggml_blck_size(type) * ggml_type_size(type);
}

const char *ggml_op_name(ggml_op op) {
  static const char *const names[] = {"NONE",           "ADD", "SQR", "MUL_MAT", "MUL_MAT_ID", "VIEW", "GET_ROWS",
                                      "FLASH_ATTN_EXT", "GLU"};
  return names[op];
}
const char *ggml_op_desc(const ggml_tensor *tensor) {
  if (tensor->op != GGML_OP_GLU)
    return ggml_op_name(tensor->op);
  return tensor->op_params[0] == GGML_GLU_OP_SWIGLU ? "SWIGLU" : "UNKNOWN_TO_LANEGEN";
}

namespace ggml::hrx {

const GraphNode *Graph::producer(ValueId id) const {
  for (const GraphNode &node : all_nodes)
    if (node.output == id)
      return &node;
  return nullptr;
}

std::vector<const GraphNode *> Graph::consumers(ValueId id) const {
  std::vector<const GraphNode *> found;
  for (const GraphNode &node : all_nodes)
    found.insert(found.end(), std::count(node.inputs.begin(), node.inputs.end(), id), &node);
  return found;
}

bool Graph::node_index(const GraphNode *node, size_t &index) const {
  index = node - all_nodes.data();
  return index < all_nodes.size();
}

static std::map<uint64_t, HipKernel> kernels;
static std::map<uint64_t, KernelDefinition> definitions;

void register_hip_kernel(const HipKernel &kernel) {
  kernels.emplace(hip_kernel_ref(kernel.name).id, kernel);
  definitions.emplace(hip_kernel_ref(kernel.name).id, KernelDefinition{kernel.bindings});
}

KernelResolveResult resolve_kernel_definition(const KernelCorpus &, const std::string &, uint64_t kernel_id) {
  definitions.emplace(built_in_kernel, KernelDefinition{{{"result", ResourceAccess::Write}}});
  return {definitions.count(kernel_id) ? &definitions.at(kernel_id) : nullptr};
}

bool experts_require_cpu([[maybe_unused]] ggml_type type) {
#ifdef GGML_HRX_HIP_ADDON
  return false;
#else
  return type == GGML_TYPE_IQ4_NL;
#endif
}

std::string schedule(const Graph &graph, CommandPlan &plan) {
  std::string winners;
  std::vector<bool> covered(graph.all_nodes.size());
  for (size_t i = 0; i < covered.size(); i++) {
    const GraphNode &node = graph.all_nodes[i];
    if (covered[i] || node.op == GGML_OP_VIEW)
      continue;
    const ValueId next(int32_t(graph.all_values.size() + plan.transients.size()));
    DispatchMatch match;
    REQUIRE(find_dispatch_registry({"gfx1151"})->match({graph, &node, i, covered, plan, next}, match));
    for (size_t index : match.covered_nodes) {
      REQUIRE(!covered.at(index));
      covered[index] = true;
    }
    REQUIRE(covered[i]);
    plan.dispatches.insert(plan.dispatches.end(), match.dispatches.begin(), match.dispatches.end());
    plan.transients.insert(plan.transients.end(), match.transients.begin(), match.transients.end());
    const std::string name = last_winner, prefix = "hip.lanegen.";
    winners += (winners.empty() ? "" : " ") + name.substr(name.rfind(prefix, 0) == 0 ? prefix.size() : 0);
    if (match.covered_nodes.size() > 1)
      winners += "*" + std::to_string(match.covered_nodes.size());
  }
  return winners;
}

namespace {

void check(lg_hrx_status status) {
  char *message = nullptr;
  size_t length = 0;
  if (status && !hrx_status_to_string(status, &message, &length))
    throw std::runtime_error(message);
  REQUIRE(!status);
}

struct Executable {
  void *handle = nullptr;
  uint32_t ordinal = 0;
  HipLaunchGeometry geometry;
};

class Gpu {
public:
  Gpu() {
    check(hrx_gpu_initialize(0));
    check(hrx_gpu_device_get(0, &device));
    check(hrx_device_get_property(device, LG_HRX_PROPERTY_ARCHITECTURE, architecture, sizeof architecture));
    check(hrx_stream_create(device, 0, &stream));
  }

  // The geometry is worked out once for each kernel and set of workload parameters.
  const Executable &executable(const HipKernel &kernel, const std::map<std::string, int64_t> &parameters) {
    std::string key = kernel.name;
    for (const char *name : kernel.workload_parameters)
      key += " " + std::to_string(parameters.at(name));
    Executable &found = executables[key];
    if (found.handle)
      return found;
    REQUIRE(kernel.launch(parameters, found.geometry));
    std::ifstream file(std::string("embedded/") + kernel.code_object + "." + architecture + ".hsaco", std::ios::binary);
    const std::string code(std::istreambuf_iterator<char>(file), {});
    check(hrx_executable_load_data(device, code.data(), code.size(), "amdgpu", architecture, &found.handle));
    check(hrx_executable_lookup_export_by_name(found.handle, kernel.name, &found.ordinal));
    lg_hrx_export_info info;
    check(hrx_executable_export_info(found.handle, found.ordinal, &info));
    REQUIRE(info.parameter_count == kernel.bindings.size() + kernel.launch_parameters.size());
    return found;
  }

  void dispatch(const HipKernel &kernel, const std::map<std::string, int64_t> &parameters,
                const std::vector<lg_hrx_buffer_ref> &bindings) {
    std::vector<uint32_t> constants;
    for (const char *name : kernel.launch_parameters) {
      REQUIRE(parameters.at(name) >= 0 && parameters.at(name) <= UINT32_MAX);
      constants.push_back(uint32_t(parameters.at(name)));
    }
    const Executable &loaded = executable(kernel, parameters);
    lg_hrx_dispatch_config config = {{}, {}, 32};
    std::copy_n(loaded.geometry.workgroup_count.begin(), 3, config.workgroup_count);
    std::copy_n(loaded.geometry.workgroup_size.begin(), 3, config.workgroup_size);
    check(hrx_stream_dispatch(stream, loaded.handle, loaded.ordinal, &config, constants.data(), 4 * constants.size(),
                              bindings.data(), bindings.size(), 0));
  }

  void *device = nullptr, *stream = nullptr;

private:
  char architecture[64] = "";
  std::map<std::string, Executable> executables;
};

} // namespace

void execute(const Graph &graph, const CommandPlan &plan, Memory &memory) {
  static Gpu gpu;
  std::set<int32_t> written;
  for (const CommandPlanTransient &transient : plan.transients) {
    REQUIRE(size_t(transient.value.value) >= graph.all_values.size() && !memory.count(transient.value.value));
    memory[transient.value.value].assign(transient.size, 0xff);
  }
  std::map<int32_t, void *> buffers;
  for (auto &[storage, bytes] : memory) {
    check(hrx_buffer_allocate(gpu.stream, bytes.size(), LG_HRX_MEMORY_DEVICE_LOCAL, LG_HRX_USAGE_DEFAULT,
                              &buffers[storage]));
    check(hrx_synchronous_h2d(gpu.device, bytes.data(), buffers[storage], 0, bytes.size()));
  }
  for (const Dispatch &dispatch : plan.dispatches) {
    if (dispatch.kernel.kernel_id == built_in_kernel)
      continue;
    const HipKernel &kernel = kernels.at(dispatch.kernel.kernel_id);
    REQUIRE(dispatch.bindings.size() == kernel.bindings.size());
    std::vector<lg_hrx_buffer_ref> bindings;
    const std::set<int32_t> written_before = written;
    for (const DispatchBinding &binding : dispatch.bindings) {
      const Value *value = graph.find(binding.value);
      const int32_t storage = value ? value->storage.value : binding.value.value;
      const size_t size = value ? value->byte_count : memory.at(storage).size();
      REQUIRE(binding.length > 0 && binding.offset + binding.length <= size);
      if (kernel.bindings[bindings.size()].access != ResourceAccess::Read)
        written.insert(storage);
      else
        REQUIRE((value && value->kind == ValueKind::External) || written_before.count(storage));
      bindings.push_back({buffers.at(storage), (value ? value->storage_offset : 0) + binding.offset, binding.length});
    }
    gpu.dispatch(kernel, dispatch.kernel.integer_parameters, bindings);
  }
  check(hrx_stream_synchronize(gpu.stream));
  for (auto &[storage, buffer] : buffers) {
    if (written.count(storage))
      check(hrx_synchronous_d2h(gpu.device, buffer, 0, memory[storage].data(), memory[storage].size()));
    hrx_buffer_release(buffer);
  }
}

} // namespace ggml::hrx
