// Lists of jobs, and running them through the cache and the workers.
#include "driver/compile.h"
#include "driver/tasks.h"

#include <stdlib.h>
#include <string.h>

void lg_job_list_add(lg_job_list *list, lg_job job) {
  if (!job.second && lg_op_takes(job.op, LG_SECOND_FORMAT))
    job.second = job.format;
  for (size_t i = 0; i < list->count; i++) {
    const lg_job *old = &list->items[i];
    if (old->target == job.target && old->format == job.format && old->second == job.second && old->op == job.op &&
        old->knobs == job.knobs)
      return;
  }
  list->items = lg_keep_room(list->items, list->count, sizeof job);
  list->items[list->count++] = job;
}

static lg_task task_for(const lg_job *job, const lg_job_settings *settings) {
  lg_task task = {.title = lg_string("%s/%s", job->target->name, lg_job_stem(job)),
                  .perform = lg_job_perform,
                  .subject = job,
                  .is_job = true};
  const char *paths[LG_ROOT_COUNT] = {[LG_ROOT_FORMAT] = job->format ? job->format->path : NULL,
                                      [LG_ROOT_SECOND] = job->second ? job->second->path : NULL,
                                      [LG_ROOT_TARGET] = job->target->path,
                                      [LG_ROOT_TUNING] = settings->tuning,
                                      [LG_ROOT_OP] = job->op->path};
  for (int root = 0; root < LG_ROOT_COUNT; root++)
    lg_inputs_add_root(&task.inputs, root, paths[root]);
  int assembler = lg_target_is_nvidia(job->target) ? settings->only_ptx ? -1 : settings->ptxas != NULL : 0;
  task.request = json_pack("[sssO?is?s?i]", "job", job->target->name, job->op->name, job->knobs, job->stage,
                           job->choice, job->variant ? lg_valid_utf8(job->variant) : NULL, assembler);
  for (int root = 0; root < LG_ROOT_COUNT; root++)
    json_array_append_new(task.request, paths[root] ? lg_inputs_request(&task.inputs, paths[root]) : json_null());
  return task;
}

lg_job_output *lg_jobs_run(lg_session *session, lg_job_list jobs, const char **failures) {
  lg_task *tasks = lg_keep(jobs.count, sizeof *tasks);
  for (size_t i = 0; i < jobs.count; i++) {
    tasks[i] = task_for(&jobs.items[i], &session->settings);
    tasks[i].may_fail = failures != NULL;
  }
  if (!lg_tasks_run(session, tasks, jobs.count))
    return NULL;
  lg_job_output *outputs = lg_keep(jobs.count, sizeof *outputs);
  for (size_t i = 0; i < jobs.count; i++) {
    outputs[i] = tasks[i].output;
    if (failures)
      failures[i] = tasks[i].failure;
  }
  return outputs;
}

static lg_names knobs_read(const lg_job_output *outputs, size_t count) {
  lg_names read = {0};
  for (size_t i = 0; i < count; i++) {
    const json_t *knobs = json_object_get(outputs[i].summary, "knobs");
    for (size_t j = 0; j < json_array_size(knobs); j++)
      if (lg_names_find(&read, lg_json_text(json_array_get(knobs, j), "name")) < 0)
        lg_names_add(&read, lg_json_text(json_array_get(knobs, j), "name"));
  }
  return read;
}

// Only a warning: a file may outlive a knob, and one entry serves every pair that starts with its format.
static void warn_of_unread_tuning(const lg_session *session, const lg_job *job, const lg_job_output *output) {
  const json_t *tuned = json_object_get(output->summary, "tuned");
  const lg_names read = knobs_read(output, 1);
  for (size_t i = 0; i < json_array_size(tuned); i++) {
    const char *name = json_string_value(json_array_get(tuned, i));
    if (name && lg_names_find(&read, name) < 0)
      lg_notice("warning: %s: %s/%s has no knob '%s'; %s", lg_path_shown(session->settings.tuning), job->target->name,
                lg_job_stem(job), name, lg_names_hint(&read, name));
  }
}

// Each knob on the command line must be one that some plan has read.
static bool check_knobs(lg_session *session, const lg_job_output *outputs, size_t count) {
  const lg_names read = knobs_read(outputs, session->knobs ? count : 0);
  const char *name = NULL;
  json_t *value = NULL;
  json_object_foreach(session->knobs, name, value) {
    session->misused = lg_names_find(&read, name) < 0;
    if (session->misused)
      return lg_failure("these kernels have no knob '%s'; %s", name, lg_names_hint(&read, name));
  }
  return true;
}

