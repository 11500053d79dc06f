#include "buffer.h"

#include "ggml/host.h"
#include "log.h"

#include <stdlib.h>

enum { ALIGNMENT = 256, INBOX_BYTES = 1 << 20 };

// ggml places tensors by address, and an HRX buffer has none: each buffer pretends to start here.
static const uintptr_t pretended_base = 0x1000;

// ggml spaces a graph's inputs as its largest batch needs, so each would take a transfer. Instead, a compute buffer's
// small inputs lie side by side in its inbox. Such a tensor's `extra` is its pretended address there.
typedef struct {
  lg_buffer memory, inbox;
  size_t inbox_used;
} storage;

static lg_gpu *gpu_of(gg_buffer_type *type) {
  return lg_gpu_of(ggml.backend_buft_get_device(type));
}

static lg_gpu *gpu_holding(const gg_buffer *buffer) {
  return gpu_of(lg_ggml_body(buffer)->buft);
}

static storage *storage_of(const gg_buffer *buffer) {
  return lg_ggml_body(buffer)->context;
}

bool lg_ggml_locate(const lg_gpu *gpu, const gg_tensor *tensor, lg_buffer *buffer, uint64_t *offset) {
  const gg_tensor *owner = lg_ggml_owner(tensor);
  if (!owner->buffer || lg_ggml_body(owner->buffer)->buft != &gpu->memory || !tensor->data)
    return false;
  *buffer = owner->extra ? storage_of(owner->buffer)->inbox : storage_of(owner->buffer)->memory;
  uintptr_t start = (uintptr_t)(owner->extra ? owner->extra : owner->data);
  *offset = start - pretended_base + ((uintptr_t)tensor->data - (uintptr_t)owner->data);
  return true;
}

// Transfers

typedef struct {
  lg_buffer buffer;
  uint64_t offset;
} place;

static place place_of(const lg_gpu *gpu, const gg_tensor *tensor, size_t offset) {
  place found = {0};
  if (!lg_ggml_locate(gpu, tensor, &found.buffer, &found.offset))
    ggml.abort(__FILE_NAME__, __LINE__, "lanegen: the tensor '%s' is not on %s", tensor->name, gpu->name);
  found.offset += offset;
  return found;
}

bool lg_ggml_upload(lg_gpu *gpu, gg_tensor *tensor, const void *data, size_t offset, size_t size) {
  place to = place_of(gpu, tensor, offset);
  // ggml starts each tensor on a boundary, so the bytes up to the next one are spare.
  bool reaches_end = !tensor->view_src && offset + size == ggml.nbytes(tensor);
  size_t slack = reaches_end ? -(to.offset + size) % ALIGNMENT : 0;
  if (lg_queue_gather(&gpu->queue, to.buffer, to.offset, data, size, slack))
    return true;
  lg_queue_enter(&gpu->queue);
  lg_ggml_require(lg_buffer_upload(gpu->device, to.buffer, to.offset, data, size));
  lg_queue_leave(&gpu->queue);
  return false;
}

void lg_ggml_download(lg_gpu *gpu, const gg_tensor *tensor, void *data, size_t offset, size_t size) {
  place from = place_of(gpu, tensor, offset);
  lg_queue_enter(&gpu->queue);
  lg_ggml_require(lg_buffer_download(gpu->device, from.buffer, from.offset, data, size));
  lg_queue_leave(&gpu->queue);
}

bool lg_ggml_copy(lg_gpu *gpu, const gg_tensor *from, gg_tensor *to) {
  place source, target;
  if (!lg_ggml_locate(gpu, from, &source.buffer, &source.offset) ||
      !lg_ggml_locate(gpu, to, &target.buffer, &target.offset))
    return false;
  size_t size = ggml.nbytes(from);
  if (source.buffer.handle == target.buffer.handle && source.offset < target.offset + size &&
      target.offset < source.offset + size)
    return false;
  lg_queue_enter(&gpu->queue);
  lg_ggml_require(lg_buffer_copy(gpu->device, target.buffer, target.offset, source.buffer, source.offset, size));
  lg_queue_leave(&gpu->queue);
  return true;
}

static void fill(lg_gpu *gpu, place start, uint8_t value, size_t size) {
  lg_queue_enter(&gpu->queue);
  lg_ggml_require(lg_buffer_fill(gpu->device, start.buffer, start.offset, value, size));
  lg_queue_leave(&gpu->queue);
}

// The GPU's memory. ggml expects these calls to be complete, but all that could tell goes through the queue too.

static void free_buffer(gg_buffer *buffer) {
  lg_gpu *gpu = gpu_holding(buffer);
  lg_shelf_clear(&gpu->shelf);
  lg_queue_enter(&gpu->queue);
  lg_buffer_free(gpu->device, storage_of(buffer)->memory);
  lg_buffer_free(gpu->device, storage_of(buffer)->inbox);
  lg_queue_leave(&gpu->queue);
  free(storage_of(buffer));
}

static void try_inbox(gg_buffer *buffer, gg_tensor *tensor) {
  storage *own = storage_of(buffer);
  tensor->extra = NULL;
  if (lg_ggml_body(buffer)->usage != GG_USAGE_COMPUTE || tensor->view_src || !lg_ggml_only_names_memory(tensor))
    return;
  size_t size = ggml.nbytes(tensor);
  if (size > LG_LARGEST_GATHERED || own->inbox_used + size > INBOX_BYTES)
    return;
  if (!own->inbox.size && lg_buffer_allocate(gpu_holding(buffer)->device, INBOX_BYTES, &own->inbox) != LG_OK)
    return; // it stays where ggml put it
  tensor->extra = (void *)(pretended_base + own->inbox_used);
  own->inbox_used += size + -size % ALIGNMENT;
}

