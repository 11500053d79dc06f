#include "host.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

gg_host ggml;

const char *lg_ggml_find_host(const void *address, gg_host *host) {
  // The program's own symbols would miss a ggml that was loaded privately, as Python's bindings load it.
  Dl_info found;
  void *library = dladdr(address, &found) ? dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  const char *missing = NULL;
#define FIND(result, name, parameters)                                                                                 \
  if (!(*(void **)&host->name = dlsym(library ? library : RTLD_DEFAULT, "ggml_" #name)))                               \
    missing = "it has no function ggml_" #name ", so it is too old or was not built as a shared library";
  GG_FUNCTIONS(FIND)
#undef FIND
  if (library)
    dlclose(library);
  return missing;
}

ptrdiff_t lg_ggml_slot(const gg_cgraph *graph, const gg_tensor *tensor) {
  const gg_hash_set *set = &graph->visited_hash_set;
  if (!set->size || !graph->use_counts)
    return -1;
  size_t slot = ((uintptr_t)tensor >> 4) % set->size;
  for (size_t tried = 0; tried < set->size && set->used[slot / 32] >> slot % 32 & 1; tried++) {
    if (set->keys[slot] == tensor)
      return (ptrdiff_t)slot;
    slot = (slot + 1) % set->size;
  }
  return -1;
}

// Each word of a ruler holds its own offset, so what one of ggml's getters returns is where it looked.
typedef struct {
  uintptr_t words[128];
} ruler;

static const char *check_interfaces(gg_host *host) {
  ruler marks;
  for (size_t i = 0; i < sizeof marks.words / sizeof *marks.words; i++)
    marks.words[i] = i * sizeof *marks.words;
  void *probe = &marks;
  uintptr_t buffer_type_device = (uintptr_t)host->backend_buft_get_device(probe);
  host->long_buffer_types = buffer_type_device == offsetof(gg_buffer_type_3, device);
  if (!host->long_buffer_types && buffer_type_device != offsetof(gg_buffer_type_2, device))
    return "its struct ggml_backend_buffer_type has another layout";
  size_t body = host->buffer_body_offset = (uintptr_t)host->backend_buffer_get_type(probe);
  if ((body != offsetof(gg_buffer_calls, set_tensor_n) && body != sizeof(gg_buffer_calls)) ||
      host->backend_buffer_get_size(probe) != body + offsetof(gg_buffer_body, size))
    return "its struct ggml_backend_buffer has another layout";
  if ((uintptr_t)host->backend_get_device(probe) != offsetof(gg_backend, device))
    return "its struct ggml_backend has another layout";
  if ((uintptr_t)host->backend_dev_backend_reg(probe) != offsetof(gg_device, reg))
    return "its struct ggml_backend_device has another layout";
  if ((uintptr_t)host->get_data(probe) != offsetof(gg_tensor, data))
    return "its struct ggml_tensor has another layout";
  return NULL;
}

// ggml builds a small graph, in which every field that the backend reads has a known value.
static const char *check_graph(const gg_host *host, gg_context *context) {
  enum { F32 = 0, COLUMNS = 8, ROWS = 3, OFFSET = 12, CAPACITY = 8 };
  const float factor = 2.5f;
  gg_tensor *matrix = host->set_name(host->new_tensor_2d(context, F32, COLUMNS, ROWS), "matrix");
  gg_tensor *view = host->view_1d(context, matrix, COLUMNS, OFFSET), *scaled = host->scale(context, view, factor);
  host->set_output(scaled);
  gg_cgraph *graph = host->new_graph_custom(context, CAPACITY, false);
  host->build_forward_expand(graph, scaled);

  int32_t factor_bits;
  memcpy(&factor_bits, &factor, sizeof factor);
  if ((char *)view - (char *)matrix != (ptrdiff_t)host->tensor_overhead() || matrix->ne[1] != ROWS ||
      matrix->nb[1] != COLUMNS * sizeof(float) || strcmp(matrix->name, "matrix") != 0 || view->view_src != matrix ||
      view->view_offs != OFFSET || scaled->src[0] != view || scaled->op_params[0] != factor_bits ||
      scaled->flags != (GG_FLAG_OUTPUT | GG_FLAG_COMPUTE) || strcmp(host->op_name(scaled->op), "SCALE") != 0)
    return "its struct ggml_tensor has another layout";
  // The list of nodes starts where the structure ends.
  if (graph->n_nodes != 2 || graph->nodes != (gg_tensor **)(graph + 1) || graph->nodes[1] != scaled || graph->uid ||
      lg_ggml_slot(graph, view) < 0 || graph->use_counts[lg_ggml_slot(graph, view)] != 1)
    return "its struct ggml_cgraph has another layout";
  return NULL;
}

static const char *check_version(gg_host *host) {
  // No function gives the version, but every backend that ggml has accepted states it.
  host->api_version = host->backend_reg_count() ? host->backend_reg_get(0)->api_version
                      : host->long_buffer_types ? GG_NEWEST_API
                                                : GG_OLDEST_API;
  if (host->api_version >= GG_OLDEST_API && host->api_version <= GG_NEWEST_API)
    return NULL;
  static _Thread_local char reason[80];
  snprintf(reason, sizeof reason, "it has backend API %d, and lanegen knows %d to %d", host->api_version, GG_OLDEST_API,
           GG_NEWEST_API);
  return reason;
}

const char *lg_ggml_vouch_for(gg_host *host) {
  const char *fault = check_interfaces(host);
  if (fault || (fault = check_version(host)))
    return fault;
  gg_context *context = host->init((gg_init_params){.mem_size = 1 << 16, .no_alloc = true});
  if (!context)
    return "it could not make a context";
  fault = check_graph(host, context);
  host->free(context);
  return fault;
}
