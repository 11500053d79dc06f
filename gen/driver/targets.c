#include "harness/targets.h"
#include "cache/inputs.h"
#include "driver/catalog.h"
#include "job/workers.h"

#include <lanegen.h>
#include <string.h>
#include <strings.h>

static const char default_target[] = "gfx1151";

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
                             .limits = json_object_get(description, "limits")};
  return lg_catalog_check_name(path, target->name, "_-") ? target : NULL;
}

// Every target in these files, but for those whose name an earlier file has taken.
static const lg_target_info **describe_targets(lg_session *session, const lg_names *paths, lg_names *names) {
  json_t **answers = lg_catalog_describe(session, "targets", paths);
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

static bool list_architectures(void *context, size_t index, lg_text *result) {
  (void)context, (void)index;
  const lg_device_info *devices = NULL;
  size_t count = 0;
  if (lg_device_list(&devices, &count) != LG_OK)
    return lg_failure("--target " LG_NATIVE_TARGET ": %s", lg_status_message());
  for (size_t i = 0; i < count; i++)
    lg_text_printf(result, "%s%.*s", i ? "," : "", (int)strcspn(devices[i].architecture, ":"), devices[i].architecture);
  lg_device_list_free(devices);
  return true;
}

static bool keep_architectures(void *context, size_t index, const lg_text *result) {
  (void)index;
  if (result)
    *(const char **)context = lg_string("%s", result->data);
  return result != NULL;
}

// A worker asks the drivers, which start threads and may bring an LLVM of their own. A GPU that no target suits, such
// as a desktop's small one beside a card, is passed over.
static bool select_native(const lg_names *names, bool *selected) {
  const char *found = "";
  if (!lg_workers_run(&(lg_work){1, 1, (void *)&found, list_architectures, keep_architectures}))
    return false;
  const lg_names architectures = lg_list_items(&(lg_names){&found, 1});
  bool any = false;
  for (size_t i = 0; i < architectures.count; i++) {
    int best = lg_best_target(names, architectures.items[i]);
    if (best >= 0)
      any = selected[best] = true;
  }
  return any || lg_failure("--target " LG_NATIVE_TARGET ": this machine has %s, and runs the code of none of %s", found,
                           lg_names_join(names, ", "));
}

static bool select_target(lg_session *session, const lg_names *names, const char *item, bool *selected) {
  if (strcasecmp(item, LG_NATIVE_TARGET) == 0)
    return select_native(names, selected);
  return lg_catalog_select(session, "target", names, item, selected) ||
         lg_failure("unknown target '%s'; %s", item, lg_target_hint(names, item));
}

bool lg_session_targets(lg_session *session, const lg_names *list, const lg_target_info ***targets, size_t *count) {
  lg_names items = lg_list_items(list), paths = {0}, files = {0}, names = {0};
  if (!items.count)
    lg_names_add(&items, default_target);
  for (size_t i = 0; i < items.count; i++)
    if (lg_names_a_file(items.items[i]) && !lg_catalog_add_file(&paths, items.items[i]))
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
    if (!lg_names_a_file(items.items[i]) && !select_target(session, &names, items.items[i], selected))
      return false;
  *count = 0;
  for (size_t i = 0; i < names.count; i++)
    if (selected[i] || lg_names_find(&own_paths, (*targets)[i]->path) >= 0)
      (*targets)[(*count)++] = (*targets)[i];
  return *count || lg_failure("%s describes no target", items.items[0]);
}
