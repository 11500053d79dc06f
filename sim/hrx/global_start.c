// libhrx's older start-up: one set of devices for the whole process.
#include "hrx/handles.h"

static atomic_bool initialized;

hrx_status_t hrx_runtime_set_device_event_sink(void) {
  return NULL;
}

hrx_status_t hrx_gpu_initialize(uint32_t flags) {
  LG_REQUIRE(flags == 0);
  hrx_status_t status = lg_hrx_check_host();
  if (!status && atomic_exchange(&initialized, true))
    return lg_hrx_error(HRX_STATUS_ALREADY_EXISTS, "the simulator is already initialized");
  return status;
}

hrx_status_t hrx_gpu_shutdown(void) {
  initialized = false;
  lg_sim_recover();
  return NULL;
}

hrx_status_t hrx_gpu_device_count(int *count) {
  LG_REQUIRE(count);
  if (!initialized)
    return lg_hrx_error(HRX_STATUS_FAILED_PRECONDITION, "hrx_gpu_initialize has not been called");
  return lg_hrx_count_devices(count);
}

hrx_status_t hrx_gpu_device_get(int index, hrx_device_t *device) {
  LG_REQUIRE(device);
  int count = 0;
  hrx_status_t status = hrx_gpu_device_count(&count);
  if (status)
    return status;
  if (index < 0 || index >= count)
    return lg_hrx_error(HRX_STATUS_OUT_OF_RANGE, "the simulator has no device %d", index);
  return lg_hrx_find_device(lg_chosen_target(), index, device);
}
