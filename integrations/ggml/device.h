// A GPU as ggml sees it.
#ifndef LG_GGML_DEVICE_H
#define LG_GGML_DEVICE_H

#include "gpu.h"

// Opens a GPU as device `number` of the registry. False if it cannot be used, and the log says why.
bool lg_gpu_open(lg_gpu *gpu, const lg_device_info *info, const lg_library *library, gg_reg *registry, size_t number);

// Sets `type`, given the devices of ggml's other backends. llama.cpp spreads a model over every GPU but those whose id
// it has already seen, and takes an IGPU only if there is no GPU.
void lg_gpu_choose_type(lg_gpu *gpu, bool any_of_ours_is_discrete);

#endif
