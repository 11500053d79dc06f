// Settings of knobs, and the kernel folders that hold them.
#include "cli/tune/tune.h"
#include "driver/probe.h"
#include "output/output.h"

#include <string.h>

static json_t *kept(json_t *value) {
  return *(json_t **)lg_keep(1, sizeof(json_t *)) = value;
}

json_t *lg_setting_at_start(const lg_search *search) {
  json_t *setting = kept(json_object());
  for (size_t i = 0; i < json_array_size(search->knobs); i++) {
    const json_t *knob = json_array_get(search->knobs, i);
    if (lg_knob_is_of(lg_json_text(knob, "name"), search->job.choice))
      json_object_set(setting, lg_json_text(knob, "name"), json_object_get(knob, "value"));
  }
  return setting;
}

json_t *lg_setting_with(const json_t *setting, const char *knob, json_t *value) {
  json_t *changed = kept(json_deep_copy(setting));
  json_object_set(changed, knob, value);
  return changed;
}

const char *lg_setting_name(const json_t *setting) {
  lg_names parts = {0};
  const char *name = NULL;
  json_t *value = NULL;
  json_object_foreach((json_t *)setting, name, value) {
    bool first = parts.count == 0; // the others follow its choice
    lg_names_add(&parts, lg_string("%s=%lld", first ? name : strrchr(name, '.') + 1, lg_json_integer(setting, name)));
  }
  return lg_names_join(&parts, ",");
}

static void add_shape(const lg_search *pattern, const char *choice, lg_shape shape, lg_search **searches,
                      size_t *count) {
  size_t i = 0;
  while (i < *count && strcmp((*searches)[i].job.choice, choice) != 0)
    i++;
  if (i == *count) {
    *searches = lg_keep_room(*searches, (*count)++, sizeof **searches);
    (*searches)[i] = *pattern;
    (*searches)[i].job.choice = lg_string("%s", choice);
    (*searches)[i].shape_count = 0;
  }
  lg_search *search = &(*searches)[i];
  search->shapes = lg_keep_room(search->shapes, search->shape_count, sizeof shape);
  search->shapes[search->shape_count++] = shape;
}

bool lg_searches_plan(const lg_search *pattern, lg_search **searches, size_t *count) {
  lg_job job = pattern->job;
  job.stage = LG_STAGE_PLAN;
  const lg_job_output *output = lg_job_run(pattern->session, &job);
  lg_probe probe;
  if (!output || !lg_probe_open(&probe, &job, output))
    return false;
  lg_search start = *pattern;
  start.knobs = json_object_get(output->summary, "knobs");
  bool ok = true;
  for (size_t i = 0; ok && i < pattern->shape_count; i++) {
    lg_schedule schedule;
    ok = lg_probe_schedule(&probe, pattern->shapes[i], &schedule);
    if (ok)
      add_shape(&start, schedule.choice, pattern->shapes[i], searches, count);
  }
  lg_probe_close(&probe);
  return ok;
}

static const char *objection(const lg_job_output *output) {
  const char *object = NULL, *name = NULL;
  json_t *kernels = NULL, *usage = NULL;
  json_object_foreach(json_object_get(output->summary, "objects"), object, kernels) {
    json_object_foreach(kernels, name, usage) {
      if (lg_kernel_spills(usage))
        return lg_json_integer(usage, "spills") ? "it spills registers" : "it keeps an array outside its registers";
    }
  }
  return lg_json_text(output->summary, "absent")[0] ? lg_json_text(output->summary, "absent") : NULL;
}

bool lg_candidates_build(const lg_search *search, json_t *const *settings, size_t count, const char *parent,
                         const char **folders, const char **reasons) {
  lg_job_list own = {0};
  lg_job_list_add(&own, (lg_job){.target = search->job.target,
                                 .format = search->job.format,
                                 .second = search->job.second,
                                 .op = search->job.op});
  if (!lg_job_list_add_base(search->session, &own, search->job))
    return false;
  lg_job_list jobs = {lg_keep(count + 2, sizeof(lg_job)), count + own.count};
  jobs.items[count + 1] = own.items[own.count - 1];
  for (size_t i = 0; i < count; i++) {
    jobs.items[i] = search->job;
    jobs.items[i].knobs = kept(json_deep_copy(settings[i]));
    json_object_update_missing(jobs.items[i].knobs, search->session->knobs);
  }
  const lg_op_info *reference = lg_session_family_op(search->session, LG_FAMILY_ROWS, false);
  if (!reference)
    return false;
  jobs.items[count] = (lg_job){.target = search->job.target, .format = search->job.format, .op = reference};
  const char **failures = lg_keep(jobs.count, sizeof *failures);
  lg_job_output *outputs = lg_jobs_run(search->session, jobs, failures);
  if (!outputs)
    return false;
  for (size_t i = count; i < jobs.count; i++)
    if (failures[i])
      return lg_failure("%s", failures[i]);

  bool has_reference = search->job.op == reference;
  for (size_t i = 0; i < count; i++) {
    reasons[i] = failures[i] ? failures[i] : objection(&outputs[i]);
    folders[i] = reasons[i] ? NULL : lg_string("%s/%s", parent, lg_setting_name(settings[i]));
    if (!folders[i])
      continue;
    lg_job parts[3] = {jobs.items[i]};
    lg_job_output part_outputs[3] = {outputs[i]};
    lg_built_jobs built = {.jobs = parts, .outputs = part_outputs, .count = 1};
    for (size_t j = has_reference ? count + 1 : count; j < jobs.count; j++, built.count++) {
      parts[built.count] = jobs.items[j];
      part_outputs[built.count] = outputs[j];
    }
    if (!lg_folder_publish(folders[i], lg_kernels_fill, (void *)&built))
      return false;
    has_reference = true;
  }
  return true;
}
