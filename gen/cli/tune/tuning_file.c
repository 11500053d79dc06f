// Tuning files are Lua data: return { version = 1, [target] = { [format] = { [op] = { [knob] = value } } } }.
#include "cli/tune/tune.h"
#include "script/script.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TUNING_VERSION = 1, KNOB_DEPTH = 3 };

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
    if (!lg_name_is_plain(key, "_.+-"))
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
  if (lg_file_read(path, LG_SOURCE_LIMIT, &old)) {
    const char *start = old.data + lg_byte_order_mark(old.data, old.size);
    lg_text_append(text, start, (size_t)(lg_script_skip_comments(start, old.data + old.size) - start));
  } else {
    lg_text_printf(text, "-- Knobs that `lanegen tune` chose. Give this file to `lanegen build --tuning`.\n");
  }
  lg_text_free(&old);
}

bool lg_tuning_update(lg_session *session, const char *path, const lg_job *job, json_t *setting) {
  json_t *table = access(path, F_OK) == 0 ? read_table(session, path) : json_object();
  if (!table)
    return false;
  json_t *knobs = member_table(
      member_table(member_table(table, lg_lower_case(job->target->name)), job->format->facts.name), job->op);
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
