// ggml's buffers, on the runtime's.
#ifndef LG_GGML_BUFFER_H
#define LG_GGML_BUFFER_H

#include "gpu.h"

// Fills in the GPU's two buffer types.
void lg_ggml_describe_memory(lg_gpu *gpu);

// The tensor whose memory this one lies in: itself, unless it is a view or the result of an op that works in place.
static inline const gg_tensor *lg_ggml_owner(const gg_tensor *tensor) {
  return tensor->view_src ? tensor->view_src : tensor;
}

// False unless the tensor lies in this GPU's memory.
bool lg_ggml_locate(const lg_gpu *gpu, const gg_tensor *tensor, lg_buffer *buffer, uint64_t *offset);

// These are queued. Small writes are done with `data` on return; otherwise it is in use until the queue has finished.
// An upload returns whether it is done with `data`, and a copy whether both tensors are on this GPU.
bool lg_ggml_upload(lg_gpu *gpu, gg_tensor *tensor, const void *data, size_t offset, size_t size);
void lg_ggml_download(lg_gpu *gpu, const gg_tensor *tensor, void *data, size_t offset, size_t size);
bool lg_ggml_copy(lg_gpu *gpu, const gg_tensor *from, gg_tensor *to);

#endif
