// How ggml-hrx knows what a kernel does with its bindings; see hip/hip-dispatches.h.
#ifndef STAND_IN_KERNEL_CORPUS_H
#define STAND_IN_KERNEL_CORPUS_H

#include <cstdint>
#include <string>
#include <vector>

namespace ggml::hrx {

enum class ResourceAccess { Read, Write, ReadWrite };
struct KernelBindingDefinition {
  const char *name;
  ResourceAccess access;
};
struct KernelDefinition {
  std::vector<KernelBindingDefinition> bindings;
};

struct KernelCorpus {};
inline KernelCorpus get_qwen_kernel_corpus() {
  return {};
}

struct KernelResolveResult {
  const KernelDefinition *definition;
};
KernelResolveResult resolve_kernel_definition(const KernelCorpus &corpus, const std::string &target,
                                              uint64_t kernel_id);

} // namespace ggml::hrx

#endif
