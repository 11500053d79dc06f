// Events. Recording one submits its stream's work, and the simulator runs that at once.
#include "hrx/handles.h"

#include <stdlib.h>

struct hrx_event {
  hrx_device_t device;
};

hrx_status_t hrx_event_create(hrx_device_t device, int flags, hrx_event_t *event) {
  LG_REQUIRE(lg_hrx_is_device(device) && event && (flags & ~HRX_EVENT_FLAG_DISABLE_TIMING) == 0);
  if (!(*event = malloc(sizeof **event)))
    return lg_hrx_out_of_memory();
  (*event)->device = device;
  return NULL;
}

void hrx_event_release(hrx_event_t event) {
  free(event);
}

hrx_status_t hrx_event_record(hrx_event_t event, hrx_stream_t stream) {
  LG_REQUIRE(event && stream && stream->device == event->device);
  return hrx_stream_flush(stream);
}

hrx_status_t hrx_event_synchronize(hrx_event_t event) {
  LG_REQUIRE(event);
  pthread_mutex_lock(&lg_simulator_lock);
  hrx_status_t status = lg_hrx_earlier_fault(event->device);
  pthread_mutex_unlock(&lg_simulator_lock);
  return status;
}
