// Compiles only if abi.h agrees with the headers of the ggml in LANEGEN_GGML_DIR.
#include "abi.h"

#include "ggml-backend-impl.h"
#include "ggml-impl.h"

#define AGREE(condition, what) _Static_assert(condition, "this ggml differs from lanegen's declarations in " what)
#define SAME_VALUE(ours, theirs) AGREE((int)(ours) == (int)(theirs), #theirs)
#define SAME_SIZE(ours, theirs) AGREE(sizeof(ours) == sizeof(struct theirs), "the size of " #theirs)
#define SAME_FIELD(ours, theirs, field)                                                                                \
  AGREE(offsetof(ours, field) == offsetof(struct theirs, field) &&                                                     \
            sizeof(((ours *)0)->field) == sizeof(((struct theirs *)0)->field),                                         \
        #theirs "." #field)

#if GGML_BACKEND_API_VERSION == 2
typedef gg_buffer_type_2 buffer_type;
#else
typedef gg_buffer_type_3 buffer_type;
#endif

AGREE(GGML_BACKEND_API_VERSION >= GG_OLDEST_API && GGML_BACKEND_API_VERSION <= GG_NEWEST_API, "its backend API");
SAME_VALUE(GG_STATUS_ALLOC_FAILED, GGML_STATUS_ALLOC_FAILED);
SAME_VALUE(GG_STATUS_FAILED, GGML_STATUS_FAILED);
SAME_VALUE(GG_STATUS_SUCCESS, GGML_STATUS_SUCCESS);
SAME_VALUE(GG_LOG_DEBUG, GGML_LOG_LEVEL_DEBUG);
SAME_VALUE(GG_LOG_INFO, GGML_LOG_LEVEL_INFO);
SAME_VALUE(GG_LOG_WARN, GGML_LOG_LEVEL_WARN);
SAME_VALUE(GG_LOG_ERROR, GGML_LOG_LEVEL_ERROR);
SAME_VALUE(GG_USAGE_COMPUTE, GGML_BACKEND_BUFFER_USAGE_COMPUTE);
SAME_VALUE(GG_FLAG_OUTPUT, GGML_TENSOR_FLAG_OUTPUT);
SAME_VALUE(GG_FLAG_COMPUTE, GGML_TENSOR_FLAG_COMPUTE);
SAME_VALUE(GG_DEVICE_CPU, GGML_BACKEND_DEVICE_TYPE_CPU);
SAME_VALUE(GG_DEVICE_GPU, GGML_BACKEND_DEVICE_TYPE_GPU);
SAME_VALUE(GG_DEVICE_IGPU, GGML_BACKEND_DEVICE_TYPE_IGPU);
SAME_VALUE(GG_USAGE_WEIGHTS, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);

SAME_SIZE(gg_tensor, ggml_tensor);
SAME_FIELD(gg_tensor, ggml_tensor, type);
SAME_FIELD(gg_tensor, ggml_tensor, buffer);
SAME_FIELD(gg_tensor, ggml_tensor, ne);
SAME_FIELD(gg_tensor, ggml_tensor, nb);
SAME_FIELD(gg_tensor, ggml_tensor, op);
SAME_FIELD(gg_tensor, ggml_tensor, op_params);
SAME_FIELD(gg_tensor, ggml_tensor, flags);
SAME_FIELD(gg_tensor, ggml_tensor, src);
SAME_FIELD(gg_tensor, ggml_tensor, view_src);
SAME_FIELD(gg_tensor, ggml_tensor, view_offs);
SAME_FIELD(gg_tensor, ggml_tensor, data);
SAME_FIELD(gg_tensor, ggml_tensor, name);
SAME_FIELD(gg_tensor, ggml_tensor, extra);

SAME_SIZE(gg_cgraph, ggml_cgraph);
SAME_FIELD(gg_cgraph, ggml_cgraph, size);
SAME_FIELD(gg_cgraph, ggml_cgraph, n_nodes);
SAME_FIELD(gg_cgraph, ggml_cgraph, nodes);
SAME_FIELD(gg_cgraph, ggml_cgraph, use_counts);
SAME_FIELD(gg_cgraph, ggml_cgraph, visited_hash_set.size);
SAME_FIELD(gg_cgraph, ggml_cgraph, visited_hash_set.used);
SAME_FIELD(gg_cgraph, ggml_cgraph, visited_hash_set.keys);
SAME_FIELD(gg_cgraph, ggml_cgraph, uid);

SAME_SIZE(gg_init_params, ggml_init_params);
SAME_FIELD(gg_init_params, ggml_init_params, mem_size);
SAME_FIELD(gg_init_params, ggml_init_params, mem_buffer);
SAME_FIELD(gg_init_params, ggml_init_params, no_alloc);

SAME_SIZE(buffer_type, ggml_backend_buffer_type);
SAME_FIELD(buffer_type, ggml_backend_buffer_type, iface.get_name);
SAME_FIELD(buffer_type, ggml_backend_buffer_type, iface.alloc_buffer);
SAME_FIELD(buffer_type, ggml_backend_buffer_type, iface.get_alignment);
SAME_FIELD(buffer_type, ggml_backend_buffer_type, iface.is_host);
SAME_FIELD(buffer_type, ggml_backend_buffer_type, device);
SAME_FIELD(buffer_type, ggml_backend_buffer_type, context);

// The calls that came last are optional, and the backend leaves them out.
typedef struct {
  char calls[sizeof(struct ggml_backend_buffer_i)];
  gg_buffer_body body;
} buffer;
#define SAME_IN_BODY(field)                                                                                            \
  AGREE(offsetof(buffer, body.field) == offsetof(struct ggml_backend_buffer, field), "ggml_backend_buffer." #field)

AGREE(sizeof(struct ggml_backend_buffer_i) == offsetof(gg_buffer_calls, set_tensor_n) ||
          sizeof(struct ggml_backend_buffer_i) == sizeof(gg_buffer_calls),
      "the size of ggml_backend_buffer_i");
SAME_SIZE(buffer, ggml_backend_buffer);
SAME_FIELD(gg_buffer_calls, ggml_backend_buffer_i, free_buffer);
SAME_FIELD(gg_buffer_calls, ggml_backend_buffer_i, get_base);
SAME_FIELD(gg_buffer_calls, ggml_backend_buffer_i, memset_tensor);
SAME_FIELD(gg_buffer_calls, ggml_backend_buffer_i, set_tensor);
SAME_FIELD(gg_buffer_calls, ggml_backend_buffer_i, get_tensor);
SAME_FIELD(gg_buffer_calls, ggml_backend_buffer_i, cpy_tensor);
SAME_FIELD(gg_buffer_calls, ggml_backend_buffer_i, clear);
SAME_FIELD(gg_buffer_calls, ggml_backend_buffer_i, reset);
SAME_FIELD(gg_buffer_calls, ggml_backend_buffer_i, init_tensor);
SAME_IN_BODY(buft);
SAME_IN_BODY(context);
SAME_IN_BODY(size);
SAME_IN_BODY(usage);

SAME_SIZE(gg_event, ggml_backend_event);
SAME_FIELD(gg_event, ggml_backend_event, device);
SAME_FIELD(gg_event, ggml_backend_event, context);

SAME_SIZE(gg_backend, ggml_backend);
SAME_FIELD(gg_backend, ggml_backend, guid);
SAME_FIELD(gg_backend, ggml_backend, iface.get_name);
SAME_FIELD(gg_backend, ggml_backend, iface.free);
SAME_FIELD(gg_backend, ggml_backend, iface.set_tensor_async);
SAME_FIELD(gg_backend, ggml_backend, iface.get_tensor_async);
SAME_FIELD(gg_backend, ggml_backend, iface.cpy_tensor_async);
SAME_FIELD(gg_backend, ggml_backend, iface.synchronize);
SAME_FIELD(gg_backend, ggml_backend, iface.graph_compute);
SAME_FIELD(gg_backend, ggml_backend, iface.event_record);
SAME_FIELD(gg_backend, ggml_backend, iface.event_wait);
SAME_FIELD(gg_backend, ggml_backend, iface.graph_optimize);
SAME_FIELD(gg_backend, ggml_backend, device);
SAME_FIELD(gg_backend, ggml_backend, context);

SAME_SIZE(gg_device_props, ggml_backend_dev_props);
SAME_FIELD(gg_device_props, ggml_backend_dev_props, name);
SAME_FIELD(gg_device_props, ggml_backend_dev_props, description);
SAME_FIELD(gg_device_props, ggml_backend_dev_props, memory_free);
SAME_FIELD(gg_device_props, ggml_backend_dev_props, memory_total);
SAME_FIELD(gg_device_props, ggml_backend_dev_props, type);
SAME_FIELD(gg_device_props, ggml_backend_dev_props, device_id);
SAME_FIELD(gg_device_props, ggml_backend_dev_props, caps.async);
SAME_FIELD(gg_device_props, ggml_backend_dev_props, caps.host_buffer);
SAME_FIELD(gg_device_props, ggml_backend_dev_props, caps.buffer_from_host_ptr);
SAME_FIELD(gg_device_props, ggml_backend_dev_props, caps.events);

SAME_SIZE(gg_device, ggml_backend_device);
SAME_FIELD(gg_device, ggml_backend_device, iface.get_name);
SAME_FIELD(gg_device, ggml_backend_device, iface.get_description);
SAME_FIELD(gg_device, ggml_backend_device, iface.get_memory);
SAME_FIELD(gg_device, ggml_backend_device, iface.get_type);
SAME_FIELD(gg_device, ggml_backend_device, iface.get_props);
SAME_FIELD(gg_device, ggml_backend_device, iface.init_backend);
SAME_FIELD(gg_device, ggml_backend_device, iface.get_buffer_type);
SAME_FIELD(gg_device, ggml_backend_device, iface.get_host_buffer_type);
SAME_FIELD(gg_device, ggml_backend_device, iface.supports_op);
SAME_FIELD(gg_device, ggml_backend_device, iface.supports_buft);
SAME_FIELD(gg_device, ggml_backend_device, iface.offload_op);
SAME_FIELD(gg_device, ggml_backend_device, iface.event_new);
SAME_FIELD(gg_device, ggml_backend_device, iface.event_free);
SAME_FIELD(gg_device, ggml_backend_device, iface.event_synchronize);
SAME_FIELD(gg_device, ggml_backend_device, reg);
SAME_FIELD(gg_device, ggml_backend_device, context);

SAME_SIZE(gg_reg, ggml_backend_reg);
SAME_FIELD(gg_reg, ggml_backend_reg, api_version);
SAME_FIELD(gg_reg, ggml_backend_reg, iface.get_name);
SAME_FIELD(gg_reg, ggml_backend_reg, iface.get_device_count);
SAME_FIELD(gg_reg, ggml_backend_reg, iface.get_device);
SAME_FIELD(gg_reg, ggml_backend_reg, context);
