// Tuning files are Lua data: return { version = 1, [target] = { [format] = { [op] = { [knob] = value } } } }.
#include "build/tasks.h"
#include "script/script.h"
#include "tune/tune.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TUNING_VERSION = 1, KNOB_DEPTH = 3 };

static bool run_file(const void *path, lg_inputs *inputs, lg_job_output *output) {
  lua_State *L = lg_script_open(inputs);
  if (!lg_script_push(L, "lanegen.host", "run"))
    return false;
  lua_pushstring(L, path);
  lua_newtable(L);
  if (!lg_script_call(L, 2, 1))
    return false;
  json_object_set_new(output->summary, "table", lg_script_to_json(L, -1));
  return true;
}

static json_t *read_table(lg_session *session, const char *path) {
  lg_task *task = lg_keep(1, sizeof *task);
  *task = (lg_task){.title = path, .perform = run_file, .subject = lg_path_readable(path)};
  if (!task->subject)
    return NULL;
  lg_inputs_add_root(&task->inputs, LG_ROOT_TUNING, task->subject);
  task->request = json_pack("[so]", "tuning", lg_inputs_request(&task->inputs, task->subject));
  if (!lg_tasks_run(session, task, 1))
    return NULL;
  json_t *table = json_object_get(task->output.summary, "table");
  if (lg_json_integer(table, "version") == TUNING_VERSION)
    return json_incref(table);
  lg_failure("%s is not a tuning file of version %d", path, TUNING_VERSION);
  return NULL;
}

static json_t *member_table(json_t *table, const char *key) {
  if (!json_is_object(json_object_get(table, key)))
    json_object_set_new(table, key, json_object());
  return json_object_get(table, key);
}

static int by_text(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool append_members(lg_text *text, json_t *table, int depth) {
  lg_names keys = {0};
  const char *key = NULL;
  json_t *value = NULL;
  json_object_foreach(table, key, value) {
    lg_names_add(&keys, key);
  }
  if (keys.count)
    qsort((void *)keys.items, keys.count, sizeof key, by_text);
  for (size_t i = 0; i < keys.count; i++) {
    key = keys.items[i];
    value = json_object_get(table, key);
    bool is_table = json_is_object(value) || (json_is_array(value) && !json_array_size(value));
    if (!lg_name_is_plain(key, "_.+-") || (depth == KNOB_DEPTH ? !json_is_integer(value) : !is_table))
      return lg_failure("the entry '%s' does not belong in a tuning file", key);
    lg_text_printf(text, "%*s[\"%s\"] = ", 2 * depth + 2, "", key);
    if (depth == KNOB_DEPTH) {
      lg_text_printf(text, "%lld,\n", lg_json_integer(table, key));
      continue;
    }
    lg_text_printf(text, "{\n");
    if (!append_members(text, value, depth + 1))
      return false;
    lg_text_printf(text, "%*s},\n", 2 * depth + 2, "");
  }
  return true;
}

// The comments at the top, where an author says how the figures were found.
static void append_heading(lg_text *text, const char *path) {
  lg_text old = {0};
  if (!lg_file_read(path, LG_SOURCE_LIMIT, &old))
    lg_text_printf(text, "-- Knobs that `lanegen tune` chose. Give this file to `lanegen build --tuning`.\n");
  const char *line = old.data ? old.data + lg_byte_order_mark(old.data, old.size) : "";
  for (; strncmp(line, "--", 2) == 0 && line[2] != '['; line += *line == '\n') {
    lg_text_printf(text, "%.*s\n", (int)strcspn(line, "\r\n"), line);
    line += strcspn(line, "\n");
  }
  lg_text_free(&old);
}

bool lg_tuning_update(lg_session *session, const char *path, const lg_job *job, json_t *setting) {
  json_t *table = access(path, F_OK) == 0 ? read_table(session, path) : json_object();
  if (!table)
    return false;
  json_object_del(table, "version");
  json_t *knobs = member_table(member_table(member_table(table, job->target->name), job->format->name), job->op);
  json_object_update(knobs, setting);

  lg_text text = {0};
  append_heading(&text, path);
  lg_text_printf(&text, "return {\n  version = %d,\n", TUNING_VERSION);
  bool ok = append_members(&text, table, 0) || lg_failure_context("%s", path);
  lg_text_printf(&text, "}\n");
  ok = ok && lg_file_replace(path, text.data, text.size);
  lg_inputs_forget_digests();
  lg_text_free(&text);
  json_decref(table);
  return ok;
}
