// Which nodes the backend takes.
#ifndef LG_GGML_SUPPORT_H
#define LG_GGML_SUPPORT_H

#include "restate.h"

bool lg_ggml_supports_op(gg_device *device, const gg_tensor *node);

// Whether a node is worth bringing its weights from the host for.
bool lg_ggml_offload_op(gg_device *device, const gg_tensor *node);

// Restates the node if there are kernels for it. Otherwise the log says why not, once.
bool lg_ggml_has_kernels(lg_gpu *gpu, const gg_tensor *node, lg_placement placement, lg_restated *restated);

#endif
