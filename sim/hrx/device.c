#include "hrx/handles.h"

#include <stdlib.h>
#include <string.h>

pthread_mutex_t lg_simulator_lock = PTHREAD_MUTEX_INITIALIZER;

static atomic_bool initialized;

// One for each architecture asked for so far. They last as long as the process, so references need no counting.
static hrx_device_t devices;

void hrx_runtime_version(int *major, int *minor, int *patch) {
  *major = *patch = 0;
  *minor = 1;
}

hrx_status_t hrx_runtime_set_device_event_sink(void) {
  return NULL;
}

hrx_status_t hrx_gpu_initialize(uint32_t flags) {
  LG_REQUIRE(flags == 0);
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2"))
    return lg_hrx_error(HRX_STATUS_UNAVAILABLE, "the simulator needs a processor with AVX2, FMA and BMI2");
#endif
  if (atomic_exchange(&initialized, true))
    return lg_hrx_error(HRX_STATUS_ALREADY_EXISTS, "the simulator is already initialized");
  return NULL;
}

hrx_status_t hrx_gpu_shutdown(void) {
  initialized = false;
  return NULL;
}

hrx_status_t hrx_gpu_device_count(int *count) {
  LG_REQUIRE(count);
  if (!initialized)
    return lg_hrx_error(HRX_STATUS_FAILED_PRECONDITION, "hrx_gpu_initialize has not been called");
  *count = 1;
  return NULL;
}

static hrx_device_t find_or_add_device(const lg_processor *processor, const char *architecture) {
  for (hrx_device_t device = devices; device; device = device->next)
    if (strcmp(device->architecture, architecture) == 0)
      return device;
  hrx_device_t device = malloc(sizeof *device + strlen(architecture) + 1);
  if (!device)
    return NULL;
  device->processor = processor;
  device->next = devices;
  memcpy(device->architecture, architecture, strlen(architecture) + 1);
  return devices = device;
}

hrx_status_t hrx_gpu_device_get(int index, hrx_device_t *device) {
  LG_REQUIRE(device);
  int count = 0;
  hrx_status_t status = hrx_gpu_device_count(&count);
  if (status)
    return status;
  if (index < 0 || index >= count)
    return lg_hrx_error(HRX_STATUS_OUT_OF_RANGE, "the simulator has no device %d", index);
  const char *target = getenv("LANEGEN_SIM_TARGET");
  target = target && *target ? target : "gfx1151";
  const lg_processor *processor = lg_find_processor(target);
  if (!processor)
    return lg_hrx_error(HRX_STATUS_UNAVAILABLE, "only AMD's gfx11, gfx12, gfx942 and gfx950 are simulated, not %s",
                        target);
  pthread_mutex_lock(&lg_simulator_lock);
  *device = find_or_add_device(processor, strstr(target, "-generic") ? processor->name : target);
  pthread_mutex_unlock(&lg_simulator_lock);
  return *device ? NULL : lg_hrx_out_of_memory();
}

hrx_status_t hrx_device_get_property(hrx_device_t device, int property, void *value, size_t value_size) {
  LG_REQUIRE(device && value);
  const uint64_t total_memory = LG_MAX_MEMORY_BYTES;
  const void *answer = &total_memory;
  size_t size = sizeof total_memory;
  if (property == HRX_DEVICE_PROPERTY_NAME || property == HRX_DEVICE_PROPERTY_ARCHITECTURE) {
    answer = property == HRX_DEVICE_PROPERTY_NAME ? "lanegen simulator" : device->architecture;
    size = strlen(answer) + 1;
  } else if (property != HRX_DEVICE_PROPERTY_TOTAL_MEMORY) {
    return lg_hrx_error(HRX_STATUS_UNIMPLEMENTED, "not every libhrx answers for device property %d", property);
  }
  if (value_size < size)
    return lg_hrx_error(HRX_STATUS_OUT_OF_RANGE, "device property %d takes %zu bytes", property, size);
  memcpy(value, answer, size);
  return NULL;
}

void hrx_device_retain(hrx_device_t device) {
  (void)device;
}
void hrx_device_release(hrx_device_t device) {
  (void)device;
}
