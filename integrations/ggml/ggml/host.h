// The ggml that has loaded this library. Nothing is linked to it: its functions are found by name.
#ifndef LG_GGML_HOST_H
#define LG_GGML_HOST_H

#include "abi.h"

typedef struct gg_context gg_context;

// F(result, name without "ggml_", parameters)
#define GG_FUNCTIONS(F)                                                                                                \
  F(void, log_internal, (int level, const char *format, ...))                                                          \
  F(void, abort, (const char *file, int line, const char *format, ...))                                                \
  F(const char *, version, (void))                                                                                     \
  F(const char *, op_name, (int op))                                                                                   \
  F(const char *, op_desc, (const gg_tensor *))                                                                        \
  F(const char *, type_name, (int type))                                                                               \
  F(int64_t, blck_size, (int type))                                                                                    \
  F(size_t, type_size, (int type))                                                                                     \
  F(size_t, nbytes, (const gg_tensor *))                                                                               \
  F(size_t, tensor_overhead, (void))                                                                                   \
  F(size_t, graph_overhead_custom, (size_t size, bool gradients))                                                      \
  F(gg_context *, init, (gg_init_params))                                                                              \
  F(void, free, (gg_context *))                                                                                        \
  F(gg_tensor *, new_tensor_2d, (gg_context *, int type, int64_t, int64_t))                                            \
  F(gg_tensor *, view_1d, (gg_context *, gg_tensor *, int64_t count, size_t offset))                                   \
  F(gg_tensor *, scale, (gg_context *, gg_tensor *, float))                                                            \
  F(gg_tensor *, set_name, (gg_tensor *, const char *))                                                                \
  F(void, set_output, (gg_tensor *))                                                                                   \
  F(void *, get_data, (const gg_tensor *))                                                                             \
  F(gg_cgraph *, new_graph_custom, (gg_context *, size_t size, bool gradients))                                        \
  F(void, build_forward_expand, (gg_cgraph *, gg_tensor *))                                                            \
  F(gg_device *, backend_buft_get_device, (gg_buffer_type *))                                                          \
  F(gg_buffer *, backend_buffer_init, (gg_buffer_type *, gg_buffer_calls, void *context, size_t size))                 \
  F(gg_buffer_type *, backend_buffer_get_type, (gg_buffer *))                                                          \
  F(size_t, backend_buffer_get_size, (gg_buffer *))                                                                    \
  F(gg_buffer *, backend_buft_alloc_buffer, (gg_buffer_type *, size_t size))                                           \
  F(gg_buffer_type *, backend_cpu_buffer_type, (void))                                                                 \
  F(gg_buffer *, backend_cpu_buffer_from_ptr, (void *, size_t size))                                                   \
  F(void, backend_tensor_get, (const gg_tensor *, void *data, size_t offset, size_t size))                             \
  F(bool, backend_buffer_is_host, (gg_buffer *))                                                                       \
  F(void, backend_tensor_set, (gg_tensor *, const void *data, size_t offset, size_t size))                             \
  F(gg_device *, backend_get_device, (gg_backend *))                                                                   \
  F(int, backend_graph_compute, (gg_backend *, gg_cgraph *))                                                           \
  F(void, backend_free, (gg_backend *))                                                                                \
  F(gg_reg *, backend_dev_backend_reg, (gg_device *))                                                                  \
  F(bool, backend_dev_supports_op, (gg_device *, const gg_tensor *))                                                   \
  F(gg_backend *, backend_dev_init, (gg_device *, const char *parameters))                                             \
  F(void, backend_dev_get_props, (gg_device *, gg_device_props *))                                                     \
  F(gg_device *, backend_dev_by_type, (int type))                                                                      \
  F(size_t, backend_dev_count, (void))                                                                                 \
  F(gg_device *, backend_dev_get, (size_t index))                                                                      \
  F(size_t, backend_reg_count, (void))                                                                                 \
  F(gg_reg *, backend_reg_get, (size_t index))

typedef struct {
#define GG_MEMBER(result, name, parameters) result(*name) parameters; // NOLINT(bugprone-macro-parentheses)
  GG_FUNCTIONS(GG_MEMBER)
#undef GG_MEMBER
  int api_version;
  bool long_buffer_types; // they are gg_buffer_type_3
  size_t buffer_body_offset;
} gg_host;

extern gg_host ggml;

static inline gg_buffer_body *lg_ggml_body(const gg_buffer *buffer) {
  return (gg_buffer_body *)((char *)buffer + ggml.buffer_body_offset);
}

// Each returns NULL, or why this ggml cannot be used.

// Finds the functions of the library that holds `address`, and of those that it needs.
const char *lg_ggml_find_host(const void *address, gg_host *host);

// Has ggml read and write structures, and compares them with abi.h. Fills in the last three fields.
const char *lg_ggml_vouch_for(gg_host *host);

// A tensor's place in `use_counts`, which are those of the whole graph of which this one may be a part; or -1.
ptrdiff_t lg_ggml_slot(const gg_cgraph *graph, const gg_tensor *tensor);

#endif
