// Finds the GPUs that a library has kernels for. It does not include ggml.
#ifndef LG_GGML_DEVICES_H
#define LG_GGML_DEVICES_H

#include "lanegen.h"

typedef struct {
  lg_device *device;
  lg_context *context;
  char name[32]; // LANEGEN0, LANEGEN1, ...
  char description[256];
} lg_gpu;

// Opens HRX's devices and then CUDA's, up to `capacity`, and returns how many. `warn` gets a line for each GPU that is
// passed over and, if none is left, for each driver that offered none.
size_t lg_gpus_open(const lg_library *library, lg_gpu *gpus, size_t capacity, void (*warn)(const char *line));
void lg_gpus_close(lg_gpu *gpus, size_t count);

#endif
