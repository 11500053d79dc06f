// Launches that are kept, to be queued again with one call.
#ifndef LG_RT_RECORDING_H
#define LG_RT_RECORDING_H

#include "device.h"

struct lg_recording {
  lg_device *device; // whose lock guards the rest
  lg_rt_launch *launches;
  size_t count, capacity;
  bool sealed; // it has been replayed, and takes no more launches
  void *graph; // the driver's form of them, once a replay has needed it
};

// These need the device entered.

lg_status lg_rt_recording_replay(lg_recording *recording);

// Puts a buffer in place of one that was freed, and so has no replay in flight.
void lg_rt_recording_repoint(lg_recording *recording, const void *old, void *handle);

// Adds all of them, or none.
lg_status lg_rt_recording_append(lg_recording *recording, const lg_rt_launch *launches, size_t count);

#endif