static int init_tensor(gg_buffer *buffer, gg_tensor *tensor) {
  try_inbox(buffer, tensor);
  lg_gpu *gpu = gpu_holding(buffer);
  gg_cgraph complete;
  if (lg_forecast_place(&gpu->forecast, tensor, &complete))
    lg_shelf_prepare(gpu, &complete);
  return GG_STATUS_SUCCESS;
}

// ggml is about to place another graph.
static void reset(gg_buffer *buffer) {
  storage_of(buffer)->inbox_used = 0;
}

static void *get_base(gg_buffer *buffer) {
  (void)buffer;
  return (void *)pretended_base;
}

static void memset_tensor(gg_buffer *buffer, gg_tensor *tensor, uint8_t value, size_t offset, size_t size) {
  lg_gpu *gpu = gpu_holding(buffer);
  fill(gpu, place_of(gpu, tensor, offset), value, size);
}

static void set_tensor(gg_buffer *buffer, gg_tensor *tensor, const void *data, size_t offset, size_t size) {
  lg_gpu *gpu = gpu_holding(buffer);
  if (!lg_ggml_upload(gpu, tensor, data, offset, size))
    lg_queue_finish(&gpu->queue);
}

static void get_tensor(gg_buffer *buffer, const gg_tensor *tensor, void *data, size_t offset, size_t size) {
  lg_gpu *gpu = gpu_holding(buffer);
  lg_ggml_download(gpu, tensor, data, offset, size);
  lg_queue_finish(&gpu->queue);
}

static bool cpy_tensor(gg_buffer *buffer, const gg_tensor *from, gg_tensor *to) {
  return lg_ggml_copy(gpu_holding(buffer), from, to);
}

static void clear(gg_buffer *buffer, uint8_t value) {
  const storage *own = storage_of(buffer);
  fill(gpu_holding(buffer), (place){own->memory, 0}, value, own->memory.size);
  fill(gpu_holding(buffer), (place){own->inbox, 0}, value, own->inbox.size);
}

static gg_buffer *allocate(gg_buffer_type *type, size_t size) {
  static const gg_buffer_calls calls = {.free_buffer = free_buffer,
                                        .get_base = get_base,
                                        .init_tensor = init_tensor,
                                        .memset_tensor = memset_tensor,
                                        .set_tensor = set_tensor,
                                        .get_tensor = get_tensor,
                                        .cpy_tensor = cpy_tensor,
                                        .clear = clear,
                                        .reset = reset};
  storage *own = calloc(1, sizeof *own);
  if (!own)
    return NULL;
  if (lg_buffer_allocate(gpu_of(type)->device, size, &own->memory) != LG_OK) {
    ggml.log_internal(GG_LOG_ERROR, "%s: %s\n", gpu_of(type)->name, lg_status_message());
    free(own);
    return NULL;
  }
  return ggml.backend_buffer_init(type, calls, own, size);
}

// Pinned memory, which is the CPU backend's in all but how it is allocated.

static void free_pinned(gg_buffer *buffer) {
  lg_host_free(gpu_holding(buffer)->device, lg_ggml_body(buffer)->context);
}

static gg_buffer *allocate_pinned(gg_buffer_type *type, size_t size) {
  void *data = NULL;
  if (lg_host_allocate(gpu_of(type)->device, size, &data) != LG_OK) {
    ggml.log_internal(GG_LOG_INFO, "%s: %s; using ordinary memory\n", gpu_of(type)->pinned_name, lg_status_message());
    return ggml.backend_buft_alloc_buffer(ggml.backend_cpu_buffer_type(), size);
  }
  gg_buffer *buffer = ggml.backend_cpu_buffer_from_ptr(data, size);
  lg_ggml_body(buffer)->buft = type;
  ((gg_buffer_calls *)buffer)->free_buffer = free_pinned;
  return buffer;
}

// Buffer types

static bool is_pinned(gg_buffer_type *type) {
  return type == &gpu_of(type)->pinned_memory;
}

static const char *get_name(gg_buffer_type *type) {
  return is_pinned(type) ? gpu_of(type)->pinned_name : gpu_of(type)->name;
}

static size_t get_alignment(gg_buffer_type *type) {
  (void)type;
  return ALIGNMENT;
}

static gg_buffer_type buffer_type(lg_gpu *gpu, gg_buffer *(*allocator)(gg_buffer_type *, size_t)) {
#define CALLS                                                                                                          \
  {                                                                                                                    \
    .get_name = get_name, .alloc_buffer = allocator, .get_alignment = get_alignment, .is_host = is_pinned              \
  }
  return ggml.long_buffer_types ? (gg_buffer_type){.v3 = {.iface = CALLS, .device = &gpu->handle}}
                                : (gg_buffer_type){.v2 = {.iface = CALLS, .device = &gpu->handle}};
#undef CALLS
}

void lg_ggml_describe_memory(lg_gpu *gpu) {
  gpu->memory = buffer_type(gpu, allocate);
  gpu->pinned_memory = buffer_type(gpu, allocate_pinned);
}
