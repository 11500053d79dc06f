// How ggml-hrx learns of a kernel; see hip-dispatches.h.
#ifndef STAND_IN_HIP_KERNEL_REGISTRY_H
#define STAND_IN_HIP_KERNEL_REGISTRY_H

#include "hip/hip-dispatches.h"
#include "kernel-corpus/kernel-corpus.h"

namespace ggml::hrx {

inline KernelCatalogRef hip_kernel_ref(const char *name) {
  return {std::hash<std::string>()(name)};
}

struct HipLaunchGeometry {
  std::array<uint32_t, 3> workgroup_count = {1, 1, 1}, workgroup_size = {1, 1, 1};
};

struct HipKernel {
  const char *name = "", *code_object = "";
  std::vector<KernelBindingDefinition> bindings;
  std::vector<const char *> launch_parameters, workload_parameters;
  bool (*launch)(const std::map<std::string, int64_t> &, HipLaunchGeometry &) = nullptr;
};

void register_hip_kernel(const HipKernel &kernel);

} // namespace ggml::hrx

#endif
