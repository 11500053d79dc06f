// The one place where ggml-hrx calls an add-on.
#include "hip/hip-dispatches.h"

void ggml::hrx::register_hip_dispatches([[maybe_unused]] DispatchRegistryBuilder &registry) {
#ifdef GGML_HRX_HIP_ADDON
  ggml_hrx_hip_addon_register(registry);
#endif
}
