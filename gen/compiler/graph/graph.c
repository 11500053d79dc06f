// The graph's memory, and the sharing of equal nodes.
#include "compiler/graph/graph.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_BYTES = 1 << 20 };

struct lg_chunk {
  struct lg_chunk *next;
  size_t used, size;
  alignas(max_align_t) char bytes[];
};

void lg_trace_fail(lg_trace *g, const char *format, ...) {
  char message[400];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  g->fail(g->host, message);
  abort();
}

void *lg_trace_alloc(lg_trace *g, size_t count, size_t size) {
  size_t bytes = (count * size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
  if (!g->chunks || g->chunks->size - g->chunks->used < bytes) {
    size_t room = bytes > CHUNK_BYTES ? bytes : CHUNK_BYTES;
    struct lg_chunk *chunk = calloc(1, sizeof *chunk + room);
    if (!chunk)
      lg_trace_fail(g, "out of memory");
    chunk->next = g->chunks;
    chunk->size = room;
    g->chunks = chunk;
  }
  g->chunks->used += bytes;
  return g->chunks->bytes + g->chunks->used - bytes;
}

void lg_trace_free(lg_trace *g) {
  while (g->chunks) {
    struct lg_chunk *next = g->chunks->next;
    free(g->chunks);
    g->chunks = next;
  }
}

void lg_exprs_push(lg_trace *g, lg_exprs *list, lg_expr *node) {
  if (list->count == list->capacity) {
    if (list->count > (size_t)4 * LG_MAX_NODES)
      lg_trace_fail(g, "more than %d operations were traced", 4 * LG_MAX_NODES);
    list->capacity = list->capacity ? 2 * list->capacity : 16;
    lg_expr **items = (lg_expr **)lg_trace_alloc(g, list->capacity, sizeof(lg_expr *));
    for (size_t i = 0; i < list->count; i++)
      items[i] = list->items[i];
    list->items = items;
  }
  list->items[list->count++] = node;
}

static size_t bucket_of(const lg_expr *node) {
  const uint64_t spread = 0x9e3779b97f4a7c15u;
  uint64_t hash = (((uint64_t)node->op * spread + (uint64_t)node->a) * spread + (uint64_t)node->b) * spread;
  for (int i = 0; i < node->count; i++)
    hash = (hash + node->args[i]->id) * spread;
  return (hash >> 40) % LG_BUCKETS;
}

static bool same(const lg_expr *x, const lg_expr *y) {
  if (x->op != y->op || x->type != y->type || x->width != y->width || x->count != y->count || x->a != y->a ||
      x->b != y->b || x->data != y->data)
    return false;
  for (int i = 0; i < x->count; i++)
    if (x->args[i] != y->args[i])
      return false;
  return true;
}

static lg_expr *create(lg_trace *g, const lg_expr *draft) {
  if (g->node_count == LG_MAX_NODES)
    lg_trace_fail(g, "more than %d values were traced", LG_MAX_NODES);
  lg_expr *node = lg_trace_alloc(g, 1, sizeof *node);
  *node = *draft;
  node->id = g->node_count++;
  node->depth = 0;
  node->args = (lg_expr **)lg_trace_alloc(g, (size_t)draft->count, sizeof(lg_expr *));
  for (int i = 0; i < draft->count; i++) {
    node->args[i] = draft->args[i];
    if (node->op < LG_INPUT && node->args[i]->depth >= node->depth)
      node->depth = node->args[i]->depth + 1;
  }
  if (node->depth > LG_MAX_DEPTH)
    lg_trace_fail(g, "an expression is more than %d operations deep", LG_MAX_DEPTH);
  lg_infer_facts(node);
  return node;
}

lg_expr *lg_intern(lg_trace *g, const lg_expr *draft) {
  lg_expr *node = NULL;
  if (draft->op >= LG_INPUT) {
    node = create(g, draft);
  } else {
    lg_expr **bucket = &g->buckets[bucket_of(draft)];
    for (node = *bucket; node && !same(node, draft);)
      node = node->next_in_bucket;
    if (!node) {
      node = create(g, draft);
      node->next_in_bucket = *bucket;
      *bucket = node;
    }
  }
  if (g->trace && node->op != LG_CONSTANT && node->op != LG_INPUT)
    lg_exprs_push(g, g->trace, node);
  return node;
}
