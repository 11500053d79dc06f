// The library's entry point: it checks the ggml that called it, finds the kernels, and opens the GPUs that they suit.
#include "device.h"
#include "ggml/host.h"
#include "log.h"

#ifdef LG_GGML_STUBS
#include "ggml_kernels.h"
#endif

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define INSTALLED_KERNELS "/../share/lanegen/kernels"

enum { MAX_GPUS = 16 };

static lg_gpu gpus[MAX_GPUS];
static size_t gpu_count;

static const char *get_name(gg_reg *registry) {
  (void)registry;
  return "LANEGEN";
}

static size_t get_device_count(gg_reg *registry) {
  (void)registry;
  return gpu_count;
}

static gg_device *get_device(gg_reg *registry, size_t index) {
  (void)registry;
  return index < gpu_count ? &gpus[index].handle : NULL;
}

static gg_reg registry = {
    .iface = {.get_name = get_name, .get_device_count = get_device_count, .get_device = get_device}};

// An installation may have a kernel folder in share/, beside the lib/ that this library is in.
static const char *installed_folder(void) {
  static char folder[PATH_MAX + sizeof INSTALLED_KERNELS];
  Dl_info self;
  if (!dladdr(&registry, &self) || !realpath(self.dli_fname, folder))
    return NULL;
  memcpy(strrchr(folder, '/'), INSTALLED_KERNELS, sizeof INSTALLED_KERNELS);
  return access(folder, F_OK) == 0 ? folder : NULL;
}

static const lg_library *open_folder(const char *folder, const char *source) {
  const lg_library *library = NULL;
  if (lg_library_open(folder, &library) != LG_OK)
    ggml.log_internal(GG_LOG_ERROR, "lanegen: %s: %s\n", source, lg_status_message());
  return library;
}

static const lg_library *open_library(void) {
  const char *folder = getenv("LANEGEN_KERNELS");
  if (folder && *folder)
    return open_folder(folder, "LANEGEN_KERNELS");
  folder = installed_folder();
  if (folder)
    return open_folder(folder, "the installed kernels");
#ifdef LG_GGML_STUBS
  return ggml_kernels_library();
#else
  ggml.log_internal(GG_LOG_ERROR, "lanegen: this backend was built without kernels. Build them with `lanegen build "
                                  "--target native --format all -o kernels`, and set LANEGEN_KERNELS=kernels\n");
  return NULL;
#endif
}

static void open_gpus(const lg_library *library) {
  const lg_device_info *found = NULL;
  size_t count = 0;
  if (lg_device_list(&found, &count) != LG_OK)
    lg_ggml_warn_once("lanegen: %s", lg_status_message());
  bool any_discrete = false;
  for (size_t i = 0; i < count && gpu_count < MAX_GPUS; i++) {
    if (lg_gpu_open(&gpus[gpu_count], &found[i], library, &registry, gpu_count)) {
      gpu_count++;
      any_discrete |= !found[i].integrated;
    }
  }
  lg_device_list_free(found);
  for (size_t i = 0; i < gpu_count; i++)
    lg_gpu_choose_type(&gpus[i], any_discrete);
}

static bool adopt_host(const void *caller) {
  const char *fault = lg_ggml_find_host(caller, &ggml);
  if (!fault)
    fault = lg_ggml_vouch_for(&ggml);
  if (fault) // not through ggml's log, which may be what is missing
    fprintf(stderr, "lanegen: cannot work with this ggml (%s): %s\n", ggml.version ? ggml.version() : "of no version",
            fault);
  return !fault;
}

gg_reg *ggml_backend_init(void) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  if (!registry.api_version && adopt_host(__builtin_return_address(0))) {
    registry.api_version = ggml.api_version;
    const lg_library *library = open_library();
    if (library)
      open_gpus(library);
  }
  pthread_mutex_unlock(&lock);
  return registry.api_version ? &registry : NULL;
}
