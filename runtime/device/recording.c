#include "recording.h"

#include <stdlib.h>
#include <string.h>

lg_status lg_recording_create(lg_device *device, lg_recording **recording) {
  LG_RT_NEED(recording);
  *recording = NULL;
  LG_RT_NEED(device);
  if (!(*recording = calloc(1, sizeof **recording)))
    return lg_rt_out_of_memory();
  (*recording)->device = device;
  return LG_OK;
}

void lg_recording_destroy(lg_recording *recording) {
  if (!recording)
    return;
  lg_device *device = recording->device;
  if (recording->graph) {
    if (!device->driver->graphs_outlive_handles || lg_rt_device_enter(device) != LG_OK)
      lg_rt_device_enter_idle(device);
    device->driver->graphs->destroy(device, recording->graph);
    lg_rt_device_leave(device);
  }
  free(recording->launches);
  free(recording);
}

lg_status lg_rt_recording_append(lg_recording *recording, const lg_rt_launch *launches, size_t count) {
  if (recording->sealed)
    return lg_rt_fail(LG_INVALID, "a recording takes no more launches once it has been replayed");
  if (recording->count + count > recording->capacity) {
    size_t capacity = 2 * (recording->count + count);
    lg_rt_launch *grown = realloc(recording->launches, capacity * sizeof *grown);
    if (!grown)
      return lg_rt_out_of_memory();
    recording->launches = grown;
    recording->capacity = capacity;
  }
  memcpy(recording->launches + recording->count, launches, count * sizeof *launches);
  recording->count += count;
  return LG_OK;
}

void lg_rt_recording_repoint(lg_recording *recording, const void *old, void *handle) {
  if (recording->graph)
    recording->device->driver->graphs->destroy(recording->device, recording->graph);
  recording->graph = NULL;
  for (lg_rt_launch *launch = recording->launches; launch < recording->launches + recording->count; launch++)
    for (uint32_t i = 0; i < launch->kernel->binding_count; i++)
      if (launch->bindings[i].handle == old)
        launch->bindings[i].handle = handle;
}

lg_status lg_rt_recording_replay(lg_recording *recording) {
  lg_device *device = recording->device;
  const lg_rt_graph_calls *graphs = device->driver->graphs;
  recording->sealed = true;
  if (!recording->count)
    return LG_OK;
  if (!recording->graph)
    LG_RT_TRY(graphs->build(device, recording->launches, recording->count, &recording->graph));
  return graphs->launch(device, recording->graph);
}

lg_status lg_recording_replay(lg_recording *recording) {
  LG_RT_NEED(recording);
  LG_RT_TRY(lg_rt_device_enter(recording->device));
  return lg_rt_device_leave_with(recording->device, lg_rt_recording_replay(recording));
}
