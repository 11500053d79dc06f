#include "trial/ggml.h"

#include "trial/decode.h"
#include "trial/symbols.h"

enum { LOG_WARNING = 3, LOG_ERROR = 4 };

static bool find_functions(lg_ggml *g, const char *path, lg_problem *problem) {
  const lg_symbol symbols[] = {{"ggml_log_set", (void *)&g->log_set},
                               {"ggml_backend_load_all_from_path", (void *)&g->load_backends},
                               {"ggml_backend_init_best", (void *)&g->best_backend},
                               {"ggml_backend_dev_by_name", (void *)&g->device_named},
                               {"ggml_backend_dev_init", (void *)&g->device_backend},
                               {"ggml_backend_dev_backend_reg", (void *)&g->device_registry},
                               {"ggml_backend_reg_get_proc_address", (void *)&g->registry_function},
                               {"ggml_backend_name", (void *)&g->backend_name},
                               {"ggml_backend_free", (void *)&g->free_backend},
                               {"ggml_backend_supports_op", (void *)&g->supports},
                               {"ggml_backend_graph_compute_async", (void *)&g->compute},
                               {"ggml_backend_synchronize", (void *)&g->synchronize},
                               {"ggml_type_size", (void *)&g->type_size},
                               {"ggml_tensor_overhead", (void *)&g->tensor_overhead},
                               {"ggml_graph_overhead_custom", (void *)&g->graph_overhead},
                               {"ggml_init", (void *)&g->new_context},
                               {"ggml_free", (void *)&g->free_context},
                               {"ggml_new_tensor_4d", (void *)&g->new_tensor},
                               {"ggml_view_tensor", (void *)&g->new_view},
                               {"ggml_get_name", (void *)&g->tensor_name},
                               {"ggml_new_graph_custom", (void *)&g->new_graph},
                               {"ggml_build_forward_expand", (void *)&g->add_to_graph},
                               {"ggml_backend_alloc_ctx_tensors", (void *)&g->allocate},
                               {"ggml_backend_buffer_set_usage", (void *)&g->set_usage},
                               {"ggml_backend_buffer_clear", (void *)&g->fill_buffer},
                               {"ggml_backend_buffer_free", (void *)&g->free_buffer},
                               {"ggml_backend_tensor_set", (void *)&g->write},
                               {"ggml_backend_tensor_get", (void *)&g->read},
                               {"ggml_backend_tensor_copy", (void *)&g->copy},
                               {"ggml_op_name", (void *)&g->op_name},
                               {"ggml_unary_op_name", (void *)&g->unary_name},
                               {"ggml_glu_op_name", (void *)&g->glu_name},
                               {0}};
  return lg_symbols_find(g->library, path, symbols, problem);
}

static void log_trouble(int level, const char *text, void *user) {
  (void)user;
  if (level == LOG_WARNING || level == LOG_ERROR)
    fprintf(stderr, "ggml: %s", text);
}

static bool has_our_tensors(const lg_ggml *ggml) {
  void *context = lg_ggml_context(ggml, 1);
  const lg_ggml_tensor *tensor = ggml->new_tensor(context, LG_TYPE_F32, 2, 3, 5, 7);
  bool same = tensor->ne[3] == 7 && tensor->nb[0] == sizeof(float) && ggml->tensor_name(tensor) == tensor->name;
  ggml->free_context(context);
  return same;
}

const lg_ggml *lg_ggml_open(const char *folder, lg_problem *problem) {
  const char *path = lg_string("%s/libggml.so", folder);
  lg_ggml *ggml = lg_keep(1, sizeof *ggml);
  ggml->library = lg_dequantizers_open(path, problem);
  if (!ggml->library || !find_functions(ggml, path, problem))
    return NULL;
  if (!has_our_tensors(ggml)) {
    lg_problem_set(problem, "%s: its struct ggml_tensor is not the one that lanegen knows", path);
    return NULL;
  }
  ggml->log_set(log_trouble, NULL);
  ggml->load_backends(folder);
  return ggml;
}

void *lg_ggml_context(const lg_ggml *ggml, size_t tensors) {
  size_t bytes = tensors * ggml->tensor_overhead() + ggml->graph_overhead(tensors, false);
  return ggml->new_context((lg_ggml_arena){.bytes = bytes, .no_tensor_data = true});
}

bool lg_ggml_has_type(const lg_ggml *ggml, const lg_input *input, lg_problem *problem) {
  const lg_format_facts *format = input ? input->layout : NULL;
  return !format ||
         ((lg_gguf_plain_type(format->type) || lg_dequantizer_of(ggml->library, format)) &&
          ggml->type_size(format->type) == format->block_bytes) ||
         lg_problem_set(problem, "ggml lacks the format %s", format->name);
}

lg_ggml_tensor *lg_ggml_tensor_like(const lg_ggml *ggml, void *context, const lg_input *input) {
  if (!input || !input->layout)
    return NULL;
  const int64_t *ne = input->tensor.ne;
  lg_ggml_tensor *tensor = ggml->new_tensor(context, input->tensor.type, ne[0], ne[1], ne[2], ne[3]);
  for (int d = 0; d < 4; d++)
    tensor->nb[d] = input->tensor.nb[d];
  return tensor;
}

typedef struct {
  const lg_ggml *ggml;
  lg_ggml_tensor *tensor;
} destination;

static bool write_piece(void *context, uint64_t offset, const void *bytes, size_t size) {
  const destination *to = context;
  to->ggml->write(to->tensor, bytes, offset, size);
  return true;
}

void lg_ggml_write(const lg_ggml *ggml, lg_ggml_tensor *tensor, const lg_input *input) {
  if (tensor)
    lg_input_stream_whole(input, write_piece, &(destination){ggml, tensor});
}
