// The library's entry point, and the devices that it shows to ggml. They stay open for the life of the process.
#include "adapter.h"

#ifdef LG_GGML_STUBS
#include "ggml_kernels.h"
#endif

#include <pthread.h>
#include <stdlib.h>

enum { MAX_GPUS = 16 };

static lg_gpu gpus[MAX_GPUS];
static struct ggml_backend_device devices[MAX_GPUS];
static struct ggml_backend_buffer_type buffer_types[MAX_GPUS];
static size_t device_count;

static const lg_gpu *gpu_of(ggml_backend_dev_t device) {
  return device->context;
}

static const char *get_device_name(ggml_backend_dev_t device) {
  return gpu_of(device)->name;
}

static const char *get_description(ggml_backend_dev_t device) {
  return gpu_of(device)->description;
}

// HRX does not say how much memory is free.
static void get_memory(ggml_backend_dev_t device, size_t *available, size_t *total) {
  *available = *total = lg_device_describe(gpu_of(device)->device)->memory_bytes;
}

// llama.cpp gives an accelerator each weight that it can use, and keeps the rest and the KV cache on the CPU. A GPU
// would be given the cache too, and lanegen has no op that writes to one.
static enum ggml_backend_dev_type get_type(ggml_backend_dev_t device) {
  GGML_UNUSED(device);
  return GGML_BACKEND_DEVICE_TYPE_ACCEL;
}

static void get_props(ggml_backend_dev_t device, struct ggml_backend_dev_props *props) {
  *props = (struct ggml_backend_dev_props){
      .name = get_device_name(device), .description = get_description(device), .type = get_type(device)};
  get_memory(device, &props->memory_free, &props->memory_total);
}

static ggml_backend_buffer_type_t get_buffer_type(ggml_backend_dev_t device) {
  return &buffer_types[device - devices];
}

static bool supports_buft(ggml_backend_dev_t device, ggml_backend_buffer_type_t type) {
  return type == get_buffer_type(device);
}

static const char *get_name(ggml_backend_reg_t registry) {
  GGML_UNUSED(registry);
  return "LANEGEN";
}

static size_t get_device_count(ggml_backend_reg_t registry) {
  GGML_UNUSED(registry);
  return device_count;
}

static ggml_backend_dev_t get_device(ggml_backend_reg_t registry, size_t index) {
  GGML_UNUSED(registry);
  GGML_ASSERT(index < device_count);
  return &devices[index];
}

static struct ggml_backend_reg lanegen_registry = {
    .api_version = GGML_BACKEND_API_VERSION,
    .iface = {.get_name = get_name, .get_device_count = get_device_count, .get_device = get_device}};

static void warn(const char *line) {
  GGML_LOG_WARN("lanegen: %s\n", line);
}

static const lg_library *open_library(void) {
  const char *folder = getenv("LANEGEN_KERNELS");
  if (folder && *folder) {
    const lg_library *library = NULL;
    if (lg_library_open(folder, &library) == LG_OK)
      return library;
    GGML_LOG_ERROR("lanegen: LANEGEN_KERNELS: %s\n", lg_status_message());
    return NULL;
  }
#ifdef LG_GGML_STUBS
  return ggml_kernels_library();
#else
  GGML_LOG_ERROR("lanegen: this backend was built without kernels; set LANEGEN_KERNELS to a kernel folder\n");
  return NULL;
#endif
}

static void open_devices(void) {
  static const struct ggml_backend_device_i calls = {.get_name = get_device_name,
                                                     .get_description = get_description,
                                                     .get_memory = get_memory,
                                                     .get_type = get_type,
                                                     .get_props = get_props,
                                                     .init_backend = lg_ggml_start_backend,
                                                     .get_buffer_type = get_buffer_type,
                                                     .supports_op = lg_ggml_supports_op,
                                                     .supports_buft = supports_buft};
  const lg_library *library = open_library();
  device_count = library ? lg_gpus_open(library, gpus, MAX_GPUS, warn) : 0;
  for (size_t i = 0; i < device_count; i++) {
    devices[i] = (struct ggml_backend_device){calls, &lanegen_registry, &gpus[i]};
    buffer_types[i] = lg_ggml_buffer_type(&devices[i]);
  }
}

ggml_backend_reg_t ggml_backend_init(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_devices);
  return &lanegen_registry;
}
