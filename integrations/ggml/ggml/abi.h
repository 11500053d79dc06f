// ggml's structures, as backend APIs 2 and 3 lay them out. `gg_x` is ggml's `ggml_x` or `ggml_backend_x`, and fields
// have ggml's names. A call that lanegen does not offer is a plain pointer.
//
// host.c checks these against the ggml that loads the library, and abi_check.c against a ggml's source.
#ifndef LG_GGML_ABI_H
#define LG_GGML_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { GG_MAX_DIMS = 4, GG_MAX_SRC = 10, GG_MAX_PARAMS = 16, GG_MAX_NAME = 64 };
enum { GG_OLDEST_API = 2, GG_NEWEST_API = 3 };
enum { GG_STATUS_ALLOC_FAILED = -2, GG_STATUS_FAILED = -1, GG_STATUS_SUCCESS = 0 };
enum { GG_LOG_DEBUG = 1, GG_LOG_INFO = 2, GG_LOG_WARN = 3, GG_LOG_ERROR = 4 };
enum { GG_FLAG_OUTPUT = 2, GG_FLAG_COMPUTE = 16 };
enum { GG_DEVICE_CPU = 0, GG_DEVICE_GPU = 1, GG_DEVICE_IGPU = 2 };
enum { GG_USAGE_WEIGHTS = 1, GG_USAGE_COMPUTE = 2 };

typedef struct gg_tensor gg_tensor;
typedef struct gg_buffer gg_buffer;
typedef struct gg_buffer_type gg_buffer_type;
typedef struct gg_backend gg_backend;
typedef struct gg_device gg_device;
typedef struct gg_reg gg_reg;

// Tensors and graphs. The numbers in `type` and `op` differ from one ggml to the next.

struct gg_tensor {
  int32_t type;
  gg_buffer *buffer;
  int64_t ne[GG_MAX_DIMS];
  size_t nb[GG_MAX_DIMS];
  int32_t op;
  int32_t op_params[GG_MAX_PARAMS];
  int32_t flags;
  gg_tensor *src[GG_MAX_SRC];
  gg_tensor *view_src;
  size_t view_offs;
  void *data;
  char name[GG_MAX_NAME];
  void *extra;
  char padding[8];
};

typedef struct {
  size_t size;
  uint32_t *used; // a bit for each key
  gg_tensor **keys;
} gg_hash_set;

typedef struct {
  int size, n_nodes, n_leafs;
  gg_tensor **nodes, **grads, **grad_accs, **leafs;
  int32_t *use_counts; // by a tensor's slot in the hash set
  gg_hash_set visited_hash_set;
  int32_t order;
  uint64_t uid; // unless it is zero, graphs with the same one are the same
} gg_cgraph;

typedef struct {
  size_t mem_size;
  void *mem_buffer;
  bool no_alloc;
} gg_init_params;

// Buffer types, which differ between the two versions.

typedef struct {
  const char *(*get_name)(gg_buffer_type *);
  gg_buffer *(*alloc_buffer)(gg_buffer_type *, size_t size);
  size_t (*get_alignment)(gg_buffer_type *);
  void *get_max_size, *get_alloc_size;
  bool (*is_host)(gg_buffer_type *);
} gg_buffer_type_calls_2;

typedef struct {
  const char *(*get_name)(gg_buffer_type *);
  gg_buffer *(*alloc_buffer)(gg_buffer_type *, size_t size);
  void *alloc_buffer_n;
  size_t (*get_alignment)(gg_buffer_type *);
  void *get_max_size, *get_alloc_size, *get_alloc_size_n;
  bool (*is_host)(gg_buffer_type *);
} gg_buffer_type_calls_3;

typedef struct {
  gg_buffer_type_calls_2 iface;
  gg_device *device;
  void *context;
} gg_buffer_type_2;

typedef struct {
  gg_buffer_type_calls_3 iface;
  gg_device *device;
  void *context;
} gg_buffer_type_3;

struct gg_buffer_type {
  union {
    gg_buffer_type_2 v2;
    gg_buffer_type_3 v3;
  };
};

// Buffers

