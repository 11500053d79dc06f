#include "lanegen-addon.h"

#include "hip/hip-kernel-registry.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <set>
#include <string>
#include <vector>

extern "C" const lg_library *lanegen_plans_library(void);

namespace ggml::hrx::lanegen {
namespace {

// ggml-hrx works a launch out once for each set of workload parameters. The geometry itself is that set, so no shape
// can meet a stale grid, and shapes with the same grid share a loaded object.
const std::array<const char *, 4> geometry_names = {"grid_x", "grid_y", "grid_z", "workgroup_size"};

bool launch(const std::map<std::string, int64_t> &parameters, HipLaunchGeometry &geometry) {
  auto read = [&](size_t i) { return static_cast<uint32_t>(parameters.at(geometry_names[i])); };
  geometry.workgroup_count = {read(0), read(1), read(2)};
  geometry.workgroup_size = {read(3), 1, 1};
  return true;
}

// ggml-hrx keeps the pointers to the names that it is given.
const char *kept(const std::string &name) {
  static auto *const names = new std::set<std::string>;
  return names->insert(name).first->c_str();
}

std::string constant_name(uint32_t i) {
  return "constant" + std::to_string(i);
}

bool is_written(const lg_signature &op, lg_operand operand) {
  return operand > LG_DST || lg_signature_writes(&op, operand);
}

// Forks give one type id to different formats, so the id alone is not enough.
bool ggml_has(const lg_format_facts &format) {
  if (format.type >= GGML_TYPE_COUNT || format.header_bytes)
    return false;
  const auto type = static_cast<ggml_type>(format.type);
  return ggml_blck_size(type) == format.block_weights && ggml_type_size(type) == format.block_bytes;
}

class Plans {
public:
  // Made once and never destroyed, like ggml-hrx's registries.
  static const Plans &get() {
    static const Plans *const plans = new Plans;
    return *plans;
  }

  lg_planner *planner = nullptr;
  std::vector<lg_file> files;

private:
  Plans() {
    const lg_library *all = lanegen_plans_library();
    for (const lg_file *file = all->files; file < all->files + all->file_count; file++)
      if (file->target == std::string(LANEGEN_TARGET) && is_usable(all, file))
        files.push_back(*file);
    library = {LG_LIBRARY_VERSION, files.size(), files.data(), nullptr};
    if (!files.empty() && lg_planner_create(&library, LANEGEN_TARGET, &planner) != LG_OK) {
      notice(lg_status_message());
      files.clear();
    }
  }

  bool is_usable(const lg_library *all, const lg_file *file) {
    lg_plan_info info;
    if (file->op < 0) // the ops' signatures
      return true;
    if (lg_plan_describe(all, file, &info) != LG_OK) {
      notice(lg_status_message());
      return false;
    }
    const lg_format_facts &format = info.second.type < 0 || ggml_has(info.second) ? info.format : info.second;
    if (!ggml_has(format))
      notice(std::string(format.name) + " is left out: this ggml lacks it as type " + std::to_string(format.type));
    return ggml_has(format);
  }

  void notice(const std::string &text) {
    if (notices.insert(text).second)
      std::fprintf(stderr, "lanegen add-on: %s\n", text.c_str());
  }

