#include "trial/rig.h"

#include "harness/targets.h"

#include "base/files.h"
#include "base/hint.h"
#include "trial/ggml.h"
#include "trial/palette.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

bool lg_succeeded(lg_status status, lg_problem *problem) {
  return status == LG_OK ||
         lg_problem_set(problem, "%s%s", status == LG_UNSUPPORTED ? "declined: " : "", lg_status_message());
}

static bool add_kit(lg_rig *rig, const char *folder, lg_problem *problem) {
  lg_kit kit = {.folder = folder};
  if (!lg_succeeded(lg_library_open(folder, &kit.library), problem))
    return false;
  rig->kits = lg_must_grow(rig->kits, rig->kit_count + 1, sizeof *rig->kits);
  rig->kits[rig->kit_count++] = kit;
  return true;
}

static void learn_format(lg_rig *rig, const lg_format_facts *format, bool kv_cache) {
  if (format->type < 0)
    return;
  lg_format_facts *facts = (lg_format_facts *)lg_format_by_type(rig->known, format->type);
  if (!facts) {
    rig->known.items = rig->from_plans = lg_must_grow(rig->from_plans, rig->known.count + 1, sizeof *facts);
    facts = &rig->from_plans[rig->known.count++];
    *facts = *format;
  }
  facts->kv_cache |= kv_cache;
}

static bool learn_formats(lg_rig *rig, const lg_library *library, lg_problem *problem) {
  for (const lg_file *file = library->files; file < library->files + library->file_count; file++) {
    const lg_signature *op = lg_signature_of(rig->ops, (lg_op_kind)file->op);
    bool is_attention = op && op->family == LG_FAMILY_ATTENTION;
    bool is_news = is_attention || (file->type >= 0 && !lg_format_by_type(rig->known, file->type)) ||
                   (file->second_type >= 0 && !lg_format_by_type(rig->known, file->second_type));
    if (file->op < 0 || !is_news)
      continue;
    lg_plan_info info;
    if (!lg_succeeded(lg_plan_describe(library, file, &info), problem))
      return false;
    learn_format(rig, &info.format, is_attention);
    learn_format(rig, &info.second, false);
  }
  return true;
}

const lg_format_facts *lg_rig_format(const lg_rig *rig, const char *name, lg_problem *problem) {
  const lg_format_facts *format = lg_format_by_name(rig->known, name);
  if (format)
    return format;
  lg_names names = {0};
  for (size_t i = 0; i < rig->known.count; i++)
    lg_names_add(&names, rig->known.items[i].name);
  if (rig->request.provider)
    lg_problem_set(problem, "unknown format '%s'; %s", name, lg_names_hint(&names, name));
  else
    lg_problem_set(problem, "%s has no kernels for the format '%s'; %s", rig->kits->folder, name,
                   lg_names_hint(&names, name));
  return NULL;
}

// The chosen formats follow the known ones in the same allocation.
static bool choose_formats(lg_rig *rig, lg_problem *problem) {
  size_t count = rig->known.count;
  rig->known.items = rig->from_plans = lg_must_grow(rig->from_plans, 2 * count, sizeof *rig->from_plans);
  rig->chosen = (lg_format_list){rig->from_plans + count, 0};
  lg_names names = {0};
  lg_names_split(&names, rig->request.formats.count ? lg_names_join(&rig->request.formats, ",") : "all");
  for (size_t i = 0; i < names.count; i++) {
    if (strcasecmp(names.items[i], "all") == 0)
      continue;
    const lg_format_facts *format = lg_rig_format(rig, names.items[i], problem);
    if (!format)
      return false;
    if (!lg_format_by_type(rig->chosen, format->type))
      rig->from_plans[count + rig->chosen.count++] = *format;
  }
  if (lg_names_find(&names, "all") >= 0)
    rig->chosen = rig->known;
  return true;
}

static bool has_target(const lg_kit *kit, const char *target, lg_problem *problem) {
  lg_names targets = {0};
  for (const lg_file *file = kit->library->files; file < kit->library->files + kit->library->file_count; file++)
    if (lg_names_find(&targets, file->target) < 0)
      lg_names_add(&targets, file->target);
  return lg_names_find(&targets, target) >= 0 || lg_problem_set(problem, "%s has no kernels for the target '%s'; %s",
                                                                kit->folder, target, lg_target_hint(&targets, target));
}

