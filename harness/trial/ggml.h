// A ggml build that the user has, loaded at run time: the source of expected values, and the peer of benchmarks.
#ifndef LG_GGML_H
#define LG_GGML_H

#include "trial/ggml_abi.h"
#include "trial/trial.h"

typedef struct lg_ggml {
  void *library;

  void (*log_set)(void (*)(int level, const char *text, void *user), void *user);
  void (*load_backends)(const char *folder);
  void *(*best_backend)(void);
  void *(*device_named)(const char *name);
  void *(*device_backend)(void *device, const char *options);
  void *(*device_registry)(void *device);
  void *(*registry_function)(void *registry, const char *name);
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
  lg_ggml_tensor *(*new_tensor)(void *context, int type, int64_t ne0, int64_t ne1, int64_t ne2, int64_t ne3);
  lg_ggml_tensor *(*new_view)(void *context, lg_ggml_tensor *whole);
  const char *(*tensor_name)(const lg_ggml_tensor *tensor);
  void *(*new_graph)(void *context, size_t nodes, bool gradients);
  void (*add_to_graph)(void *graph, void *tensor);

  void *(*allocate)(void *context, void *backend);
  void (*set_usage)(void *buffer, int usage);
  void (*fill_buffer)(void *buffer, uint8_t value);
  void (*free_buffer)(void *buffer);
  void (*write)(void *tensor, const void *data, size_t offset, size_t size);
  void (*read)(const void *tensor, void *data, size_t offset, size_t size);
  void (*copy)(const void *from, void *to);

  const char *(*op_name)(int op), *(*unary_name)(int op), *(*glu_name)(int op);
} lg_ggml;

// Loads FOLDER/libggml.so and the backends beside it. They stay until the program ends.
const lg_ggml *lg_ggml_open(const char *folder, lg_problem *problem);

void *lg_ggml_context(const lg_ggml *ggml, size_t tensors); // with room for a graph of them all

// Fails if the input's format is unknown there, for which ggml would abort. The input may be NULL or absent.
bool lg_ggml_has_type(const lg_ggml *ggml, const lg_input *input, lg_problem *problem);

// With the input's type, sizes and strides, or NULL if it is absent. Writing a NULL tensor does nothing.
lg_ggml_tensor *lg_ggml_tensor_like(const lg_ggml *ggml, void *context, const lg_input *input);
void lg_ggml_write(const lg_ggml *ggml, lg_ggml_tensor *tensor, const lg_input *input);

// Whether the trial is one node of ggml's, or stands for several.
bool lg_ggml_spells(const lg_signatures *ops, const lg_trial *trial);

enum { LG_GGML_TENSORS_AN_OP = 3 * LG_MAX_PATTERN_NODES };

// Adds those nodes to the graph. `operands` has the tensors that the trial reads, and gets those that it writes.
bool lg_ggml_add_nodes(const lg_ggml *ggml, void *backend, void *context, void *graph, const lg_signatures *ops,
                       const lg_trial *trial, lg_ggml_tensor *operands[LG_DST + 1], lg_problem *problem);

// Sets each result's expected bytes to what ggml's CPU backend makes of the trial.
bool lg_ggml_expect(const lg_ggml *ggml, const lg_signatures *ops, lg_trial *trial, lg_problem *problem);

#endif
