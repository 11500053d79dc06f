#include "forecast.h"

#include "vocabulary.h"

#include <stdlib.h>

// A smaller graph is quick to plan, and a stranger's few nodes might lie where its nodes did.
enum { FEWEST_NODES = 16 };

void lg_forecast_note(lg_forecast *forecast, const gg_cgraph *graph) {
  pthread_mutex_lock(&forecast->lock);
  free((void *)forecast->awaited);
  forecast->awaited = (const void **)malloc(((size_t)graph->n_nodes + 1) * sizeof(void *));
  forecast->count = forecast->placed = 0;
  for (int i = 0; forecast->awaited && i < graph->n_nodes; i++)
    if (!lg_ggml_only_names_memory(graph->nodes[i]))
      forecast->awaited[forecast->count++] = graph->nodes[i];
  if (forecast->count < FEWEST_NODES)
    forecast->count = 0;
  forecast->graph = *graph;
  forecast->graph.uid = UINT64_MAX; // it gets its own later, and without one it would pass for a callback's slice
  pthread_mutex_unlock(&forecast->lock);
}

bool lg_forecast_place(lg_forecast *forecast, const gg_tensor *tensor, gg_cgraph *complete) {
  pthread_mutex_lock(&forecast->lock);
  bool is_next = forecast->placed < forecast->count && forecast->awaited[forecast->placed] == tensor;
  bool is_last = is_next && ++forecast->placed == forecast->count;
  if (is_last)
    *complete = forecast->graph;
  pthread_mutex_unlock(&forecast->lock);
  return is_last;
}
