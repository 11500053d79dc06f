// What ggml calls a backend: one context's use of a GPU.
#ifndef LG_GGML_BACKEND_H
#define LG_GGML_BACKEND_H

#include "ggml/abi.h"

gg_backend *lg_ggml_start_backend(gg_device *device, const char *parameters);

gg_event *lg_ggml_event_new(gg_device *device);
void lg_ggml_event_free(gg_device *device, gg_event *event);
void lg_ggml_event_synchronize(gg_device *device, gg_event *event);

#endif