const lg_job_output *lg_job_run(lg_session *session, lg_job *job) {
  const lg_job_output *output =
      lg_session_check_tuning(session, job, 1) ? lg_jobs_run(session, (lg_job_list){job, 1}, NULL) : NULL;
  if (!output)
    return NULL;
  const char *reason = lg_json_text(output->summary, "absent");
  if (reason[0]) {
    lg_failure("there is no %s: %s", lg_job_stem(job), reason);
    return NULL;
  }
  warn_of_unread_tuning(session, job, output);
  return check_knobs(session, output, 1) ? output : NULL;
}

static int by_title(const void *first, const void *second) {
  const lg_job *a = first, *b = second;
  int order = strcmp(a->target->name, b->target->name);
  order = order ? order : strcmp(a->format ? a->format->facts.name : "", b->format ? b->format->facts.name : "");
  order = order ? order : strcmp(a->op->name, b->op->name);
  return order || !a->second ? order : strcmp(a->second->facts.name, b->second->facts.name);
}

static void warn_of_scratch(const lg_job *job, const lg_job_output *output) {
  const char *object = NULL, *name = NULL;
  json_t *kernels = NULL, *usage = NULL;
  json_object_foreach(json_object_get(output->summary, "objects"), object, kernels) {
    json_object_foreach(kernels, name, usage) {
      if (lg_kernel_spills(usage))
        lg_notice("warning: %s/%s: %s %s and uses %lld bytes of scratch memory a lane", job->target->name, object, name,
                  lg_json_integer(usage, "spills") ? "spills registers" : "keeps an array outside its registers",
                  lg_json_integer(usage, "scratch_bytes"));
    }
  }
}

const lg_format_info **lg_job_list_formats(lg_job_list jobs, size_t *format_count) {
  const lg_format_info **formats = lg_keep(2 * jobs.count, sizeof(lg_format_info *));
  size_t count = 0;
  for (size_t i = 0; i < 2 * jobs.count; i++) {
    const lg_format_info *format = i % 2 ? jobs.items[i / 2].second : jobs.items[i / 2].format;
    size_t found = 0;
    while (found < count && formats[found] != format)
      found++;
    if (format && found == count)
      formats[count++] = format;
  }
  *format_count = count;
  return formats;
}

bool lg_job_list_add_base(lg_session *session, lg_job_list *list, lg_job job) {
  const char *name = job.op->signature->base_format;
  const lg_format_info *base = name ? lg_session_format(session, name) : NULL;
  if (base)
    lg_job_list_add(list, (lg_job){.target = job.target, .format = base, .op = job.op});
  return !name || base;
}

bool lg_jobs_build(lg_session *session, lg_job_list jobs, lg_built_jobs *built) {
  for (size_t i = 0, asked = jobs.count; i < asked; i++)
    if (!lg_job_list_add_base(session, &jobs, jobs.items[i]))
      return false;
  size_t format_count = 0;
  const lg_format_info **formats = lg_job_list_formats(jobs, &format_count);
  if (!lg_formats_check_clashes(formats, format_count) || !lg_session_check_tuning(session, jobs.items, jobs.count))
    return false;
  if (jobs.count)
    qsort(jobs.items, jobs.count, sizeof *jobs.items, by_title);
  for (size_t i = 0; i < jobs.count; i++)
    jobs.items[i].knobs = session->knobs;
  built->jobs = jobs.items;
  built->outputs = lg_jobs_run(session, jobs, NULL);
  if (!built->outputs || !check_knobs(session, built->outputs, jobs.count))
    return false;
  built->count = 0;
  for (size_t i = 0; i < jobs.count; i++) {
    const lg_job *job = &jobs.items[i];
    const char *reason = lg_json_text(built->outputs[i].summary, "absent");
    if (reason[0]) {
      if (!session->quiet)
        lg_notice("%s/%s is left out: %s", job->target->name, lg_job_stem(job), reason);
      continue;
    }
    warn_of_scratch(job, &built->outputs[i]);
    warn_of_unread_tuning(session, job, &built->outputs[i]);
    built->outputs[built->count] = built->outputs[i];
    built->jobs[built->count++] = *job;
  }
  return true;
}
