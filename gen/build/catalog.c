// Finds formats, targets and ops by name. Lua describes them, in workers, and the cache keeps the descriptions.
#include "build/tasks.h"
#include "script/script.h"

#include <string.h>
#include <strings.h>
#include <unistd.h>

static const char default_target[] = "gfx1151";
enum { LONGEST_NAME = 63 };

bool lg_names_a_file(const char *name) {
  return strchr(name, '/') || lg_ends_with(name, ".lua");
}

lg_names lg_list_items(const lg_names *list) {
  lg_names items = {0};
  for (size_t i = 0; list && i < list->count; i++)
    if (lg_ends_with(list->items[i], ".lua") && access(list->items[i], F_OK) == 0)
      lg_names_add(&items, list->items[i]); // its commas are part of the path
    else
      lg_names_split(&items, list->items[i]);
  return items;
}

typedef struct question {
  const char *member; // of lanegen.jobs
  const char *path;   // its argument; NULL if it is no function
} question;

static bool ask_lua(const void *subject, lg_inputs *inputs, lg_job_output *output) {
  const question *asked = subject;
  lua_State *L = lg_script_open(inputs);
  if (!lg_script_push(L, "lanegen.jobs", asked->member))
    return false;
  if (asked->path) {
    lua_pushstring(L, asked->path);
    if (!lg_script_call(L, 1, 1))
      return false;
  }
  json_object_set_new(output->summary, "answer", lg_script_to_json(L, -1));
  return true;
}

// The answer for each path. They are never released.
static json_t **describe(lg_session *session, const char *member, const lg_names *paths) {
  lg_task *tasks = lg_keep(paths->count, sizeof *tasks);
  question *questions = lg_keep(paths->count, sizeof *questions);
  for (size_t i = 0; i < paths->count; i++) {
    const char *path = paths->items[i];
    questions[i] = (question){member, path};
    tasks[i] = (lg_task){.title = path ? lg_path_shown(path) : member, .perform = ask_lua, .subject = &questions[i]};
    lg_inputs_add_root(&tasks[i].inputs, LG_ROOT_FORMAT, path);
    tasks[i].request = json_pack("[so?]", member, path ? lg_inputs_request(&tasks[i].inputs, path) : NULL);
  }
  if (!lg_tasks_run(session, tasks, paths->count))
    return NULL;
  json_t **answers = lg_keep(paths->count, sizeof(json_t *));
  for (size_t i = 0; i < paths->count; i++)
    answers[i] = json_object_get(tasks[i].output.summary, "answer");
  return answers;
}

static bool check_name(const char *path, const char *name, const char *punctuation) {
  return (lg_name_is_plain(name, punctuation) && strlen(name) <= LONGEST_NAME && strcasecmp(name, "all") != 0) ||
         lg_failure("%s: '%s' cannot be a name: use up to %d letters, digits and '%s'", lg_path_shown(path), name,
                    LONGEST_NAME, punctuation);
}

static bool add_file(lg_names *paths, const char *name) {
  const char *path = lg_path_readable(name);
  if (path)
    lg_names_add(paths, path);
  return path != NULL;
}

// Formats

static const char *formats_folder(void) {
  return lg_string("%s/formats", lg_built_in_folder("templates"));
}

static const lg_format_info *format_at(const lg_session *session, const char *path) {
  for (size_t i = 0; i < session->format_count; i++)
    if (strcmp(session->formats[i]->path, path) == 0)
      return session->formats[i];
  return NULL;
}

static const lg_format_info *new_format(const char *path, json_t *description) {
  lg_format_info *format = lg_keep(1, sizeof *format);
  bool has_hrx_format = json_is_number(json_object_get(description, "hrx_format"));
  *format = (lg_format_info){.name = lg_json_text(description, "name"),
                             .path = path,
                             .ggml_type = (int)lg_json_integer(description, "ggml_type"),
                             .hrx_format = has_hrx_format ? (int)lg_json_integer(description, "hrx_format") : -1,
                             .block_weights = (int)lg_json_integer(description, "block_weights"),
                             .block_bytes = (int)lg_json_integer(description, "block_bytes"),
                             .header_bytes = (int)lg_json_integer(description, "header_bytes"),
                             .kv_cache = json_is_true(json_object_get(description, "kv_cache")),
                             .built_in = strcmp(lg_path_folder(path), formats_folder()) == 0,
                             .description = description};
  return check_name(path, format->name, "_") ? format : NULL;
}

