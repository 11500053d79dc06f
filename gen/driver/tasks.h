// A task is work in Lua and LLVM whose output depends only on its request and its inputs, so the cache can hold it.
#ifndef LG_TASKS_H
#define LG_TASKS_H

#include "cache/inputs.h"
#include "driver/session.h"

typedef struct lg_task {
  const char *title;
  json_t *request; // all that shapes the output, but for the inputs; lg_tasks_run releases it
  lg_inputs inputs;
  bool (*perform)(const void *subject, lg_inputs *inputs, lg_job_output *output); // in a worker
  const void *subject;
  bool is_job;   // it is counted, and --offline forbids it
  bool may_fail; // its failure does not stop the others

  lg_job_output output;
  const char *failure;
  const char *differs_in; // after a miss: what is not as it was when the cache last saw this task; or NULL
} lg_task;

bool lg_tasks_run(lg_session *session, lg_task *tasks, size_t count);

// The cache, as tasks use it.
bool lg_task_recall(lg_task *task, bool offline);
void lg_task_remember(const lg_task *task, const lg_text *packed_output);

#endif
