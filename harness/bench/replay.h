// Times a batch of ops that can be queued again and again.
#ifndef LG_REPLAY_H
#define LG_REPLAY_H

#include "base/error.h"

#include <lanegen.h>
#include <stdint.h>

typedef struct {
  void *context;
  bool (*queue)(void *context, lg_problem *problem);
  bool (*wait)(void *context, lg_problem *problem);
  int64_t ops;
} lg_replay;

// Replays for `sustain_ms`, so that the clocks settle under the load, and then as long again. Gives the median time
// of an op in that second part, by the host's clock.
bool lg_replay_time(const lg_replay *replay, double sustain_ms, double *us, lg_problem *problem);

// The same for a recording of so many ops, whose replay leaves out the host's cost of each launch.
bool lg_replay_time_recording(lg_device *device, lg_recording *recording, int64_t ops, double sustain_ms, double *us,
                              lg_problem *problem);

#endif
