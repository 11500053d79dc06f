// The names in a tuning file.
#include "driver/catalog.h"

typedef struct known_names {
  const char *file;
  lg_names targets, formats, ops;
} known_names;

// Only a warning: one file may serve several builds, each with target files and templates of its own.
static void warn_if_unknown(const char *place, const char *kind, const lg_names *names, const char *name) {
  if (lg_names_find(names, name) < 0)
    lg_notice("warning: %s: this command knows no %s '%s'; %s", place, kind, name, lg_names_hint(names, name));
}

static bool check_formats(const known_names *known, const char *target, json_t *formats) {
  const char *format = NULL, *op = NULL;
  json_t *ops = NULL, *knobs = NULL;
  json_object_foreach(formats, format, ops) {
    warn_if_unknown(lg_string("%s: %s", known->file, target), "format", &known->formats, format);
    json_object_foreach(ops, op, knobs) {
      if (lg_names_find(&known->ops, op) < 0)
        return lg_failure("%s: %s/%s: unknown op '%s'; %s", known->file, target, format, op,
                          lg_names_hint(&known->ops, op));
    }
  }
  return true;
}

json_t *lg_session_read_tuning(lg_session *session, const char *path) {
  json_t **answers = lg_catalog_describe(session, "tuning", &(lg_names){&path, 1});
  return answers ? answers[0] : NULL;
}

bool lg_session_check_tuning(lg_session *session, const lg_job *jobs, size_t job_count) {
  if (!session->settings.tuning || session->tuning_is_checked)
    return true;
  session->tuning_is_checked = true;
  known_names known = {.file = lg_path_shown(session->settings.tuning)};
  const lg_target_info **targets = NULL;
  size_t target_count = 0;
  json_t *entries = lg_session_read_tuning(session, session->settings.tuning), *formats = NULL;
  lg_op_list ops;
  if (!entries || !lg_session_ops(session, NULL, &ops) ||
      !lg_catalog_list_formats(session, &known.formats, &(lg_names){0}) ||
      !lg_session_targets(session, &(lg_names){(const char *[]){"all"}, 1}, &targets, &target_count))
    return false;
  known.ops = lg_op_list_names(ops);
  for (size_t i = 0; i < target_count; i++)
    lg_names_add(&known.targets, targets[i]->name);
  for (size_t i = 0; i < job_count; i++)
    if (lg_names_find(&known.targets, jobs[i].target->name) < 0)
      lg_names_add(&known.targets, jobs[i].target->name);

  const char *target = NULL;
  json_object_foreach(entries, target, formats) {
    warn_if_unknown(known.file, "target", &known.targets, target);
    if (!check_formats(&known, target, formats))
      return false;
  }
  return true;
}
