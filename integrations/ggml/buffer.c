// ggml's buffers, on the runtime's.
#include "adapter.h"

enum { ALIGNMENT = 256 };

// ggml places tensors by address, and an HRX buffer has none: each buffer pretends to start here.
static const uintptr_t pretended_base = 0x1000;

static const lg_gpu *gpu_of(ggml_backend_buffer_type_t type) {
  return type->device->context;
}

// These calls of ggml's have no way to report a failure.
static void require(lg_status status) {
  if (status != LG_OK)
    GGML_ABORT("lanegen: %s", lg_status_message());
}

static lg_buffer memory_of(ggml_backend_buffer_t buffer) {
  return (lg_buffer){buffer->context, buffer->size};
}

static uint64_t offset_of(const struct ggml_tensor *tensor) {
  return (uintptr_t)tensor->data - pretended_base;
}

void lg_ggml_locate(const struct ggml_tensor *tensor, lg_buffer *buffer, uint64_t *offset) {
  ggml_backend_buffer_t holder = tensor->view_src ? tensor->view_src->buffer : tensor->buffer;
  if (holder && tensor->data) { // an empty tensor may have neither
    *buffer = memory_of(holder);
    *offset = offset_of(tensor);
  }
}

static void free_buffer(ggml_backend_buffer_t buffer) {
  lg_buffer_free(gpu_of(buffer->buft)->device, memory_of(buffer));
}

static void *get_base(ggml_backend_buffer_t buffer) {
  GGML_UNUSED(buffer);
  return (void *)pretended_base;
}

static void memset_tensor(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor, uint8_t value, size_t offset,
                          size_t size) {
  require(lg_buffer_fill(gpu_of(buffer->buft)->device, memory_of(buffer), offset_of(tensor) + offset, value, size));
}

static void set_tensor(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor, const void *data, size_t offset,
                       size_t size) {
  require(lg_buffer_write(gpu_of(buffer->buft)->device, memory_of(buffer), offset_of(tensor) + offset, data, size));
}

static void get_tensor(ggml_backend_buffer_t buffer, const struct ggml_tensor *tensor, void *data, size_t offset,
                       size_t size) {
  require(lg_buffer_read(gpu_of(buffer->buft)->device, memory_of(buffer), offset_of(tensor) + offset, data, size));
}

static void clear(ggml_backend_buffer_t buffer, uint8_t value) {
  require(lg_buffer_fill(gpu_of(buffer->buft)->device, memory_of(buffer), 0, value, buffer->size));
}

static ggml_backend_buffer_t alloc_buffer(ggml_backend_buffer_type_t type, size_t size) {
  static const struct ggml_backend_buffer_i calls = {.free_buffer = free_buffer,
                                                     .get_base = get_base,
                                                     .memset_tensor = memset_tensor,
                                                     .set_tensor = set_tensor,
                                                     .get_tensor = get_tensor,
                                                     .clear = clear};
  lg_buffer memory;
  if (lg_buffer_allocate(gpu_of(type)->device, size, &memory) != LG_OK) {
    GGML_LOG_ERROR("%s: %s\n", gpu_of(type)->name, lg_status_message());
    return NULL;
  }
  return ggml_backend_buffer_init(type, calls, memory.handle, size);
}

static const char *get_name(ggml_backend_buffer_type_t type) {
  return gpu_of(type)->name;
}

static size_t get_alignment(ggml_backend_buffer_type_t type) {
  GGML_UNUSED(type);
  return ALIGNMENT;
}

struct ggml_backend_buffer_type lg_ggml_buffer_type(ggml_backend_dev_t device) {
  return (struct ggml_backend_buffer_type){
      .iface = {.get_name = get_name, .alloc_buffer = alloc_buffer, .get_alignment = get_alignment}, .device = device};
}
