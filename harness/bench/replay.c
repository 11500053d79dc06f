#include "bench/replay.h"

#include "trial/rig.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

enum {
  SAMPLES = 9,
  SHORT_SAMPLES = 5,
  SHORT_SUSTAIN_MS = 100,
  LEAST_SAMPLE_US = 3000,
  LEAST_REPLAYS = 2, // a sample, so that one is queued while another runs
  FIRST_REPLAYS = 3, // ggml records its graph during these
};

static double now_us(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static bool sample(const lg_replay *replay, int64_t replays, double *us_a_replay, lg_problem *problem) {
  double start = now_us();
  for (int64_t i = 0; i < replays; i++)
    if (!replay->queue(replay->context, problem))
      return false;
  if (!replay->wait(replay->context, problem))
    return false;
  *us_a_replay = (now_us() - start) / (double)replays;
  return true;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

bool lg_replay_time(const lg_replay *replay, double sustain_ms, double *us, lg_problem *problem) {
  double times[SAMPLES], one;
  if (!sample(replay, FIRST_REPLAYS, &one, problem))
    return false;
  double settled = now_us() + sustain_ms * 1e3;
  if (!sample(replay, 1, &one, problem))
    return false;
  int count = sustain_ms < SHORT_SUSTAIN_MS ? SHORT_SAMPLES : SAMPLES;
  int64_t replays = (int64_t)fmax(LEAST_REPLAYS, ceil(fmax(LEAST_SAMPLE_US, sustain_ms * 1e3 / count) / fmax(1, one)));
  while (now_us() < settled)
    if (!sample(replay, replays, &one, problem))
      return false;
  for (int i = 0; i < count; i++)
    if (!sample(replay, replays, &times[i], problem))
      return false;
  qsort(times, (size_t)count, sizeof *times, ascending);
  *us = times[count / 2] / (double)replay->ops;
  return true;
}

typedef struct {
  lg_device *device;
  lg_recording *recording;
} recorded;

static bool replay_recording(void *context, lg_problem *problem) {
  return lg_succeeded(lg_recording_replay(((recorded *)context)->recording), problem);
}

static bool wait_for_recording(void *context, lg_problem *problem) {
  return lg_succeeded(lg_device_synchronize(((recorded *)context)->device), problem);
}

bool lg_replay_time_recording(lg_device *device, lg_recording *recording, int64_t ops, double sustain_ms, double *us,
                              lg_problem *problem) {
  recorded all = {device, recording};
  return lg_replay_time(&(lg_replay){&all, replay_recording, wait_for_recording, ops}, sustain_ms, us, problem);
}
