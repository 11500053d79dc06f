// The programs that a GPU keeps. A graph finds its own by uid, or else by outline, and only failing both is one made.
#ifndef LG_GGML_SHELF_H
#define LG_GGML_SHELF_H

#include "outline.h"

#include <pthread.h>

// With experts on the host, one step is some hundreds of small graphs. Under speculation, it is one of a dozen large.
enum { LG_MOST_PROGRAMS = 1024, LG_MOST_SHELVED_NODES = 1 << 16 };

typedef struct {
  struct lg_program *program;
  lg_outline outline;
  uint64_t uid, last_used;
  size_t node_count;
} lg_shelved;

typedef struct {
  pthread_mutex_t lock; // taken before the queue's
  lg_shelved items[LG_MOST_PROGRAMS];
  size_t count, node_count;
  uint64_t clock;
} lg_shelf;

struct lg_gpu;

// Queues the graph, and returns a status of ggml's. `cpu` is as for lg_ggml_run_on_cpu.
int lg_shelf_run(struct lg_gpu *gpu, const gg_cgraph *graph, gg_backend **cpu);

// Has the program of a graph ready, if it can be made.
void lg_shelf_prepare(struct lg_gpu *gpu, const gg_cgraph *graph);

// Programs hold addresses, so this comes before any memory is freed.
void lg_shelf_clear(lg_shelf *shelf);

#endif
