#include "bench/peer.h"

#include "bench/replay.h"
#include "bench/symbols.h"
#include "bench/time.h"
#include "trial/ggml_abi.h"
#include "trial/reference.h"

#include <limits.h>
#include <stdlib.h>

enum { USAGE_WEIGHTS = 1, PRECISION_F32 = 10, LOG_WARNING = 3, LOG_ERROR = 4, NODES_AN_OP = 3, OTHER_TENSORS = 8 };

// Tensors and the memory that they lie in.
typedef struct {
  void *context, *buffer;
} tensor_set;

struct lg_peer {
  void *library, *backend;
  lg_weights_key key;
  tensor_set weight_set;
  void **copies; // two for each copy, the second perhaps NULL

  void (*log_set)(void (*)(int level, const char *text, void *user), void *user);
  void (*load_backends)(const char *folder);
  void *(*best_backend)(void);
  const char *(*backend_name)(void *backend);
  void (*free_backend)(void *backend);
  bool (*supports)(void *backend, const void *op);
  int (*compute)(void *backend, void *graph);
  void (*synchronize)(void *backend);

  size_t (*type_size)(int type);
  size_t (*tensor_overhead)(void);
  size_t (*graph_overhead)(size_t nodes, bool gradients);
  void *(*new_context)(lg_ggml_arena arena);
  void (*free_context)(void *context);
  void *(*new_tensor)(void *context, int type, int64_t ne0, int64_t ne1, int64_t ne2, int64_t ne3);
  void *(*new_graph)(void *context, size_t nodes, bool gradients);
  void (*add_to_graph)(void *graph, void *tensor);

  void *(*allocate)(void *context, void *backend);
  void (*set_usage)(void *buffer, int usage);
  void (*fill_buffer)(void *buffer, uint8_t value);
  void (*free_buffer)(void *buffer);
  void (*write)(void *tensor, const void *data, size_t offset, size_t size);
  void (*read)(const void *tensor, void *data, size_t offset, size_t size);
  void (*copy)(const void *from, void *to);

  void *(*get_rows)(void *context, void *table, void *ids);
  void *(*mul_mat)(void *context, void *weights, void *activations);
  void *(*mul_mat_id)(void *context, void *weights, void *activations, void *ids);
  void *(*swiglu)(void *context, void *gate, void *up);
  void *(*attention)(void *context, void *q, void *k, void *v, void *mask, float scale, float max_bias, float softcap);
  void (*set_precision)(void *attention, int precision);
};

static bool find_functions(lg_peer *p, const char *path, lg_problem *problem) {
  const lg_symbol symbols[] = {{"ggml_log_set", (void *)&p->log_set},
                               {"ggml_backend_load_all_from_path", (void *)&p->load_backends},
                               {"ggml_backend_init_best", (void *)&p->best_backend},
                               {"ggml_backend_name", (void *)&p->backend_name},
                               {"ggml_backend_free", (void *)&p->free_backend},
                               {"ggml_backend_supports_op", (void *)&p->supports},
                               {"ggml_backend_graph_compute_async", (void *)&p->compute},
                               {"ggml_backend_synchronize", (void *)&p->synchronize},
                               {"ggml_type_size", (void *)&p->type_size},
                               {"ggml_tensor_overhead", (void *)&p->tensor_overhead},
                               {"ggml_graph_overhead_custom", (void *)&p->graph_overhead},
                               {"ggml_init", (void *)&p->new_context},
                               {"ggml_free", (void *)&p->free_context},
                               {"ggml_new_tensor_4d", (void *)&p->new_tensor},
                               {"ggml_new_graph_custom", (void *)&p->new_graph},
                               {"ggml_build_forward_expand", (void *)&p->add_to_graph},
                               {"ggml_backend_alloc_ctx_tensors", (void *)&p->allocate},
                               {"ggml_backend_buffer_set_usage", (void *)&p->set_usage},
                               {"ggml_backend_buffer_clear", (void *)&p->fill_buffer},
                               {"ggml_backend_buffer_free", (void *)&p->free_buffer},
                               {"ggml_backend_tensor_set", (void *)&p->write},
                               {"ggml_backend_tensor_get", (void *)&p->read},
                               {"ggml_backend_tensor_copy", (void *)&p->copy},
                               {"ggml_get_rows", (void *)&p->get_rows},
                               {"ggml_mul_mat", (void *)&p->mul_mat},
                               {"ggml_mul_mat_id", (void *)&p->mul_mat_id},
                               {"ggml_swiglu_split", (void *)&p->swiglu},
                               {"ggml_flash_attn_ext", (void *)&p->attention},
                               {"ggml_flash_attn_ext_set_prec", (void *)&p->set_precision},
                               {0}};
  return lg_symbols_find(p->library, path, symbols, problem);
}