static bool describe_formats(lg_session *session, const lg_names *paths) {
  lg_names fresh = {0};
  for (size_t i = 0; i < paths->count; i++)
    if (!format_at(session, paths->items[i]))
      lg_names_add(&fresh, paths->items[i]);
  if (!fresh.count)
    return true;
  json_t **answers = describe(session, "format", &fresh);
  if (!answers)
    return false;
  const lg_format_info **formats = lg_keep(session->format_count + fresh.count, sizeof(lg_format_info *));
  for (size_t i = 0; i < session->format_count; i++)
    formats[i] = session->formats[i];
  session->formats = formats;
  for (size_t i = 0; i < fresh.count; i++) {
    const lg_format_info *format = new_format(fresh.items[i], answers[i]);
    if (!format)
      return false;
    if (!format_at(session, format->path))
      formats[session->format_count++] = format;
  }
  return true;
}

// Each name that can be asked for, and its file. The user's templates come first, and so win.
static bool list_formats(const lg_session *session, lg_names *names, lg_names *paths) {
  for (size_t i = 0; i < session->format_count; i++)
    if (!session->formats[i]->built_in) {
      lg_names_add(names, session->formats[i]->name);
      lg_names_add(paths, session->formats[i]->path);
    }
  lg_names stems = {0};
  if (!lg_folder_stems(formats_folder(), ".lua", &stems))
    return false;
  for (size_t i = 0; i < stems.count; i++)
    if (lg_names_find(names, stems.items[i]) < 0) {
      lg_names_add(names, stems.items[i]);
      lg_names_add(paths, lg_string("%s/%s.lua", formats_folder(), stems.items[i]));
    }
  return true;
}

bool lg_formats_check_clashes(const lg_format_info *const *formats, size_t count) {
  for (size_t i = 0; i < count; i++)
    for (size_t j = 0; j < i; j++) {
      const lg_format_info *a = formats[j], *b = formats[i];
      if (a != b && strcasecmp(a->name, b->name) == 0)
        return lg_failure("%s and %s both claim the name '%s'", lg_path_shown(a->path), lg_path_shown(b->path),
                          a->name);
      if (a != b && a->ggml_type == b->ggml_type)
        return lg_failure("%s (%s) and %s (%s) both claim the ggml type id %d", lg_path_shown(a->path), a->name,
                          lg_path_shown(b->path), b->name, a->ggml_type);
    }
  return true;
}

// Marks each name that `item` means.
static bool select_named(lg_session *session, const char *kind, const lg_names *names, const char *item,
                         bool *selected) {
  bool all = strcasecmp(item, "all") == 0;
  for (size_t i = 0; all && i < names->count; i++)
    selected[i] = true;
  int index = lg_names_find(names, item);
  if (index >= 0)
    selected[index] = true;
  session->misused = !all && index < 0;
  return !session->misused || lg_failure("unknown %s '%s'; %s", kind, item, lg_names_hint(names, item));
}

static bool choose_formats(lg_session *session, const lg_names *list, const lg_format_info ***formats, size_t *count) {
  lg_names items = lg_list_items(list), chosen = {0}, names = {0}, paths = {0};
  if (!items.count)
    lg_names_add(&items, "all");
  for (size_t i = 0; i < items.count; i++)
    if (lg_names_a_file(items.items[i]) && !add_file(&chosen, items.items[i]))
      return false;
  if (!describe_formats(session, &chosen) || !list_formats(session, &names, &paths))
    return false;
  bool *selected = lg_keep(names.count, sizeof(bool));
  for (size_t i = 0; i < items.count; i++)
    if (!lg_names_a_file(items.items[i]) && !select_named(session, "format", &names, items.items[i], selected))
      return false;
  for (size_t i = 0; i < names.count; i++)
    if (selected[i])
      lg_names_add(&chosen, paths.items[i]);
  if (!describe_formats(session, &chosen))
    return false;

  *formats = lg_keep(chosen.count, sizeof(lg_format_info *));
  *count = 0;
  for (size_t i = 0; i < chosen.count; i++) {
    size_t first = 0;
    while (strcmp(chosen.items[first], chosen.items[i]) != 0)
      first++;
    if (first == i)
      (*formats)[(*count)++] = format_at(session, chosen.items[i]);
  }
  return true;
}

bool lg_session_formats(lg_session *session, const lg_names *names, const lg_format_info ***formats, size_t *count) {
  return choose_formats(session, names, formats, count) && lg_formats_check_clashes(*formats, *count);
}

const lg_format_info *lg_session_format(lg_session *session, const char *name) {
  const lg_format_info **formats = NULL;
  size_t count = 0;
  if (!lg_session_formats(session, &(lg_names){&name, 1}, &formats, &count))
    return NULL;
  if (count != 1)
    lg_failure("'%s' names %zu formats where one is needed", name, count);
  return count == 1 ? formats[0] : NULL;
}