typedef struct {
  void (*free_buffer)(gg_buffer *);
  void *(*get_base)(gg_buffer *);
  int (*init_tensor)(gg_buffer *, gg_tensor *);
  void (*memset_tensor)(gg_buffer *, gg_tensor *, uint8_t value, size_t offset, size_t size);
  void (*set_tensor)(gg_buffer *, gg_tensor *, const void *data, size_t offset, size_t size);
  void (*get_tensor)(gg_buffer *, const gg_tensor *, void *data, size_t offset, size_t size);
  void *set_tensor_2d, *get_tensor_2d;
  bool (*cpy_tensor)(gg_buffer *, const gg_tensor *from, gg_tensor *to);
  void (*clear)(gg_buffer *, uint8_t value);
  void (*reset)(gg_buffer *);
  void *set_tensor_n, *get_tensor_n, *cpy_tensor_n; // came partway through version 3
} gg_buffer_calls;

// A buffer is its calls, with or without those three, and then this.
typedef struct {
  gg_buffer_type *buft;
  void *context;
  size_t size;
  int32_t usage;
} gg_buffer_body;

// Backends: ggml's word for a stream of work on a device.

typedef struct {
  gg_device *device;
  void *context;
} gg_event;

typedef struct {
  const char *(*get_name)(gg_backend *);
  void (*free)(gg_backend *);
  void (*set_tensor_async)(gg_backend *, gg_tensor *, const void *data, size_t offset, size_t size);
  void (*get_tensor_async)(gg_backend *, const gg_tensor *, void *data, size_t offset, size_t size);
  void *set_tensor_2d_async, *get_tensor_2d_async;
  bool (*cpy_tensor_async)(gg_backend *source, gg_backend *, const gg_tensor *from, gg_tensor *to);
  void (*synchronize)(gg_backend *);
  void *graph_plan_create, *graph_plan_free, *graph_plan_update, *graph_plan_compute;
  int (*graph_compute)(gg_backend *, gg_cgraph *);
  void (*event_record)(gg_backend *, gg_event *);
  void (*event_wait)(gg_backend *, gg_event *);
  void (*graph_optimize)(gg_backend *, gg_cgraph *); // version 3 passes a third argument, which may be ignored
} gg_backend_calls;

struct gg_backend {
  uint8_t (*guid)[16];
  gg_backend_calls iface;
  gg_device *device;
  void *context;
};

// Devices

typedef struct {
  bool async, host_buffer, buffer_from_host_ptr, events;
  bool mmap_support; // padding in older versions
} gg_device_caps;

typedef struct {
  const char *name, *description;
  size_t memory_free, memory_total;
  int32_t type;
  const char *device_id;
  gg_device_caps caps;
} gg_device_props;

typedef struct {
  const char *(*get_name)(gg_device *);
  const char *(*get_description)(gg_device *);
  void (*get_memory)(gg_device *, size_t *available, size_t *total);
  int (*get_type)(gg_device *);
  void (*get_props)(gg_device *, gg_device_props *);
  gg_backend *(*init_backend)(gg_device *, const char *parameters);
  gg_buffer_type *(*get_buffer_type)(gg_device *);
  gg_buffer_type *(*get_host_buffer_type)(gg_device *);
  void *buffer_from_host_ptr;
  bool (*supports_op)(gg_device *, const gg_tensor *);
  bool (*supports_buft)(gg_device *, gg_buffer_type *);
  bool (*offload_op)(gg_device *, const gg_tensor *);
  gg_event *(*event_new)(gg_device *);
  void (*event_free)(gg_device *, gg_event *);
  void (*event_synchronize)(gg_device *, gg_event *);
} gg_device_calls;

struct gg_device {
  gg_device_calls iface;
  gg_reg *reg;
  void *context;
};

// The registry: what a backend's library gives to ggml.

typedef struct {
  const char *(*get_name)(gg_reg *);
  size_t (*get_device_count)(gg_reg *);
  gg_device *(*get_device)(gg_reg *, size_t index);
  void *get_proc_address;
} gg_reg_calls;

struct gg_reg {
  int api_version;
  gg_reg_calls iface;
  void *context;
};

#endif
