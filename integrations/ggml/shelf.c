#include "shelf.h"

#include "lifetime.h"
#include "program.h"

#include <stdlib.h>

static void discard(lg_shelf *shelf, lg_shelved *item) {
  lg_program_destroy(item->program);
  free(item->outline.words);
  shelf->node_count -= item->node_count;
  *item = shelf->items[--shelf->count];
}

static void make_room(lg_shelf *shelf, size_t node_count) {
  while (shelf->count == LG_MOST_PROGRAMS || (shelf->count && shelf->node_count + node_count > LG_MOST_SHELVED_NODES)) {
    lg_shelved *stalest = shelf->items;
    for (lg_shelved *item = shelf->items; item < shelf->items + shelf->count; item++)
      if (item->last_used < stalest->last_used)
        stalest = item;
    discard(shelf, stalest);
  }
}

static lg_shelved *find_by_uid(lg_shelf *shelf, uint64_t uid) {
  for (lg_shelved *item = shelf->items; uid && item < shelf->items + shelf->count; item++)
    if (item->uid == uid)
      return item;
  return NULL;
}

static lg_shelved *find_by_outline(lg_shelf *shelf, lg_outline outline) {
  for (lg_shelved *item = shelf->items; item < shelf->items + shelf->count; item++)
    if (lg_outline_equal(item->outline, outline))
      return item;
  return NULL;
}

static lg_shelved *find_or_make(lg_gpu *gpu, const gg_cgraph *graph) {
  lg_shelf *shelf = &gpu->shelf;
  lg_shelved fresh = {.node_count = (size_t)graph->n_nodes};
  bool *temporary = lg_ggml_find_temporaries(graph);
  bool traced = temporary && lg_outline_trace(graph, temporary, &fresh.outline);
  lg_shelved *item = traced ? find_by_outline(shelf, fresh.outline) : NULL;
  if (traced && !item)
    fresh.program = lg_program_create(gpu, graph, temporary);
  free(temporary);
  if (!fresh.program) {
    free(fresh.outline.words);
    return item;
  }
  make_room(shelf, fresh.node_count);
  shelf->node_count += fresh.node_count;
  shelf->items[shelf->count] = fresh;
  return &shelf->items[shelf->count++];
}

int lg_shelf_run(lg_gpu *gpu, const gg_cgraph *graph, gg_backend **cpu) {
  lg_shelf *shelf = &gpu->shelf;
  pthread_mutex_lock(&shelf->lock);
  lg_shelved *item = find_by_uid(shelf, graph->uid);
  if (!item)
    item = find_or_make(gpu, graph);
  int status = GG_STATUS_FAILED;
  if (item) {
    item->uid = graph->uid;
    item->last_used = ++shelf->clock;
    status = lg_program_run(item->program, graph, cpu);
  }
  pthread_mutex_unlock(&shelf->lock);
  return status;
}

void lg_shelf_prepare(lg_gpu *gpu, const gg_cgraph *graph) {
  pthread_mutex_lock(&gpu->shelf.lock);
  lg_shelved *item = find_or_make(gpu, graph);
  if (item)
    item->last_used = ++gpu->shelf.clock;
  pthread_mutex_unlock(&gpu->shelf.lock);
}

void lg_shelf_clear(lg_shelf *shelf) {
  pthread_mutex_lock(&shelf->lock);
  while (shelf->count)
    discard(shelf, &shelf->items[0]);
  pthread_mutex_unlock(&shelf->lock);
}
