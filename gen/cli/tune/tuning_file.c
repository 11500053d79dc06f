// Tuning files are Lua data: return { version = 1, [target] = { [format] = { [op] = { [knob] = value } } } }.
#include "cli/tune/lua_edit.h"
#include "cli/tune/tune.h"
#include "output/output.h"
#include "script/script.h"

#include <string.h>
#include <unistd.h>

static const char empty_file[] = "-- Knobs that `lanegen tune` chose. Give this file to `lanegen build --tuning`.\n"
                                 "return {\n  version = 1,\n}\n";

static json_t *read_table(lg_session *session, const char *path) {
  const char *absolute = lg_path_readable(path);
  json_t *table = absolute ? lg_session_read_tuning(session, absolute) : NULL;
  return json_is_array(table) ? json_object() : json_incref(table);
}

static json_t *member_table(json_t *table, const char *key) {
  if (!json_is_object(json_object_get(table, key)))
    json_object_set_new(table, key, json_object());
  return json_object_get(table, key);
}

typedef struct update {
  lg_session *session;
  const char *keys[4]; // target, format, op, and each knob in turn
  json_t *changes;     // the knobs whose values differ from the file's
  json_t *wanted;      // all that the file must say afterwards
} update;

static bool says_what_is_wanted(const update *u, const char *source) {
  const char *folder = lg_scratch_folder(), *path = folder ? lg_string("%s/tuning.lua", folder) : NULL;
  lg_inputs_forget_digests();
  json_t *table = path && lg_file_write(path, source, strlen(source)) ? read_table(u->session, path) : NULL;
  bool same = json_equal(table, u->wanted);
  json_decref(table);
  return same;
}

// NULL if that cannot be done by editing the last table that the source returns.
static const char *with_changes(update *u, const char *source) {
  json_t *value = NULL;
  json_object_foreach(u->changes, u->keys[3], value) {
    if (source)
      source = lg_lua_set_number(source, (lg_names){u->keys, LG_COUNT_OF(u->keys)}, json_integer_value(value));
  }
  return source && says_what_is_wanted(u, source) ? source : NULL;
}

static void find_changes(update *u, json_t *setting) {
  json_t *knobs = member_table(member_table(member_table(u->wanted, u->keys[0]), u->keys[1]), u->keys[2]);
  const char *knob = NULL;
  json_t *value = NULL;
  json_object_foreach(setting, knob, value) {
    if (!json_equal(json_object_get(knobs, knob), value))
      json_object_set(u->changes, knob, value);
  }
  json_object_update(knobs, setting);
}

static bool write_changes(update *u, const char *path, const char *old) {
  const char *source = with_changes(u, old);
  if (!source)
    source = with_changes(
        u, lg_lua_return_another_table(old, "Knobs that `lanegen tune` chose. They override the first table's."));
  if (!source)
    return lg_failure("%s: its code leaves no place for new knobs, so it is as it was; end it with `return TABLE`",
                      path);
  return lg_file_replace(path, source, strlen(source));
}

bool lg_tuning_update(lg_session *session, const char *path, const lg_job *job, json_t *setting) {
  bool exists = access(path, F_OK) == 0;
  update u = {.session = session,
              .keys = {lg_lower_case(job->target->name), job->format->facts.name, job->op->name},
              .changes = json_object(),
              .wanted = exists ? read_table(session, path) : json_object()};
  lg_text old = {0};
  bool ok = u.wanted && (!exists || lg_file_read(path, LG_SOURCE_LIMIT, &old));
  if (ok)
    find_changes(&u, setting);
  ok = ok && (!json_object_size(u.changes) || write_changes(&u, path, exists ? old.data : empty_file));
  lg_inputs_forget_digests();
  lg_text_free(&old);
  json_decref(u.changes);
  json_decref(u.wanted);
  return ok;
}
