#include "outline.h"

#include "buffer.h"
#include "ggml/host.h"
#include "restate.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  int32_t index, op, temporary, sources; // a bit for each source that it has
  int32_t op_params[GG_MAX_PARAMS];
} node_facts;

typedef struct {
  int32_t type, usage;
  const void *holder, *data, *extra;
  int64_t ne[GG_MAX_DIMS];
  size_t nb[GG_MAX_DIMS];
} tensor_facts;

// While the outline has no words, this only counts them.
static void append(lg_outline *outline, const void *facts, size_t size) {
  if (outline->words)
    memcpy(outline->words + outline->count, facts, size);
  outline->count += size / sizeof *outline->words;
}

static void trace_tensor(lg_outline *outline, const gg_tensor *tensor) {
  const gg_tensor *owner = lg_ggml_owner(tensor);
  tensor_facts facts = {.type = tensor->type,
                        .usage = owner->buffer ? lg_ggml_body(owner->buffer)->usage : 0,
                        .holder = owner->buffer,
                        .data = tensor->data,
                        .extra = owner->extra};
  memcpy(facts.ne, tensor->ne, sizeof facts.ne);
  memcpy(facts.nb, tensor->nb, sizeof facts.nb);
  append(outline, &facts, sizeof facts);
}

static void trace_nodes(lg_outline *outline, const gg_cgraph *graph, const bool *temporary) {
  for (int i = 0; i < graph->n_nodes; i++) {
    const gg_tensor *node = graph->nodes[i];
    if (!lg_ggml_does_work(node))
      continue;
    node_facts facts = {.index = i, .op = node->op, .temporary = temporary[i]};
    memcpy(facts.op_params, node->op_params, sizeof facts.op_params);
    for (int source = 0; source < GG_MAX_SRC; source++)
      facts.sources |= (node->src[source] != NULL) << source;
    append(outline, &facts, sizeof facts);
    trace_tensor(outline, node);
    for (int source = 0; source < GG_MAX_SRC; source++)
      if (node->src[source])
        trace_tensor(outline, node->src[source]);
  }
}

bool lg_outline_trace(const gg_cgraph *graph, const bool *temporary, lg_outline *outline) {
  lg_outline measured = {0};
  trace_nodes(&measured, graph, temporary);
  *outline = (lg_outline){.words = malloc((measured.count + 1) * sizeof *outline->words)};
  if (outline->words)
    trace_nodes(outline, graph, temporary);
  return outline->words != NULL;
}

bool lg_outline_equal(lg_outline a, lg_outline b) {
  return a.count == b.count && memcmp(a.words, b.words, a.count * sizeof *a.words) == 0;
}