// Of several folders, the newest knows the most ops.
static bool learn_ops(lg_rig *rig, const lg_library *library, lg_problem *problem) {
  lg_signatures *ops;
  if (!lg_succeeded(lg_signatures_load(library, library->file_count ? library->files->target : "", &ops), problem))
    return false;
  bool knows_more = !rig->ops || ops->count > rig->ops->count;
  lg_signatures_free(knows_more ? rig->from_kits : ops);
  if (knows_more)
    rig->ops = rig->from_kits = ops;
  return true;
}

static bool choose_ops(lg_rig *rig, lg_problem *problem) {
  lg_names names = {0};
  for (size_t i = 0; i < rig->request.ops.count; i++)
    lg_names_split(&names, rig->request.ops.items[i]);
  for (size_t i = 0; i < names.count; i++)
    if (strcasecmp(names.items[i], "all") != 0 && !lg_op_named(rig->ops, names.items[i], problem)) {
      const lg_library *library = rig->kits->library;
      if (library->file_count &&
          !lg_library_find(library, library->files->target, LG_SIGNATURES_STEM, LG_SIGNATURES_EXTENSION))
        lg_problem_set(problem, "%s\n%s is older than most ops: build it again", problem->text, rig->kits->folder);
      if (rig->request.misused)
        *rig->request.misused = true;
      return false;
    }
  for (const lg_signature *op = rig->ops->items; op < rig->ops->items + rig->ops->count; op++)
    if (lg_names_find(&names, op->name) >= 0 || (lg_names_find(&names, "all") >= 0 && lg_rig_has_op(rig, op)))
      lg_names_add(&rig->named_ops, op->name);
  return true;
}

