#include "bench/peer.h"

#include "bench/replay.h"
#include "trial/symbols.h"

#include <stdlib.h>

enum { USAGE_WEIGHTS = 1, NODES_AN_OP = 3 };

// Tensors and the memory that they lie in.
typedef struct {
  void *context, *buffer;
} tensor_set;

typedef lg_ggml_tensor *sources[LG_DST + 1];

struct lg_peer {
  const lg_ggml *ggml;
  void *backend;
  lg_weights_key key;
  tensor_set weight_set;
  sources *copies; // of the weights

  // The large families' nodes are made as llama.cpp makes them.
  void *(*get_rows)(void *context, void *table, void *ids);
  void *(*mul_mat)(void *context, void *weights, void *activations);
  void *(*mul_mat_id)(void *context, void *weights, void *activations, void *ids);
  void *(*swiglu)(void *context, void *gate, void *up);
  void *(*attention)(void *context, void *q, void *k, void *v, void *mask, float scale, float max_bias, float softcap);
  void *(*view)(void *context, void *tensor, int64_t ne0, int64_t ne1, int64_t ne2, int64_t ne3, size_t nb1, size_t nb2,
                size_t nb3, size_t offset);
  void (*set_precision)(void *attention, int precision);
};

lg_peer *lg_peer_open(const char *folder, lg_problem *problem) {
  lg_peer *p = lg_must_allocate(1, sizeof *p);
  const lg_symbol symbols[] = {{"ggml_get_rows", (void *)&p->get_rows},
                               {"ggml_mul_mat", (void *)&p->mul_mat},
                               {"ggml_mul_mat_id", (void *)&p->mul_mat_id},
                               {"ggml_swiglu_split", (void *)&p->swiglu},
                               {"ggml_flash_attn_ext", (void *)&p->attention},
                               {"ggml_flash_attn_ext_set_prec", (void *)&p->set_precision},
                               {"ggml_view_4d", (void *)&p->view},
                               {0}};
  p->ggml = lg_ggml_open(folder, problem);
  if (p->ggml && lg_symbols_find(p->ggml->library, folder, symbols, problem)) {
    p->backend = p->ggml->best_backend();
    if (p->backend)
      return p;
    lg_problem_set(problem, "%s: ggml found no backend there", folder);
  }
  free(p);
  return NULL;
}

static void free_set(const lg_peer *peer, tensor_set *set) {
  if (set->buffer)
    peer->ggml->free_buffer(set->buffer);
  if (set->context)
    peer->ggml->free_context(set->context);
  *set = (tensor_set){0};
}

void lg_peer_close(lg_peer *peer) {
  if (!peer)
    return;
  free_set(peer, &peer->weight_set);
  peer->ggml->free_backend(peer->backend);
  free((void *)peer->copies);
  free(peer);
}

const char *lg_peer_backend(const lg_peer *peer) {
  return peer->ggml->backend_name(peer->backend);
}

const lg_ggml *lg_peer_ggml(const lg_peer *peer) {
  return peer->ggml;
}

static bool allocate(const lg_peer *peer, tensor_set *set, lg_problem *problem) {
  set->buffer = peer->ggml->allocate(set->context, peer->backend);
  return set->buffer || lg_problem_set(problem, "it is out of memory");
}

static bool place_weights(lg_peer *peer, lg_trial *trial, lg_cycle cycle, lg_problem *problem) {
  if (lg_weights_key_update(&peer->key, trial, cycle) && peer->weight_set.buffer)
    return true;
  const lg_ggml *ggml = peer->ggml;
  free_set(peer, &peer->weight_set);
  peer->weight_set.context = lg_ggml_context(ggml, LG_MAX_SOURCES * (size_t)cycle.copies);
  free((void *)peer->copies);
  peer->copies = (sources *)lg_must_allocate((size_t)cycle.copies, sizeof *peer->copies);
  for (int64_t copy = 0; copy < cycle.copies; copy++)
    for (int i = 0; lg_trial_weights(trial, i); i++)
      peer->copies[copy][i] = lg_ggml_tensor_like(ggml, peer->weight_set.context, lg_trial_weights(trial, i));
  if (!allocate(peer, &peer->weight_set, problem))
    return false;
  ggml->set_usage(peer->weight_set.buffer, USAGE_WEIGHTS);
  for (int i = 0; lg_trial_weights(trial, i); i++) {
    lg_ggml_write(ggml, peer->copies[0][i], lg_trial_weights(trial, i));
    for (int64_t copy = 1; copy < cycle.copies; copy++)
      ggml->copy(peer->copies[0][i], peer->copies[copy][i]);
  }
  return true;
}

static void *product(const lg_peer *peer, void *context, void *weights, void *activations, void *ids) {
  return ids ? peer->mul_mat_id(context, weights, activations, ids) : peer->mul_mat(context, weights, activations);
}

