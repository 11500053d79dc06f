// Takes jobs from templates to plans and code objects.
#ifndef LG_COMPILE_H
#define LG_COMPILE_H

#include "cache/inputs.h"
#include "driver/session.h"

typedef struct lg_job_list {
  lg_job *items;
  size_t count;
} lg_job_list;

// Adds the job unless the list has it. An op of two formats gets the first again if `second` is NULL.
void lg_job_list_add(lg_job_list *list, lg_job job);

// Adds the job that builds the code objects which this one's plan borrows, if its op has a base format.
bool lg_job_list_add_base(lg_session *session, lg_job_list *list, lg_job job);

const lg_format_info **lg_job_list_formats(lg_job_list jobs, size_t *count); // each once

// Gives an output a job; they last until the program ends. With `failures`, a job that fails leaves its message there,
// and the others go on.
lg_job_output *lg_jobs_run(lg_session *session, lg_job_list jobs, const char **failures);

// One job, whose op must exist.
const lg_job_output *lg_job_run(lg_session *session, lg_job *job);

// Runs the jobs with the session's knobs, in an order of their own, and keeps those whose op exists.
bool lg_jobs_build(lg_session *session, lg_job_list jobs, lg_built_jobs *built);

// In a worker.
bool lg_job_perform(const void *job, lg_inputs *inputs, lg_job_output *output);

#endif
