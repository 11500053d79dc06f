// The files that face ggml. The `context` of a ggml device is its lg_gpu.
#ifndef LG_GGML_ADAPTER_H
#define LG_GGML_ADAPTER_H

#include "devices.h"

#include "ggml-backend-impl.h"
#include "ggml-impl.h"

// buffer.c

struct ggml_backend_buffer_type lg_ggml_buffer_type(ggml_backend_dev_t device);

// Where a tensor lies in one of that type's buffers.
void lg_ggml_locate(const struct ggml_tensor *tensor, lg_buffer *buffer, uint64_t *offset);

// backend.c

bool lg_ggml_supports_op(ggml_backend_dev_t device, const struct ggml_tensor *node);
ggml_backend_t lg_ggml_start_backend(ggml_backend_dev_t device, const char *parameters);

#endif
