#include "hrx/handles.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DEVICES = 16 };

pthread_mutex_t lg_simulator_lock = PTHREAD_MUTEX_INITIALIZER;

// One for each architecture and number asked for so far. They last as long as the process, so references need no
// counting, and the list only grows at its head.
static struct hrx_device *_Atomic devices;

void hrx_runtime_version(int *major, int *minor, int *patch) {
  *major = *patch = 0;
  *minor = 1;
}

hrx_status_t lg_hrx_check_host(void) {
  return lg_host_can_simulate() ? NULL : lg_hrx_error(HRX_STATUS_UNAVAILABLE, LG_UNFIT_HOST);
}

hrx_status_t lg_hrx_read_setting(const char *name, uint64_t *value) {
  return lg_read_setting(name, value) ? NULL
                                      : lg_hrx_error(HRX_STATUS_INVALID_ARGUMENT, LG_BAD_SETTING, name, getenv(name));
}

hrx_status_t lg_hrx_count_devices(int *count) {
  uint64_t chosen = 1;
  hrx_status_t status = lg_hrx_read_setting("LANEGEN_SIM_DEVICES", &chosen);
  if (!status && chosen > MAX_DEVICES)
    return lg_hrx_error(HRX_STATUS_OUT_OF_RANGE, "LANEGEN_SIM_DEVICES may be at most %d", MAX_DEVICES);
  *count = (int)chosen;
  return status;
}

bool lg_hrx_is_device(const void *handle) {
  for (hrx_device_t device = devices; device; device = device->next)
    if (device == handle)
      return true;
  return false;
}

static hrx_device_t find_or_add_device(const lg_processor *processor, const char *architecture, int index) {
  for (hrx_device_t device = devices; device; device = device->next)
    if (device->index == index && strcmp(device->architecture, architecture) == 0)
      return device;
  hrx_device_t device = calloc(1, sizeof *device + strlen(architecture) + 1);
  if (!device)
    return NULL;
  device->processor = processor;
  device->next = devices;
  device->index = index;
  device->group.device = device;
  for (int i = 0; i < LG_HRX_FAMILIES; i++)
    device->queues[i].device = device;
  memcpy(device->architecture, architecture, strlen(architecture) + 1);
  devices = device;
  return device;
}

hrx_status_t lg_hrx_find_device(const char *target, int index, hrx_device_t *device) {
  const lg_processor *processor = lg_find_processor(target);
  if (!processor)
    return lg_hrx_error(HRX_STATUS_UNAVAILABLE, LG_UNKNOWN_TARGET, target);
  pthread_mutex_lock(&lg_simulator_lock);
  *device = find_or_add_device(processor, strstr(target, "-generic") ? processor->name : target, index);
  pthread_mutex_unlock(&lg_simulator_lock);
  return *device ? NULL : lg_hrx_out_of_memory();
}

hrx_status_t lg_hrx_earlier_fault(hrx_device_t device) {
  return device->fault[0] ? lg_hrx_error(HRX_STATUS_ABORTED, "%s", device->fault) : NULL;
}

__attribute__((visibility("default"))) void lg_sim_recover(void) {
  pthread_mutex_lock(&lg_simulator_lock);
  for (hrx_device_t device = devices; device; device = device->next)
    device->fault[0] = 0;
  pthread_mutex_unlock(&lg_simulator_lock);
}

static hrx_status_t answer(const void *given, size_t size, void *value, size_t value_size) {
  if (value_size < size)
    return lg_hrx_error(HRX_STATUS_OUT_OF_RANGE, "this device property takes %zu bytes", size);
  memcpy(value, given, size);
  return NULL;
}

hrx_status_t hrx_device_get_property(hrx_device_t device, int property, void *value, size_t value_size) {
  LG_REQUIRE(lg_hrx_is_device(device) && value);
  uint64_t units = 0; // as from an older libhrx: plans then take their target's figure
  hrx_status_t status = NULL;
  switch (property) {
  case HRX_DEVICE_PROPERTY_NAME:
    return answer(LG_HRX_DEVICE_NAME, sizeof LG_HRX_DEVICE_NAME, value, value_size);
  case HRX_DEVICE_PROPERTY_ARCHITECTURE:
    return answer(device->architecture, strlen(device->architecture) + 1, value, value_size);
  case HRX_DEVICE_PROPERTY_TOTAL_MEMORY:
    return answer(&(uint64_t){LG_MAX_MEMORY_BYTES}, sizeof(uint64_t), value, value_size);
  case HRX_DEVICE_PROPERTY_COMPUTE_UNITS:
    status = lg_hrx_read_setting("LANEGEN_SIM_COMPUTE_UNITS", &units);
    return status ? status : answer(&(uint32_t){(uint32_t)units}, sizeof(uint32_t), value, value_size);
  default:
    return lg_hrx_error(HRX_STATUS_UNIMPLEMENTED, "not every libhrx answers for device property %d", property);
  }
}

// All of it is free, as an older libhrx says.
hrx_status_t hrx_device_memory_info(hrx_device_t device, size_t *unused, size_t *total) {
  LG_REQUIRE(lg_hrx_is_device(device) && unused && total);
  *unused = *total = LG_MAX_MEMORY_BYTES;
  return NULL;
}

void hrx_device_retain(hrx_device_t device) {
  (void)device;
}
void hrx_device_release(hrx_device_t device) {
  (void)device;
}
