// Learns of a graph before it is run, so that its program is made while the GPU is still busy with the one before.
// Each batch of a long prompt is a new graph, and by the time that ggml hands it over, ggml has waited for the GPU.
//
// ggml shows a backend each graph that it has split, and then places its nodes, in order. Some graphs are only
// measured, and freed without notice, so nothing of a graph is read again until every node that was noted has been
// placed.
#ifndef LG_GGML_FORECAST_H
#define LG_GGML_FORECAST_H

#include "ggml/abi.h"

#include <pthread.h>

typedef struct {
  pthread_mutex_t lock;
  gg_cgraph graph;
  const void **awaited; // its nodes, but for views
  size_t count, placed;
} lg_forecast;

// It replaces the graph that was noted before.
void lg_forecast_note(lg_forecast *forecast, const gg_cgraph *graph);

// True, with the graph, if this tensor was the last that it awaited.
bool lg_forecast_place(lg_forecast *forecast, const gg_tensor *tensor, gg_cgraph *complete);

#endif
