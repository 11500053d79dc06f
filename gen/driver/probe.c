#include "driver/probe.h"

#include <string.h>

bool lg_probe_open(lg_probe *probe, const lg_job *job, const lg_job_output *output) {
  const char *name = lg_string("%s.plan", lg_job_stem(job));
  const lg_text *plan = lg_job_output_find(output, name);
  const lg_text *signatures = &job->op->catalog->text;
  *probe = (lg_probe){.job = job, .library = {LG_LIBRARY_VERSION, LG_COUNT_OF(probe->files), probe->files, NULL}};
  return (lg_file_describe(job->target->name, name, plan->data, plan->size, probe->files + LG_PROBE_PLAN) == LG_OK &&
          lg_file_describe(job->target->name, LG_SIGNATURES_NAME, signatures->data, signatures->size,
                           probe->files + LG_PROBE_SIGNATURES) == LG_OK &&
          lg_planner_create(&probe->library, job->target->name, &probe->planner) == LG_OK) ||
         lg_failure("%s", lg_status_message());
}

void lg_probe_close(lg_probe *probe) {
  lg_planner_destroy(probe->planner);
}

bool lg_probe_schedule(const lg_probe *probe, lg_shape shape, lg_schedule *schedule) {
  const lg_job *job = probe->job;
  const lg_format_facts *format = job->format ? &job->format->facts : NULL;
  const lg_format_facts *second = job->second ? &job->second->facts : NULL;
  lg_problem problem;
  return lg_shape_schedule(probe->planner, job->op->signature->kind, format, second, shape, schedule, &problem) ||
         lg_failure("%s", problem.text);
}

const lg_kernel *lg_probe_kernel(const lg_probe *probe, const char *name) {
  const lg_kernel *kernel = NULL;
  for (size_t i = 0; lg_planner_kernel(probe->planner, &probe->files[LG_PROBE_PLAN], i, &kernel) == LG_OK && kernel;
       i++)
    if (strcmp(kernel->name, name) == 0)
      return kernel;
  return NULL;
}
