// Events: marks in a device's work, for the host or another device to wait for.
#include "device.h"

#include <stdlib.h>

struct lg_event {
  lg_device *device;
  void *handle;
};

lg_status lg_event_create(lg_device *device, lg_event **created) {
  LG_RT_NEED(created);
  *created = NULL;
  LG_RT_NEED(device);
  lg_event *event = malloc(sizeof *event);
  if (!event)
    return lg_rt_out_of_memory();
  event->device = device;
  lg_status status = lg_rt_device_enter(device);
  if (status == LG_OK)
    status = lg_rt_device_leave_with(device, device->driver->events->create(device, false, &event->handle));
  if (status == LG_OK)
    *created = event;
  else
    free(event);
  return status;
}

void lg_event_destroy(lg_event *event) {
  if (!event)
    return;
  lg_rt_device_enter_idle(event->device);
  event->device->driver->events->destroy(event->device, event->handle);
  lg_rt_device_leave(event->device);
  free(event);
}

lg_status lg_event_record(lg_event *event) {
  LG_RT_NEED(event);
  lg_device *device = event->device;
  LG_RT_TRY(lg_rt_device_enter(device));
  return lg_rt_device_leave_with(device, device->driver->events->record(device, event->handle));
}

lg_status lg_event_synchronize(lg_event *event) {
  LG_RT_NEED(event);
  lg_device *device = event->device;
  LG_RT_TRY(lg_rt_device_enter(device));
  return lg_rt_device_leave_with(device, device->driver->events->synchronize(device, event->handle));
}

lg_status lg_device_wait(lg_device *device, lg_event *event) {
  LG_RT_NEED(device);
  LG_RT_NEED(event);
  if (device == event->device)
    return LG_OK;
  if (device->native.driver != event->device->native.driver || device->driver != event->device->driver ||
      !device->driver->events->wait)
    return lg_event_synchronize(event);
  LG_RT_TRY(lg_rt_device_enter(device));
  return lg_rt_device_leave_with(device, device->driver->events->wait(device, event->handle));
}