static void *family_op(const lg_peer *peer, void *context, lg_trial *trial, const sources src, lg_problem *problem) {
  void *op, *ids = lg_trial_ids(trial) ? src[lg_trial_ids(trial) - trial->src] : NULL;
  if (trial->op->family == LG_FAMILY_ROWS) {
    op = peer->get_rows(context, src[0], ids);
  } else if (trial->op->family == LG_FAMILY_ATTENTION) {
    const int64_t *ne = trial->src[2].tensor.ne;
    const uint64_t *nb = trial->src[1].tensor.nb;
    void *values = trial->values_in_keys
                       ? peer->view(context, src[1], ne[0], ne[1], ne[2], ne[3], nb[1], nb[2], nb[3], 0)
                       : src[2];
    op = peer->attention(context, src[0], src[1], values, src[3], trial->scale, trial->max_bias, trial->softcap);
    peer->set_precision(op, LG_PREC_F32); // as llama.cpp asks
  } else {
    op = product(peer, context, src[0], src[1], ids);
  }
  if (!peer->ggml->supports(peer->backend, op)) {
    lg_problem_set(problem, "its backend %s declines the op", lg_peer_backend(peer));
    return NULL;
  }
  bool is_pair = trial->op->family == LG_FAMILY_PRODUCT && lg_trial_weights(trial, 1);
  return is_pair ? peer->swiglu(context, op, product(peer, context, src[2], src[1], ids)) : op;
}

typedef struct {
  const lg_peer *peer;
  void *graph, *last_op;
} graph_run;

static bool queue_graph(void *context, lg_problem *problem) {
  const graph_run *run = context;
  int status = run->peer->ggml->compute(run->peer->backend, run->graph);
  return status == 0 || lg_problem_set(problem, "its graph failed with status %d", status);
}

static bool wait_for_graph(void *context, lg_problem *problem) {
  (void)problem;
  const graph_run *run = context;
  run->peer->ggml->synchronize(run->peer->backend);
  return true;
}

static bool read_result(void *context, uint64_t offset, void *into, size_t size, lg_problem *problem) {
  (void)problem;
  const graph_run *run = context;
  run->peer->ggml->read(run->last_op, into, offset, size);
  return true;
}

static bool is_weights(lg_trial *trial, const lg_input *input) {
  for (int i = 0; lg_trial_weights(trial, i); i++)
    if (lg_trial_weights(trial, i) == input)
      return true;
  return trial->values_in_keys && input == &trial->src[LG_SRC2];
}

static bool time_graph(const lg_peer *peer, const lg_signatures *ops, tensor_set *set, lg_trial *trial, lg_cycle cycle,
                       double sustain_ms, double *us, lg_problem *problem) {
  const lg_ggml *ggml = peer->ggml;
  size_t nodes = (size_t)((trial->declared ? LG_GGML_TENSORS_AN_OP : NODES_AN_OP) * cycle.ops +
                          LG_MAX_SOURCES * (cycle.copies + 1));
  set->context = lg_ggml_context(ggml, nodes);
  sources src = {0};
  for (lg_operand i = 0; i < LG_DST; i++)
    if (!is_weights(trial, lg_trial_operand(trial, i)))
      src[i] = lg_ggml_tensor_like(ggml, set->context, lg_trial_operand(trial, i));
  graph_run run = {.peer = peer, .graph = ggml->new_graph(set->context, nodes, false)};
  for (int64_t op = 0; op < cycle.ops; op++) {
    for (int i = 0; lg_trial_weights(trial, i); i++)
      src[lg_trial_weights(trial, i) - trial->src] = peer->copies[op % cycle.copies][i];
    if (trial->declared ? !lg_ggml_add_nodes(ggml, peer->backend, set->context, run.graph, ops, trial, src, problem)
                        : !(src[LG_DST] = family_op(peer, set->context, trial, src, problem)))
      return false;
    run.last_op = src[LG_DST];
    ggml->add_to_graph(run.graph, run.last_op);
  }
  if (!allocate(peer, set, problem))
    return false;
  ggml->fill_buffer(set->buffer, LG_POISON);
  for (lg_operand i = 0; i < LG_DST; i++)
    if (!is_weights(trial, lg_trial_operand(trial, i)))
      lg_ggml_write(ggml, src[i], lg_trial_operand(trial, i));
  return lg_replay_time(&(lg_replay){&run, queue_graph, wait_for_graph, cycle.ops}, sustain_ms, us, problem) &&
         lg_bench_compare(trial, read_result, &run, NULL, problem);
}

bool lg_peer_time(lg_peer *peer, const lg_signatures *ops, lg_trial *trial, lg_cycle cycle, double sustain_ms,
                  double *us, lg_problem *problem) {
  for (lg_operand i = 0; i <= LG_DST; i++)
    if (!lg_ggml_has_type(peer->ggml, lg_trial_operand(trial, i), problem))
      return false;
  tensor_set set = {0};
  bool ok =
      place_weights(peer, trial, cycle, problem) && time_graph(peer, ops, &set, trial, cycle, sustain_ms, us, problem);
  free_set(peer, &set);
  return ok;
}
