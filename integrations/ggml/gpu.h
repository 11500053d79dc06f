// A GPU as the backend keeps it. GPUs stay open for the life of the process.
#ifndef LG_GGML_GPU_H
#define LG_GGML_GPU_H

#include "forecast.h"
#include "ggml/abi.h"
#include "queue.h"
#include "shelf.h"
#include "vocabulary.h"

typedef struct lg_gpu {
  gg_device handle; // what ggml knows it by; its `context` points back here
  gg_buffer_type memory, pinned_memory;
  int type;      // GG_DEVICE_GPU or GG_DEVICE_IGPU
  char name[32]; // LANEGEN0, LANEGEN1, ...
  char pinned_name[40];
  char description[256];

  lg_device *device;
  lg_context *context;
  lg_queue queue;
  lg_shelf shelf;
  lg_forecast forecast;
  lg_vocabulary vocabulary;
} lg_gpu;

static inline lg_gpu *lg_gpu_of(const gg_device *handle) {
  return handle->context;
}

#endif
