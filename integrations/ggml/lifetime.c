#include "lifetime.h"

#include "buffer.h"
#include "ggml/host.h"

#include <stdlib.h>

// A view, and the result of an op that works in place, share the memory of their owner. It outlives the graph if any
// of them does.
typedef struct {
  int32_t reads;                                 // by this graph's nodes
  bool computed_here, read_by_another, outlives; // a cast lists itself as a source
} record;

typedef struct {
  const gg_cgraph *graph;
  record *records; // by slot, after one for the tensors that have none
} census;

static record *record_of(const census *all, const gg_tensor *tensor) {
  return &all->records[1 + lg_ggml_slot(all->graph, tensor)];
}

static record *owner_of(const census *all, const gg_tensor *tensor) {
  return record_of(all, lg_ggml_owner(tensor));
}

static bool is_read_elsewhere(const census *all, const gg_tensor *node) {
  ptrdiff_t slot = lg_ggml_slot(all->graph, node);
  const record *own = record_of(all, node);
  return slot < 0 || node->flags & GG_FLAG_OUTPUT || !own->read_by_another ||
         own->reads != all->graph->use_counts[slot];
}

bool *lg_ggml_find_temporaries(const gg_cgraph *graph) {
  census all = {graph, calloc(1 + graph->visited_hash_set.size, sizeof(record))};
  bool *temporary = calloc((size_t)graph->n_nodes + 1, sizeof *temporary);
  if (!all.records || !temporary || !graph->n_nodes) {
    free(all.records);
    return temporary;
  }
  gg_tensor *const *end = graph->nodes + graph->n_nodes;
  for (gg_tensor *const *node = graph->nodes; node < end; node++) {
    record_of(&all, *node)->computed_here = true;
    for (int i = 0; i < GG_MAX_SRC; i++) {
      if (!(*node)->src[i])
        continue;
      record *source = record_of(&all, (*node)->src[i]);
      source->reads++;
      source->read_by_another |= (*node)->src[i] != *node;
    }
  }
  for (gg_tensor *const *node = graph->nodes; node < end; node++)
    owner_of(&all, *node)->outlives |= is_read_elsewhere(&all, *node);

  // A slice with no uid ends where a callback waits, which may read the last node's sources too, as llama-imatrix does.
  if (!graph->size && !graph->uid) {
    owner_of(&all, end[-1])->outlives = true;
    for (int i = 0; i < GG_MAX_SRC; i++)
      if (end[-1]->src[i])
        owner_of(&all, end[-1]->src[i])->outlives = true;
  }

  all.records[0].outlives = true;
  for (int i = 0; i < graph->n_nodes; i++) {
    const record *owner = owner_of(&all, graph->nodes[i]);
    temporary[i] = owner->computed_here && !owner->outlives;
  }
  free(all.records);
  return temporary;
}
