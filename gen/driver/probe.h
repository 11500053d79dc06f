// Asks a job's plan, with no device, what it would launch.
#ifndef LG_PROBE_H
#define LG_PROBE_H

#include "harness/rank.h"
#include "job/job.h"

#include <lanegen_internal.h>

enum { LG_PROBE_PLAN, LG_PROBE_SIGNATURES };

typedef struct lg_probe {
  const lg_job *job;
  lg_file files[2];
  lg_library library;
  lg_planner *planner;
} lg_probe;

// An open probe must stay where it is.
bool lg_probe_open(lg_probe *probe, const lg_job *job, const lg_job_output *output);
void lg_probe_close(lg_probe *probe);

// Of the op that `bench` and `tune` measure at this shape.
bool lg_probe_schedule(const lg_probe *probe, lg_shape shape, lg_schedule *schedule);

const lg_kernel *lg_probe_kernel(const lg_probe *probe, const char *name); // NULL if the plan never launches it

#endif
