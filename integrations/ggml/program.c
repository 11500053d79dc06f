#include "program.h"

#include "fallback.h"
#include "ggml/host.h"
#include "profile.h"
#include "support.h"

#include <stdlib.h>

typedef struct {
  lg_graph *on_gpu;    // or NULL
  lg_profile *profile; // or NULL
  int then_on_cpu;     // a node's index, or -1
} stage;

struct lg_program {
  lg_gpu *gpu;
  size_t stage_count;
  stage stages[];
};

// A graph in the runtime's terms, with an element for each node that does work.
typedef struct {
  const gg_cgraph *graph;
  lg_node *nodes;
  lg_restated *restated; // what `nodes` point at
  int *indices;          // in `graph`
  size_t count;
} draft;

// Returns whether every node could be restated.
static bool write_draft(lg_gpu *gpu, const bool *temporary, draft *work) {
  bool whole = true;
  for (int i = 0; i < work->graph->n_nodes; i++) {
    if (!lg_ggml_does_work(work->graph->nodes[i]))
      continue;
    lg_restated *restated = &work->restated[work->count];
    whole &= !lg_ggml_restate(gpu, work->graph->nodes[i], LG_PLACED, restated);
    work->nodes[work->count] = (lg_node){.op = restated->op, .temporary = temporary[i]};
    work->indices[work->count++] = i;
  }
  return whole;
}

// The nodes from `first` up to `end` run on the GPU, and the one at `end`, if there is one, on the CPU.
static lg_status add_stage(lg_program *program, const draft *work, size_t first, size_t end) {
  stage added = {.then_on_cpu = end < work->count ? work->indices[end] : -1};
  if (first < end) {
    lg_status status = lg_graph_create(program->gpu->context, work->nodes + first, end - first, &added.on_gpu);
    if (status != LG_OK)
      return status;
    added.profile = lg_profile_create(added.on_gpu, work->graph, work->indices + first, end - first);
  }
  program->stages[program->stage_count++] = added;
  return LG_OK;
}

static lg_status build_in_stages(lg_program *program, draft *work) {
  size_t first = 0;
  lg_status status = LG_OK;
  for (size_t i = 0; i < work->count && status == LG_OK; i++) {
    work->nodes[i].temporary = false; // a later stage may read it
    if (!lg_ggml_has_kernels(program->gpu, work->graph->nodes[work->indices[i]], LG_PLACED, &work->restated[i])) {
      status = add_stage(program, work, first, i);
      first = i + 1;
    }
  }
  return status == LG_OK ? add_stage(program, work, first, work->count) : status;
}

// The usual graph is taken whole, with no question about any one node.
static lg_status build(lg_program *program, const bool *temporary, draft *work) {
  lg_status status =
      write_draft(program->gpu, temporary, work) ? add_stage(program, work, 0, work->count) : LG_UNSUPPORTED;
  return status == LG_UNSUPPORTED || status == LG_INVALID ? build_in_stages(program, work) : status;
}

lg_program *lg_program_create(lg_gpu *gpu, const gg_cgraph *graph, const bool *temporary) {
  size_t capacity = (size_t)graph->n_nodes + 1;
  lg_program *program = calloc(1, sizeof *program + capacity * sizeof(stage));
  draft work = {.graph = graph,
                .nodes = malloc(capacity * sizeof(lg_node)),
                .restated = malloc(capacity * sizeof(lg_restated)),
                .indices = malloc(capacity * sizeof(int))};
  const char *failure = "out of memory on the host";
  if (program && work.nodes && work.restated && work.indices) {
    program->gpu = gpu;
    failure = build(program, temporary, &work) == LG_OK ? NULL : lg_status_message();
  }
  free(work.nodes);
  free(work.restated);
  free(work.indices);
  if (!failure)
    return program;
  ggml.log_internal(GG_LOG_ERROR, "%s: %s\n", gpu->name, failure);
  lg_program_destroy(program);
  return NULL;
}

void lg_program_destroy(lg_program *program) {
  for (size_t i = 0; program && i < program->stage_count; i++) {
    lg_profile_finish(program->stages[i].profile, program->gpu->name);
    lg_graph_destroy(program->stages[i].on_gpu);
  }
  free(program);
}

static int run_on_gpu(lg_gpu *gpu, const stage *next) {
  lg_queue_enter(&gpu->queue);
  lg_status status = next->profile ? lg_profile_run(next->profile) : lg_graph_run(next->on_gpu);
  lg_queue_leave(&gpu->queue);
  if (status == LG_OK)
    return GG_STATUS_SUCCESS;
  ggml.log_internal(GG_LOG_ERROR, "%s: %s\n", gpu->name, lg_status_message());
  return status == LG_OUT_OF_MEMORY ? GG_STATUS_ALLOC_FAILED : GG_STATUS_FAILED;
}

int lg_program_run(lg_program *program, const gg_cgraph *graph, gg_backend **cpu) {
  int status = GG_STATUS_SUCCESS;
  for (const stage *next = program->stages; next < program->stages + program->stage_count; next++) {
    if (status == GG_STATUS_SUCCESS && next->on_gpu)
      status = run_on_gpu(program->gpu, next);
    if (status == GG_STATUS_SUCCESS && next->then_on_cpu >= 0)
      status = lg_ggml_run_on_cpu(cpu, graph->nodes[next->then_on_cpu]);
  }
  return status;
}