bool lg_session_known_formats(lg_session *session, const lg_format_info ***formats, size_t *count) {
  size_t listed = 0;
  if (!choose_formats(session, NULL, formats, &listed))
    return false;
  *count = 0;
  for (size_t i = 0; i < listed; i++) {
    const lg_format_info *format = (*formats)[i];
    bool displaced = false;
    for (size_t j = 0; j < *count; j++)
      displaced |= format->built_in && !(*formats)[j]->built_in && (*formats)[j]->ggml_type == format->ggml_type;
    if (!displaced)
      (*formats)[(*count)++] = format;
  }
  return lg_formats_check_clashes(*formats, *count);
}

// Targets

static const lg_target_info *new_target(const char *path, const json_t *description) {
  lg_target_info *target = lg_keep(1, sizeof *target);
  *target = (lg_target_info){.name = lg_json_text(description, "name"),
                             .path = path,
                             .vendor = lg_json_text(description, "vendor"),
                             .triple = lg_json_text(description, "triple"),
                             .cpu = lg_json_text(description, "cpu"),
                             .features = lg_json_text(description, "features"),
                             .passes = lg_json_text(description, "passes"),
                             .wave = (int)lg_json_integer(description, "wave"),
                             .compute_units = (int)lg_json_integer(description, "compute_units"),
                             .limits = json_object_get(description, "limits"),
                             .llvm_options = json_object_get(description, "llvm_options")};
  return check_name(path, target->name, "_-") ? target : NULL;
}

// Every target in these files, but for those whose name an earlier file has taken.
static const lg_target_info **describe_targets(lg_session *session, const lg_names *paths, lg_names *names) {
  json_t **answers = describe(session, "targets", paths);
  if (!answers)
    return NULL;
  size_t most = 0;
  for (size_t i = 0; i < paths->count; i++)
    most += json_array_size(answers[i]);
  const lg_target_info **targets = lg_keep(most, sizeof(lg_target_info *));
  for (size_t i = 0; i < paths->count; i++)
    for (size_t j = 0; j < json_array_size(answers[i]); j++) {
      const lg_target_info *target = new_target(paths->items[i], json_array_get(answers[i], j));
      if (!target)
        return NULL;
      if (lg_names_find(names, target->name) < 0) {
        targets[names->count] = target;
        lg_names_add(names, target->name);
      }
    }
  return targets;
}

bool lg_session_targets(lg_session *session, const lg_names *list, const lg_target_info ***targets, size_t *count) {
  lg_names items = lg_list_items(list), paths = {0}, files = {0}, names = {0};
  if (!items.count)
    lg_names_add(&items, default_target);
  for (size_t i = 0; i < items.count; i++)
    if (lg_names_a_file(items.items[i]) && !add_file(&paths, items.items[i]))
      return false;
  const lg_names own_paths = paths;
  if (own_paths.count < items.count && !lg_folder_list(lg_built_in_folder("targets"), ".lua", &files))
    return false;
  for (size_t i = 0; i < files.count; i++)
    lg_names_add(&paths, lg_string("%s/%s", lg_built_in_folder("targets"), files.items[i]));

  json_t *files_read = session->files_read; // a build depends on the targets that it uses, which its jobs will note
  session->files_read = NULL;
  *targets = describe_targets(session, &paths, &names);
  json_decref(session->files_read);
  session->files_read = files_read;
  if (!*targets)
    return false;
  bool *selected = lg_keep(names.count, sizeof(bool));
  for (size_t i = 0; i < items.count; i++)
    if (!lg_names_a_file(items.items[i]) && !select_named(session, "target", &names, items.items[i], selected))
      return false;
  *count = 0;
  for (size_t i = 0; i < names.count; i++)
    if (selected[i] || lg_names_find(&own_paths, (*targets)[i]->path) >= 0)
      (*targets)[(*count)++] = (*targets)[i];
  return *count || lg_failure("%s describes no target", items.items[0]);
}

// Ops

bool lg_session_ops(lg_session *session, const lg_names *list, lg_names *ops) {
  json_t **answers = describe(session, "ops", &(lg_names){(const char *[]){NULL}, 1});
  if (!answers)
    return false;
  lg_names items = lg_list_items(list), names = {0};
  for (size_t i = 0; i < json_array_size(answers[0]); i++)
    lg_names_add(&names, json_string_value(json_array_get(answers[0], i)));
  bool *selected = lg_keep(names.count, sizeof(bool));
  for (size_t i = 0; i < items.count; i++)
    if (!select_named(session, "op", &names, items.items[i], selected))
      return false;
  for (size_t i = 0; i < names.count; i++)
    if (selected[i] || !items.count)
      lg_names_add(ops, names.items[i]);
  return true;
}
