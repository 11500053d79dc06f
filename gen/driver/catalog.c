#include "driver/catalog.h"
#include "driver/tasks.h"
#include "script/script.h"

#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { LONGEST_NAME = 63 };

bool lg_names_a_file(const char *name) {
  return strchr(name, '/') || lg_ends_with(lg_lower_case(name), ".lua");
}

lg_names lg_list_items(const lg_names *list) {
  lg_names items = {0};
  for (size_t i = 0; list && i < list->count; i++)
    if (lg_names_a_file(list->items[i]) && access(list->items[i], F_OK) == 0)
      lg_names_add(&items, list->items[i]); // its commas are part of the path
    else
      lg_names_split(&items, list->items[i]);
  return items;
}

typedef struct question {
  const char *member; // of lanegen.jobs
  lg_names paths;     // its arguments
} question;

static bool ask_lua(const void *subject, lg_inputs *inputs, lg_job_output *output) {
  const question *asked = subject;
  lua_State *L = lg_script_open(inputs);
  if (!lg_script_push(L, "lanegen.jobs", asked->member))
    return false;
  if (!lua_checkstack(L, (int)asked->paths.count))
    return lg_failure("there are too many files for '%s'", asked->member);
  for (size_t i = 0; i < asked->paths.count; i++)
    lua_pushstring(L, asked->paths.items[i]);
  if (!lg_script_call(L, (int)asked->paths.count, 1))
    return false;
  json_object_set_new(output->summary, "answer", lg_script_to_json(L, -1));
  return true;
}

static lg_task task_for(const char *member, lg_names paths) {
  question *asked = lg_keep(1, sizeof *asked);
  *asked = (question){member, paths};
  lg_task task = {.title = paths.count == 1 ? lg_path_shown(paths.items[0]) : member,
                  .request = json_pack("[s]", member),
                  .perform = ask_lua,
                  .subject = asked};
  for (size_t i = 0; i < paths.count; i++) {
    lg_inputs_add_root(&task.inputs, LG_ROOT_FORMAT, paths.items[i]);
    json_array_append_new(task.request, lg_inputs_request(&task.inputs, paths.items[i]));
  }
  return task;
}

json_t **lg_catalog_describe(lg_session *session, const char *member, const lg_names *paths) {
  lg_task *tasks = lg_keep(paths->count, sizeof *tasks);
  for (size_t i = 0; i < paths->count; i++)
    tasks[i] = task_for(member, (lg_names){&paths->items[i], 1});
  if (!lg_tasks_run(session, tasks, paths->count))
    return NULL;
  json_t **answers = lg_keep(paths->count, sizeof(json_t *));
  for (size_t i = 0; i < paths->count; i++)
    answers[i] = json_object_get(tasks[i].output.summary, "answer");
  return answers;
}

json_t *lg_catalog_describe_together(lg_session *session, const char *member, const lg_names *paths) {
  lg_task *task = lg_keep(1, sizeof *task);
  *task = task_for(member, *paths);
  return lg_tasks_run(session, task, 1) ? json_object_get(task->output.summary, "answer") : NULL;
}

bool lg_catalog_check_name(const char *path, const char *name, const char *punctuation) {
  return (lg_name_is_plain(name, punctuation) && strlen(name) <= LONGEST_NAME && strcasecmp(name, "all") != 0) ||
         lg_failure("%s: '%s' cannot be a name: use up to %d letters, digits and '%s'", lg_path_shown(path), name,
                    LONGEST_NAME, punctuation);
}

bool lg_catalog_add_file(lg_names *paths, const char *name) {
  const char *path = lg_path_readable(name);
  if (path)
    lg_names_add(paths, path);
  return path != NULL;
}

bool lg_catalog_select(lg_session *session, const char *kind, const lg_names *names, const char *item, bool *selected) {
  bool all = strcasecmp(item, "all") == 0;
  for (size_t i = 0; all && i < names->count; i++)
    selected[i] = true;
  int index = lg_names_find(names, item);
  if (index >= 0)
    selected[index] = true;
  session->misused = !all && index < 0;
  return !session->misused || lg_failure("unknown %s '%s'; %s", kind, item, lg_names_hint(names, item));
}
