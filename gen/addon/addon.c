#include "addon/addon.h"

#include "addon/sources.h"

#include <lanegen_internal.h>
#include <string.h>

enum { PROBE_TOKENS = 512, PROBE_ROWS = 4096, PROBE_BLOCKS = 256 };

typedef struct addon {
  const char *folder;
  lg_library library; // all that was built
  lg_file_list plans; // those that go in
  lg_names targets, notices;
  json_t *objects; // "<target> <kernel>" -> its code object
} addon;

static void notice_once(addon *a, const char *text) {
  if (lg_names_find(&a->notices, text) >= 0)
    return;
  lg_names_add(&a->notices, text);
  lg_notice("hrx-addon: %s", text);
}

// A template has an hrx_format if the fork knows its type.
static bool belongs(addon *a, const lg_job *job) {
  if (lg_target_is_nvidia(job->target)) {
    notice_once(a, lg_string("%s is left out: HRX runs AMD GPUs", job->target->name));
    return false;
  }
  const lg_format_info *format = job->second && job->second->hrx_format < 0 ? job->second : job->format;
  if (format->hrx_format < 0)
    notice_once(a, lg_string("%s is left out: the fork's ggml.h lacks type %d (the template has no hrx_format)",
                             format->name, format->ggml_type));
  return format->hrx_format >= 0;
}

// ggml-hrx keeps weights on the GPU only if some matcher takes their product with 512 tokens.
static void probe(addon *a, lg_planner *planner, const lg_job *job) {
  bool experts = strcmp(job->op, "mul_mat_id") == 0;
  if (!experts && strcmp(job->op, "mul_mat") != 0)
    return;
  const lg_format_info *format = job->format;
  int64_t k = (int64_t)PROBE_BLOCKS * format->block_weights;
  lg_tensor weights = {format->ggml_type, {k, PROBE_ROWS, 1, 1}, .nb = {(uint64_t)format->block_bytes}};
  lg_tensor input = {LG_TYPE_F32, {k, experts ? 1 : PROBE_TOKENS, experts ? PROBE_TOKENS : 1, 1}, .nb = {4}};
  lg_tensor output = {LG_TYPE_F32, {PROBE_ROWS, input.ne[1], input.ne[2], 1}, .nb = {4}};
  lg_tensor ids = {LG_TYPE_I32, {1, PROBE_TOKENS, 1, 1}, .nb = {4}};
  weights.nb[1] = (uint64_t)format->header_bytes + PROBE_BLOCKS * weights.nb[0];
  lg_tensor *tensors[] = {&weights, &input, &output, &ids};
  for (size_t i = 0; i < LG_COUNT_OF(tensors); i++)
    for (int d = tensors[i] == &weights ? 2 : 1; d < 4; d++)
      tensors[i]->nb[d] = tensors[i]->nb[d - 1] * (uint64_t)tensors[i]->ne[d - 1];
  lg_op op = {experts ? LG_OP_MUL_MAT_ID : LG_OP_MUL_MAT, .src = {&weights, &input, experts ? &ids : NULL},
              .dst = &output};
  lg_schedule schedule;
  if (lg_planner_schedule(planner, &op, &schedule) != LG_OK)
    notice_once(a, lg_string("%s has no %s for the %d-token probe on %s, so its weights may stay on the CPU: %s",
                             format->name, job->op, PROBE_TOKENS, job->target->name, lg_status_message()));
}

// The hook cuts a stem at its first dot. lanegen-kernels.cpp spells stems the same way.
static const char *stem_of(const char *object) {
  char *stem = lg_string("lg-%s", object);
  for (char *dot = stem; (dot = strchr(dot, '.'));)
    *dot = '-';
  return stem;
}

static bool add_kernel(addon *a, const char *target, const lg_kernel *kernel) {
  const char *key = lg_string("%s %s", target, kernel->name), *first = lg_json_text(a->objects, key);
  if (*first)
    return strcmp(first, kernel->object) == 0 ||
           lg_failure("hrx-addon: ggml-hrx knows a kernel by its name alone, and both %s and %s have a %s", first,
                      kernel->object, kernel->name);
  json_object_set_new(a->objects, key, json_string(kernel->object));
  const lg_file *code = lg_library_find(&a->library, target, kernel->object, ".hsaco");
  if (!code)
    return lg_failure("hrx-addon: a plan needs %s/%s.hsaco, which was not built", target, kernel->object);
  static const char placeholder[] = "// addon.cmake puts the finished code object in the place of this file's.\n";
  const char *stem = lg_string("%s/kernels/%s", a->folder, stem_of(kernel->object));
  return lg_file_write(lg_string("%s.hip", stem), placeholder, sizeof placeholder - 1) &&
         lg_file_write(lg_string("%s.%s.hsaco", stem, target), code->data, code->size);
}

static bool add_job(addon *a, const lg_job *job) {
  const char *target = job->target->name;
  if (lg_names_find(&a->targets, target) < 0)
    lg_names_add(&a->targets, target);
  const lg_file *plan = lg_library_find(&a->library, target, lg_job_stem(job), ".plan");
  a->plans.items = lg_keep_room(a->plans.items, a->plans.count, sizeof *plan);
  a->plans.items[a->plans.count++] = *plan;

  const lg_library just_this = {LG_LIBRARY_VERSION, 1, plan, NULL};
  lg_planner *planner = NULL;
  if (lg_planner_create(&just_this, target, &planner) != LG_OK)
    return lg_failure("%s", lg_status_message());
  probe(a, planner, job);
  bool ok = true;
  const lg_kernel *kernel = NULL;
  for (size_t i = 0; ok && (i == 0 || kernel); i++)
    ok = lg_planner_kernel(planner, plan, i, &kernel) == LG_OK ? !kernel || add_kernel(a, target, kernel)
                                                               : lg_failure("%s", lg_status_message());
  lg_planner_destroy(planner);
  return ok;
}

static bool write_sources(const addon *a) {
  for (const lg_addon_source *source = lg_addon_sources; source->path; source++) {
    const char *path = lg_string("%s/%s", a->folder, source->path), *text = source->text;
    if (strcmp(source->path, "addon.cmake") == 0)
      text = lg_string("# Generated by lanegen " LG_VERSION ". Do not edit.\nset(lanegen_built_for %s)\n\n%s",
                       lg_names_join(&a->targets, " "), text);
    if (!lg_folder_make(lg_path_folder(path)) || !lg_file_write(path, text, strlen(text)))
      return false;
  }
  // The hook compiles, and watches, the *.cpp files.
  const char *stubs = lg_string("%s/lanegen-plans.c", a->folder);
  return lg_stubs_write(a->folder, "lanegen-plans", a->plans) &&
         (rename(stubs, lg_string("%spp", stubs)) == 0 || lg_failure("cannot rename %s: %m", stubs));
}

bool lg_addon_write(const char *kernel_folder, const lg_built_jobs *built, lg_file_list files) {
  addon a = {lg_string("%s/hrx-addon", kernel_folder),
             {LG_LIBRARY_VERSION, files.count, files.items, NULL},
             .objects = json_object()};
  bool ok = lg_folder_make(lg_string("%s/kernels", a.folder));
  for (size_t i = 0; ok && i < built->count; i++)
    ok = !belongs(&a, &built->jobs[i]) || add_job(&a, &built->jobs[i]);
  json_decref(a.objects);
  if (ok && !a.plans.count)
    return lg_failure("hrx-addon: nothing is left to put in it");
  return ok && write_sources(&a);
}
