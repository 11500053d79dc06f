// libhrx's newer start-up: a runtime lists devices by URI, and makes groups of them. The simulator's runtime and
// allocator hold nothing, and a group is its one device.
#include "hrx/handles.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { URI_SIZE = 128 };
static const char scheme[] = "amdgpu://"; // then a number, a slash and a target
static char the_runtime, the_allocator;

hrx_host_allocator_t hrx_host_allocator_system(void) {
  return (hrx_host_allocator_t){NULL, &the_allocator};
}

void hrx_host_allocator_free(hrx_host_allocator_t allocator, void *memory) {
  if (allocator.ctl == &the_allocator)
    free(memory);
}

hrx_status_t hrx_runtime_create(const void *options, hrx_host_allocator_t allocator, hrx_runtime_t *runtime) {
  LG_REQUIRE(!options && allocator.ctl == &the_allocator && runtime);
  *runtime = (hrx_runtime_t)&the_runtime;
  return lg_hrx_check_host();
}

void hrx_runtime_release(hrx_runtime_t runtime) {
  (void)runtime;
}

hrx_status_t hrx_runtime_query_available_devices(hrx_runtime_t runtime, const char *driver,
                                                 hrx_host_allocator_t allocator, size_t *count,
                                                 hrx_device_info_t **infos) {
  LG_REQUIRE(runtime && driver && strcmp(driver, "amdgpu") == 0 && allocator.ctl == &the_allocator && count && infos);
  int found = 0;
  hrx_status_t status = lg_hrx_count_devices(&found);
  if (status)
    return status;
  if (!(*infos = malloc((size_t)found * (sizeof **infos + URI_SIZE) + 1)))
    return lg_hrx_out_of_memory();
  for (int i = 0; i < found; i++) {
    char *uri = (char *)(*infos + found) + (size_t)i * URI_SIZE;
    (void)snprintf(uri, URI_SIZE, "%s%d/%s", scheme, i, lg_chosen_target());
    (*infos)[i] = (hrx_device_info_t){uri, LG_HRX_DEVICE_NAME};
  }
  *count = (size_t)found;
  return NULL;
}

hrx_status_t hrx_device_group_create(hrx_runtime_t runtime, size_t count, const hrx_device_create_params_t *devices,
                                     hrx_device_group_t *group) {
  LG_REQUIRE(runtime && count == 1 && devices && group && strncmp(devices->uri, scheme, strlen(scheme)) == 0);
  hrx_device_t device = NULL;
  char *slash = NULL;
  int index = (int)strtol(devices->uri + strlen(scheme), &slash, 10);
  LG_REQUIRE(*slash == '/');
  hrx_status_t status = lg_hrx_find_device(slash + 1, index, &device);
  *group = status ? NULL : &device->group;
  return status;
}

hrx_device_t hrx_device_group_get_device(hrx_device_group_t group, size_t index) {
  return group && index == 0 ? group->device : NULL;
}

void hrx_device_group_release(hrx_device_group_t group) {
  (void)group;
}
