#include "driver/tasks.h"
#include "cache/cache.h"
#include "job/workers.h"

#include <stdio.h>
#include <unistd.h>

typedef struct batch {
  lg_session *session;
  lg_task **tasks; // those that the cache lacks
  size_t count, finished;
  bool shows_progress;
} batch;

static void note_files_read(lg_session *session, const lg_task *task) {
  if (!session->files_read)
    session->files_read = json_object();
  const char *name = NULL;
  json_t *digest = NULL;
  json_object_foreach(task->output.inputs, name, digest) {
    const char *path = json_string_length(digest) ? lg_inputs_path(&task->inputs, name) : NULL;
    if (path)
      json_object_set_new_nocheck(session->files_read, path, json_true());
  }
}

static bool perform(void *context, size_t index, lg_text *result) {
  lg_task *task = ((batch *)context)->tasks[index];
  lg_worker_doing(task->title);
  task->output.inputs = task->inputs.seen = json_object();
  task->output.summary = json_object();
  if (!task->perform(task->subject, &task->inputs, &task->output))
    return false;
  lg_job_output_pack(&task->output, result);
  return true;
}

static bool collect(void *context, size_t index, const lg_text *result) {
  batch *work = context;
  lg_task *task = work->tasks[index];
  if (work->shows_progress) // the cursor goes back, so that whatever is printed next covers the line
    fprintf(stderr, "\033[K[%zu/%zu] %s\r", ++work->finished, work->count, task->title);
  if (!result || !lg_job_output_unpack(result->data, result->size, &task->output)) {
    task->failure = lg_string("%s", lg_failure_text());
    return task->may_fail;
  }
  work->session->compiled += task->is_job;
  if (!work->session->no_cache)
    lg_task_remember(task, result);
  return true;
}

static bool check_offline(const batch *work) {
  lg_names missing = {0};
  for (size_t i = 0; i < work->count; i++) {
    const lg_task *task = work->tasks[i];
    if (work->session->offline && task->is_job)
      lg_names_add(&missing,
                   task->differs_in ? lg_string("%s: %s differs", task->title, task->differs_in) : task->title);
  }
  return !missing.count ||
         lg_failure("--offline compiles nothing, and the cache is missing %zu of the kernel sets:\n  %s\n"
                    "Where no difference is named, it has seen no such request from this release of lanegen.",
                    missing.count, lg_names_join(&missing, "\n  "));
}

static void explain_misses(const batch *work) {
  lg_names causes = {0};
  for (size_t i = 0; i < work->count; i++) {
    const char *cause = work->tasks[i]->differs_in;
    if (cause && work->tasks[i]->is_job && lg_names_find(&causes, cause) < 0)
      lg_names_add(&causes, cause);
  }
  if (causes.count && !work->session->quiet)
    lg_notice("compiling again, since the cache's kernels differ in %s", lg_names_join(&causes, ", "));
}

static bool perform_all(batch *work) {
  explain_misses(work);
  work->shows_progress = work->tasks[0]->is_job && !work->session->quiet && isatty(STDERR_FILENO);
  bool ok = lg_workers_run(&(lg_work){work->count, work->session->workers, work, perform, collect});
  if (work->shows_progress)
    fputs("\033[K", stderr);
  if (ok && !work->session->no_cache && work->tasks[0]->is_job)
    lg_cache_trim();
  return ok;
}

bool lg_tasks_run(lg_session *session, lg_task *tasks, size_t count) {
  batch work = {.session = session, .tasks = lg_keep(count, sizeof(lg_task *))};
  for (size_t i = 0; i < count; i++) {
    tasks[i].inputs.settings = &session->settings;
    if (!session->no_cache && lg_task_recall(&tasks[i], session->offline))
      session->reused += tasks[i].is_job;
    else
      work.tasks[work.count++] = &tasks[i];
  }
  bool ok = check_offline(&work) && (!work.count || perform_all(&work));
  for (size_t i = 0; i < count; i++) {
    note_files_read(session, &tasks[i]);
    json_decref(tasks[i].request);
  }
  return ok;
}