static void log_trouble(int level, const char *text, void *user) {
  (void)user;
  if (level == LOG_WARNING || level == LOG_ERROR)
    fprintf(stderr, "peer: %s", text);
}

lg_peer *lg_peer_open(const char *folder, lg_problem *problem) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/libggml.so", folder);
  lg_peer *peer = lg_must_allocate(1, sizeof *peer);
  peer->library = lg_dequantizers_open(path, problem);
  if (peer->library && find_functions(peer, path, problem)) {
    peer->log_set(log_trouble, NULL);
    peer->load_backends(folder);
    peer->backend = peer->best_backend();
    if (peer->backend)
      return peer;
    lg_problem_set(problem, "%s: ggml found no backend there", folder);
  }
  free(peer);
  return NULL;
}

static void free_set(const lg_peer *peer, tensor_set *set) {
  if (set->buffer)
    peer->free_buffer(set->buffer);
  if (set->context)
    peer->free_context(set->context);
  *set = (tensor_set){0};
}

void lg_peer_close(lg_peer *peer) {
  if (!peer)
    return;
  free_set(peer, &peer->weight_set);
  peer->free_backend(peer->backend);
  free((void *)peer->copies);
  free(peer);
}

const char *lg_peer_backend(const lg_peer *peer) {
  return peer->backend_name(peer->backend);
}
void *lg_peer_library(const lg_peer *peer) {
  return peer->library;
}

static void *new_context(const lg_peer *peer, size_t tensors) {
  size_t bytes = tensors * peer->tensor_overhead() + peer->graph_overhead(tensors, false);
  return peer->new_context((lg_ggml_arena){.bytes = bytes, .no_tensor_data = true});
}

static void *tensor_like(const lg_peer *peer, void *context, const lg_input *input) {
  if (!input || !input->layout)
    return NULL;
  const int64_t *ne = input->tensor.ne;
  return peer->new_tensor(context, input->tensor.type, ne[0], ne[1], ne[2], ne[3]);
}

static bool allocate(const lg_peer *peer, tensor_set *set, lg_problem *problem) {
  set->buffer = peer->allocate(set->context, peer->backend);
  return set->buffer || lg_problem_set(problem, "it is out of memory");
}

typedef struct {
  const lg_peer *peer;
  void *tensor;
  size_t row_bytes;
} tensor_access;

static bool write_piece(void *context, uint64_t offset, const void *bytes, size_t size) {
  const tensor_access *to = context;
  to->peer->write(to->tensor, bytes, offset, size);
  return true;
}

static void write_tensor(const lg_peer *peer, void *tensor, const lg_input *input) {
  if (tensor)
    lg_input_stream(input, 0, lg_input_rows(input), write_piece, &(tensor_access){.peer = peer, .tensor = tensor});
}

static bool read_row(void *context, int64_t row, float *into, lg_problem *problem) {
  (void)problem;
  const tensor_access *from = context;
  from->peer->read(from->tensor, into, (size_t)row * from->row_bytes, from->row_bytes);
  return true;
}

// ggml aborts on a type id that it lacks, so the format's name is looked for first.
static bool has_format(const lg_peer *peer, const lg_input *weights, lg_problem *problem) {
  const lg_format_facts *format = weights ? weights->layout : NULL;
  return !format ||
         ((format->block_weights == 1 || lg_dequantizer_of(peer->library, format)) &&
          peer->type_size(format->type) == format->block_bytes) ||
         lg_problem_set(problem, "it lacks the format %s", format->name);
}

static bool place_weights(lg_peer *peer, lg_trial *trial, lg_cycle cycle, lg_problem *problem) {
  if (lg_weights_key_update(&peer->key, trial, cycle) && peer->weight_set.buffer)
    return true;
  size_t count = 2 * (size_t)cycle.copies;
  free_set(peer, &peer->weight_set);
  peer->weight_set.context = new_context(peer, count);
  peer->copies = (void **)lg_must_grow((void *)peer->copies, count, sizeof *peer->copies);
  for (size_t i = 0; i < count; i++)
    peer->copies[i] = tensor_like(peer, peer->weight_set.context, lg_trial_weights(trial, (int)(i % 2)));
  if (!allocate(peer, &peer->weight_set, problem))
    return false;
  peer->set_usage(peer->weight_set.buffer, USAGE_WEIGHTS);
  for (size_t i = 0; i < count; i++)
    if (i < 2)
      write_tensor(peer, peer->copies[i], lg_trial_weights(trial, (int)i));
    else if (peer->copies[i])
      peer->copy(peer->copies[i % 2], peer->copies[i]);
  return true;
}