static bool is_folder(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool lg_rig_open_ggml(lg_rig *rig, const lg_ggml **ggml, lg_problem *problem) {
  const char *given = rig->request.ggml, *folder = !given || is_folder(given) ? given : lg_path_folder(given);
  if (!rig->ggml_build && folder && access(lg_string("%s/libggml.so", folder), F_OK) == 0 &&
      !(rig->ggml_build = lg_ggml_open(folder, problem)))
    return false;
  *ggml = rig->ggml_build;
  return true;
}

static bool learn(lg_rig *rig, lg_problem *problem) {
  const lg_rig_request request = rig->request;
  const lg_provider *provider = request.provider;
  if (provider)
    return provider->formats(provider->context, &request.formats, &rig->known, &rig->chosen, problem) &&
           provider->ops(provider->context, &request.ops, &rig->ops, &rig->named_ops, problem);
  for (size_t i = 0; i < request.folders.count; i++)
    if (!add_kit(rig, request.folders.items[i], problem))
      return false;
  for (size_t i = 0; i < rig->kit_count; i++)
    if (!learn_ops(rig, rig->kits[i].library, problem))
      return false;
  for (size_t i = 0; i < rig->kit_count; i++)
    if (!learn_formats(rig, rig->kits[i].library, problem) ||
        (request.target && !has_target(&rig->kits[i], request.target, problem)))
      return false;
  return choose_ops(rig, problem) && choose_formats(rig, problem);
}

// --ggml is a library or a folder, and then perhaps a colon and a function's name.
static bool open_dequantizers(lg_rig *rig, lg_problem *problem) {
  const char *path = rig->request.ggml, *colon = access(path, F_OK) == 0 ? NULL : strrchr(path, ':');
  if (colon)
    rig->request.ggml = path = lg_string("%.*s", (int)(colon - path), path);
  rig->ggml = lg_dequantizers_open(is_folder(path) ? lg_string("%s/libggml.so", path) : path, problem);
  if (!rig->ggml || !colon)
    return rig->ggml;
  if (rig->chosen.count != 1)
    return lg_problem_set(problem, "%s decodes one format: name it with --format", colon + 1);
  rig->named_dequantizer = dlsym(rig->ggml, colon + 1);
  return rig->named_dequantizer || lg_problem_set(problem, "%s does not export %s", path, colon + 1);
}

bool lg_rig_open(lg_rig *rig, lg_rig_request request, lg_problem *problem) {
  // A folder's best target for the device is taken anyway.
  if (request.target && !request.provider && strcasecmp(request.target, LG_NATIVE_TARGET) == 0)
    request.target = NULL;
  *rig = (lg_rig){.request = request, .kits = request.kits, .kit_count = request.kit_count};
  for (size_t i = 0; request.target && request.target[i] && i + 1 < sizeof rig->target; i++)
    rig->target[i] = (char)tolower((unsigned char)request.target[i]);
  return learn(rig, problem) && (!request.ggml || open_dequantizers(rig, problem));
}

static bool get_kernels(lg_rig *rig, lg_need_list needs, lg_problem *problem) {
  const lg_provider *provider = rig->request.provider;
  const char *target = rig->request.target ? rig->request.target : rig->target;
  const char *folder = provider->kernels(provider->context, target, needs, problem);
  if (!folder || !add_kit(rig, folder, problem))
    return false;
  // --target may be a file, and only the kernels know the name inside it.
  const lg_library *library = rig->kits[rig->kit_count - 1].library;
  if (library->file_count)
    snprintf(rig->target, sizeof rig->target, "%s", library->files->target);
  return true;
}

bool lg_rig_start(lg_rig *rig, lg_need_list needs, lg_problem *problem) {
  const lg_provider *provider = rig->request.provider;
  // A misspelt target is better reported by the provider, which knows the right names, than by a device.
  bool kernels_first = provider && rig->target[0];
  if ((kernels_first && !get_kernels(rig, needs, problem)) || !lg_rig_open_device(rig, problem) ||
      (provider && !kernels_first && !get_kernels(rig, needs, problem)))
    return false;
  for (lg_kit *kit = rig->kits; kit < rig->kits + rig->kit_count; kit++) {
    lg_status status = rig->target[0] ? lg_context_create_for(rig->device, kit->library, rig->target, &kit->context)
                                      : lg_context_create(rig->device, kit->library, &kit->context);
    if (!lg_succeeded(status, problem))
      return false;
    snprintf(rig->target, sizeof rig->target, "%s", lg_planner_target(lg_context_planner(kit->context)));
  }
  rig->context = rig->kits->context;
  fprintf(stderr, "device: %s (%s), target %s\n", rig->device_name, lg_device_describe(rig->device)->name, rig->target);
  return true;
}

void lg_rig_close(lg_rig *rig) {
  lg_palettes_free(rig->palettes);
  for (size_t i = 0; i < rig->kit_count; i++) {
    lg_context_destroy(rig->kits[i].context);
    lg_library_close(rig->kits[i].library);
  }
  lg_device_close(rig->device);
  free(rig->kits);
  free(rig->from_plans);
  lg_signatures_free(rig->from_kits);
  *rig = (lg_rig){0};
}

const lg_kit *lg_rig_kit_with(const lg_rig *rig, lg_op_kind op, const lg_format_facts *format,
                              const lg_format_facts *second) {
  for (const lg_kit *kit = rig->kits; kit < rig->kits + rig->kit_count; kit++)
    for (const lg_file *file = kit->library->files; file < kit->library->files + kit->library->file_count; file++)
      if (file->op == (int32_t)op && file->type == (format ? format->type : -1) &&
          (!second || file->second_type == second->type) && (!rig->target[0] || strcmp(file->target, rig->target) == 0))
        return kit;
  return NULL;
}

bool lg_rig_has_op(const lg_rig *rig, const lg_signature *op) {
  for (const lg_kit *kit = rig->kits; kit < rig->kits + rig->kit_count; kit++)
    for (size_t i = 0; i < kit->library->file_count; i++)
      if (kit->library->files[i].op == (int32_t)op->kind)
        return true;
  return false;
}

bool lg_rig_names_op(const lg_rig *rig, const lg_signature *op) {
  return lg_names_find(&rig->named_ops, op->name) >= 0;
}

bool lg_rig_wants_op(const lg_rig *rig, const lg_signature *op) {
  return !rig->request.ops.count || lg_rig_names_op(rig, op);
}

bool lg_rig_suits(const lg_rig *rig, const lg_signature *op, const lg_format_facts *format) {
  const lg_provider *provider = rig->request.provider;
  return provider ? provider->suits(provider->context, op, format)
                  : lg_rig_kit_with(rig, op->kind, format, NULL) != NULL;
}