  lg_library library = {};
  std::set<std::string> notices;
};

// A kernel may serve several dispatches, and is described once for them all.
void describe(const lg_signature &op, const lg_kernel &kernel, HipKernel &entry) {
  if (!entry.launch) {
    std::string stem = std::string("lg-") + kernel.object;
    std::replace(stem.begin(), stem.end(), '.', '-');
    entry = {kernel.name, kept(stem), {}, {}, {geometry_names.begin(), geometry_names.end()}, launch};
    for (uint32_t i = 0; i < kernel.binding_count; i++)
      entry.bindings.push_back({kept("buffer" + std::to_string(i)), ResourceAccess::Read});
    for (uint32_t i = 0; i < kernel.constant_count; i++)
      entry.launch_parameters.push_back(kept(constant_name(i)));
  }
  for (uint32_t i = 0; i < kernel.binding_count; i++)
    if (is_written(op, kernel.operands[i]))
      entry.bindings.at(i).access = ResourceAccess::ReadWrite;
}

lg_tensor tensor_of(const Value &value) {
  // A value has no address yet. Its storage is at least as aligned as a tensor in a mapped GGUF file.
  constexpr uint64_t storage_alignment = 32;
  const uint64_t bits = value.storage_offset | storage_alignment;
  lg_tensor tensor = {};
  tensor.type = value.type;
  std::copy(value.ne.begin(), value.ne.end(), tensor.ne);
  std::copy(value.nb.begin(), value.nb.end(), tensor.nb);
  tensor.offset = bits & -bits;
  return tensor;
}

bool make_schedule(const Operation &operation, lg_schedule &schedule) {
  std::array<lg_tensor, LG_DST + 1> tensors;
  lg_op op = operation.op;
  for (int i = 0; i <= LG_DST; i++) {
    if (!operation.operands[i])
      continue;
    tensors[i] = tensor_of(*operation.operands[i]);
    *lg_op_operand_place(&op, lg_operand(i)) = &tensors[i];
  }
  if (lg_planner_schedule(planner(), &op, &schedule) == LG_OK)
    return schedule.dispatch_count > 0;
  log_decline(operation.signature->name, lg_status_message());
  return false;
}

Dispatch convert(const lg_dispatch &planned, const Operation &operation, ValueId workspace) {
  const lg_kernel &kernel = *planned.kernel;
  Dispatch dispatch;
  dispatch.kernel = make_kernel_specialization(hip_kernel_ref(kernel.name));
  auto &parameters = dispatch.kernel.integer_parameters;
  for (size_t i = 0; i < geometry_names.size(); i++)
    parameters[geometry_names[i]] = i < 3 ? planned.grid[i] : kernel.workgroup_size;
  for (uint32_t i = 0; i < kernel.constant_count; i++)
    parameters[constant_name(i)] = planned.constants[i];
  for (uint32_t i = 0; i < kernel.binding_count; i++) {
    const lg_binding &binding = planned.bindings[i];
    const Value &first = *operation.operands[LG_SRC0];
    if (binding.unused &&
        !is_written(*operation.signature, kernel.operands[i])) // ggml-hrx refuses a read of dst before it is written
      dispatch.bindings.push_back({first.id, 0, first.byte_count});
    else
      dispatch.bindings.push_back(
          {binding.operand == LG_WORKSPACE ? workspace : operation.operands[binding.operand]->id, binding.offset,
           binding.length});
  }
  return dispatch;
}

} // namespace

lg_planner *planner() {
  return Plans::get().planner;
}

void log_decline(const char *what, const char *reason) {
  if (std::getenv("GGML_HRX_LOG_DISPATCH"))
    std::fprintf(stderr, "lanegen add-on: declines %s: %s\n", what, reason);
}

void register_kernels() {
  [[maybe_unused]] static const bool done = [] {
    std::map<std::string, HipKernel> entries;
    for (const lg_file &file : Plans::get().files) {
      const lg_kernel *kernel = nullptr;
      for (size_t i = 0; lg_planner_kernel(planner(), &file, i, &kernel) == LG_OK && kernel; i++)
        describe(*lg_signature_of(lg_planner_signatures(planner()), lg_op_kind(file.op)), *kernel,
                 entries[kernel->name]);
    }
    for (const auto &entry : entries)
      register_hip_kernel(entry.second);
    return true;
  }();
}

bool has_plans_for(const lg_signature &signature) {
  const std::vector<lg_file> &files = Plans::get().files;
  return std::any_of(files.begin(), files.end(),
                     [&](const lg_file &file) { return file.op == int32_t(signature.kind); });
}

bool add_dispatches(const Context &context, const Operation &operation, DispatchMatch &match) {
  lg_schedule schedule;
  if (!make_schedule(operation, schedule))
    return false;
  const ValueId workspace(context.next_plan_value.value + static_cast<int32_t>(match.transients.size()));
  if (schedule.workspace_bytes)
    match.transients.push_back({workspace, "hip.lanegen.workspace", schedule.workspace_bytes, LG_ALIGNMENT});
  for (size_t i = 0; i < schedule.dispatch_count; i++)
    match.dispatches.push_back(convert(schedule.dispatches[i], operation, workspace));
  return true;
}

} // namespace ggml::hrx::lanegen