static void *product(const lg_peer *peer, void *context, void *weights, void *activations, void *ids) {
  return ids ? peer->mul_mat_id(context, weights, activations, ids) : peer->mul_mat(context, weights, activations);
}

// Gives NULL if the backend declines the op.
static void *new_op(const lg_peer *peer, void *context, const lg_trial *trial, void *const *weights, void *const *src) {
  bool is_pair = trial->kind == LG_OP_MUL_MAT_SWIGLU;
  void *op;
  if (trial->kind == LG_OP_GET_ROWS) {
    op = peer->get_rows(context, weights[0], src[1]);
  } else if (trial->kind == LG_OP_FLASH_ATTN_EXT) {
    op =
        peer->attention(context, src[0], weights[0], weights[1], src[3], trial->scale, trial->max_bias, trial->softcap);
    peer->set_precision(op, PRECISION_F32); // as llama.cpp asks
  } else {
    op = product(peer, context, weights[0], src[1], src[is_pair ? 3 : 2]);
  }
  if (!peer->supports(peer->backend, op))
    return NULL;
  return is_pair ? peer->swiglu(context, op, product(peer, context, weights[1], src[1], src[3])) : op;
}

typedef struct {
  const lg_peer *peer;
  void *graph;
} graph_run;

static bool queue_graph(void *context, lg_problem *problem) {
  const graph_run *run = context;
  int status = run->peer->compute(run->peer->backend, run->graph);
  return status == 0 || lg_problem_set(problem, "its graph failed with status %d", status);
}

static bool wait_for_graph(void *context, lg_problem *problem) {
  (void)problem;
  const graph_run *run = context;
  run->peer->synchronize(run->peer->backend);
  return true;
}

static bool time_graph(const lg_peer *peer, tensor_set *set, lg_trial *trial, lg_cycle cycle, double sustain_ms,
                       double *us, lg_problem *problem) {
  size_t nodes = (size_t)(NODES_AN_OP * cycle.ops + 2 * cycle.copies + OTHER_TENSORS);
  set->context = new_context(peer, nodes);
  void *src[5] = {0}, *op = NULL;
  for (int i = 0; i < 5; i++)
    if (&trial->src[i] != lg_trial_weights(trial, 0) && &trial->src[i] != lg_trial_weights(trial, 1))
      src[i] = tensor_like(peer, set->context, &trial->src[i]);
  graph_run run = {peer, peer->new_graph(set->context, nodes, false)};
  for (int64_t i = 0; i < cycle.ops; i++) {
    op = new_op(peer, set->context, trial, peer->copies + 2 * (i % cycle.copies), src);
    if (!op)
      return lg_problem_set(problem, "its backend %s declines the op", lg_peer_backend(peer));
    peer->add_to_graph(run.graph, op);
  }
  if (!allocate(peer, set, problem))
    return false;
  peer->fill_buffer(set->buffer, LG_POISON);
  for (int i = 0; i < 5; i++)
    write_tensor(peer, src[i], &trial->src[i]);
  tensor_access result = {peer, op, lg_input_row_bytes(&trial->dst)};
  return lg_replay_time(&(lg_replay){&run, queue_graph, wait_for_graph, cycle.ops}, sustain_ms, us, problem) &&
         lg_trial_compare(trial, lg_bench_sampled_rows(trial), read_row, &result, NULL, problem);
}

bool lg_peer_time(lg_peer *peer, lg_trial *trial, lg_cycle cycle, double sustain_ms, double *us, lg_problem *problem) {
  tensor_set set = {0};
  bool ok = has_format(peer, lg_trial_weights(trial, 0), problem) &&
            has_format(peer, lg_trial_weights(trial, 1), problem) && place_weights(peer, trial, cycle, problem) &&
            time_graph(peer, &set, trial, cycle, sustain_ms, us, problem);
  free_set(peer, &set);
  return ok;
}
