#include "cache/inputs.h"
#include "cli/advice.h"
#include "cli/commands.h"
#include "cli/settings.h"
#include "driver/needs.h"
#include "harness/model.h"
#include "header/header.h"
#include "output/addon/addon.h"
#include "output/output.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct build {
  lg_session session;
  lg_names target_names, format_names, op_names, pairs, caches;
  const char *model, *folder, *depfile;
  bool hrx_addon;

  lg_op_list ops;
  lg_names other_inputs; // than those that the jobs read
  lg_job_list wanted;    // for any target
  lg_built_jobs built;
} build;

// `all` beside an op file of the user's leaves nothing out.
static bool names_only_some_ops(const build *b) {
  lg_names asked = lg_list_items(&b->op_names);
  return asked.count && lg_names_find(&asked, "all") < 0;
}

// A large op that is asked for by name, and for certain formats, is built for those alone.
static void want_plain_ops(build *b) {
  bool is_narrowed = names_only_some_ops(b) && (b->format_names.count || b->model);
  for (size_t i = 0; i < b->ops.count; i++) {
    const lg_signature *op = b->ops.items[i]->signature;
    if (lg_signature_has_plain_plan(op) && !(is_narrowed && op->family != LG_FAMILY_NONE))
      lg_job_list_add(&b->wanted, (lg_job){.op = b->ops.items[i]});
  }
}

// The key of a format that an op goes by may name another format. The op is then for the two together.
static void want_partners(build *b, const lg_op_info *op, const lg_format_info *const *formats, size_t count) {
  for (size_t i = 0; op->signature->format_trait && i < count; i++)
    for (size_t j = 0; j < count; j++)
      if (strcmp(lg_json_text(formats[i]->description, op->signature->format_trait), formats[j]->facts.name) == 0)
        lg_job_list_add(&b->wanted, (lg_job){.format = formats[i], .second = formats[j], .op = op});
}

static bool want_formats(build *b) {
  const lg_format_info **formats = NULL;
  size_t count = 0;
  if (!lg_session_formats(&b->session, &b->format_names, &formats, &count))
    return false;
  lg_names asked = lg_list_items(&b->op_names);
  for (size_t i = 0; i < count; i++)
    for (size_t j = 0; j < b->ops.count; j++)
      if (lg_op_suits(b->ops.items[j], formats[i], lg_names_find(&asked, b->ops.items[j]->name) >= 0))
        lg_job_list_add(&b->wanted, (lg_job){.format = formats[i], .op = b->ops.items[j]});
  for (size_t i = 0; i < b->ops.count; i++)
    want_partners(b, b->ops.items[i], formats, count);
  return true;
}

static bool want_needs(build *b, lg_need_list needs) {
  const lg_names ops = lg_op_list_names(b->ops);
  size_t count = 0;
  for (size_t i = 0; i < needs.count; i++)
    if (lg_names_find(&ops, needs.items[i].op) >= 0)
      needs.items[count++] = needs.items[i];
  return lg_jobs_add_needs(&b->session, NULL, (lg_need_list){needs.items, count}, &b->wanted);
}

static void want_family_op(build *b, lg_op_family family, const lg_format_info *format) {
  const lg_signature *wanted = lg_family_op(b->session.op_catalog->signatures, family, family == LG_FAMILY_ROWS, false);
  for (size_t i = 0; i < b->ops.count; i++)
    if (b->ops.items[i]->signature == wanted)
      lg_job_list_add(&b->wanted, (lg_job){.format = format, .op = b->ops.items[i]});
}

// What a graph does with a cache besides attending to it: it stores into it, and copies it when the context shifts.
static void want_cache_ops(build *b, const lg_format_info *keys, const lg_format_info *values) {
  for (size_t i = 0; i < b->ops.count; i++) {
    const lg_op_info *op = b->ops.items[i];
    if (op->signature->family != LG_FAMILY_NONE)
      continue;
    bool takes_keys = lg_op_suits(op, keys, false), takes_values = lg_op_suits(op, values, false);
    if (takes_keys)
      lg_job_list_add(&b->wanted, (lg_job){.format = keys, .op = op});
    if (takes_values)
      lg_job_list_add(&b->wanted, (lg_job){.format = values, .op = op});
    if (takes_keys && takes_values && lg_op_takes(op, LG_SECOND_FORMAT))
      lg_job_list_add(&b->wanted, (lg_job){.format = keys, .second = values, .op = op});
  }
}

// A graph also multiplies and gathers what it has computed, and without flash attention it multiplies the cached keys.
// Checks take each format's values from its rows.
static bool want_rest_of_graph(build *b) {
  const lg_format_info *f32 = lg_session_format(&b->session, "f32"), *f16 = lg_session_format(&b->session, "f16");
  if (!f32 || !f16)
    return false;
  want_family_op(b, LG_FAMILY_PRODUCT, f32);
  want_family_op(b, LG_FAMILY_PRODUCT, f16);
  want_family_op(b, LG_FAMILY_ROWS, f32);
  for (size_t i = 0; i < b->wanted.count; i++) {
    const lg_job job = b->wanted.items[i];
    if (job.op->signature->family == LG_FAMILY_ATTENTION)
      want_family_op(b, LG_FAMILY_PRODUCT, job.format);
    want_family_op(b, LG_FAMILY_ROWS, job.format);
    want_family_op(b, LG_FAMILY_ROWS, job.second ? job.second : job.format);
  }
  return true;
}

static bool want_model(build *b) {
  const lg_format_info **formats = NULL;
  size_t count = 0;
  if ((b->format_names.count && !lg_session_formats(&b->session, &b->format_names, &formats, &count)) ||
      !lg_session_known_formats(&b->session, &formats, &count))
    return false;
  lg_problem problem;
  lg_format_list known = lg_facts_of(formats, count);
  lg_gguf *model = lg_gguf_open(b->model, known, &problem);
  if (!model)
    return lg_failure("%s", problem.text);
  for (size_t part = 0; lg_gguf_part_path(model, part); part++)
    lg_names_add(&b->other_inputs, lg_path_absolute(lg_gguf_part_path(model, part)));
  lg_need_list needs = {0};
  size_t unknown = lg_model_needs(model, b->session.op_catalog->signatures, known, &needs, stderr);
  bool ok = unknown ? lg_failure("%s: %zu of its tensors would have no kernel; name their format's template with "
                                 "--format FILE.lua",
                                 b->model, unknown)
                    : want_needs(b, needs);
  free(needs.items);
  lg_gguf_close(model);
  return ok;
}

static bool want_pairs(build *b, const lg_names *list, lg_op_family family) {
  lg_names pairs = lg_list_items(list);
  for (size_t i = 0; i < pairs.count; i++) {
    lg_job job = {.op = lg_session_family_op(&b->session, family, true)};
    if (!job.op || !lg_parse_format_pair(&b->session, pairs.items[i], &job))
      return false;
    lg_job_list_add(&b->wanted, job);
    if (family == LG_FAMILY_ATTENTION)
      want_cache_ops(b, job.format, job.second ? job.second : job.format);
  }
  return true;
}

static bool choose_jobs(build *b, lg_job_list *jobs) {
  const lg_target_info **targets = NULL;
  size_t target_count = 0;
  if (!lg_session_targets(&b->session, &b->target_names, &targets, &target_count) ||
      !lg_session_ops(&b->session, &b->op_names, &b->ops) || !(b->model ? want_model(b) : want_formats(b)) ||
      !want_pairs(b, &b->pairs, LG_FAMILY_PRODUCT) || !want_pairs(b, &b->caches, LG_FAMILY_ATTENTION) ||
      (b->model && !names_only_some_ops(b) && !want_rest_of_graph(b)))
    return false;
  want_plain_ops(b);
  for (size_t i = 0; i < target_count; i++)
    for (size_t j = 0; j < b->wanted.count; j++) {
      lg_job job = b->wanted.items[j];
      job.target = targets[i];
      lg_job_list_add(jobs, job);
    }
  size_t format_count = 0;
  const lg_format_info **formats = lg_job_list_formats(*jobs, &format_count);
  return lg_settings_check_header(&b->session, formats, format_count);
}

static bool write_depfile(build *b) {
  if (b->session.settings.header && !lg_header_files(b->session.settings.header, &b->other_inputs))
    return false;
  for (size_t i = 0; i < b->other_inputs.count; i++)
    json_object_set_new_nocheck(b->session.files_read, b->other_inputs.items[i], json_true());
  return lg_depfile_write(b->depfile, lg_string("%s/%s.c", b->folder, b->built.name), b->session.files_read);
}

static bool fill_folder(const char *draft, void *context) {
  build *b = context;
  lg_file_list files = {0};
  return lg_kernels_write(draft, &b->built, &files) && lg_stubs_write(draft, b->built.name, files) &&
         (!b->hrx_addon || lg_addon_write(draft, &b->built, files)) && lg_manifest_write(draft, &b->built);
}

static double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void report(const build *b, double seconds) {
  size_t objects = 0, bytes = 0, format_count = 0;
  const lg_format_info **formats = lg_job_list_formats((lg_job_list){b->built.jobs, b->built.count}, &format_count);
  for (size_t i = 0; i < format_count; i++)
    lg_advice_notice(formats[i]);
  for (size_t i = 0; i < b->built.count; i++)
    for (size_t j = 0; j < b->built.outputs[i].file_count; j++) {
      const lg_job_file *file = &b->built.outputs[i].files[j];
      objects += !lg_ends_with(file->name, ".plan");
      bytes += file->contents.size;
    }
  printf("%s: %zu compiled, %zu reused from the cache; %zu plans, %zu code objects, %zu KiB, in %.1f s\n", b->folder,
         b->session.compiled, b->session.reused, b->built.count, objects, (bytes + 1023) / 1024, seconds);
}

// Without a cubin, a program's first run waits for the driver's compiler.
static void tell_of_bare_ptx(const build *b) {
  long bare = 0;
  for (size_t i = 0; i < b->built.count; i++)
    for (size_t j = 0; j < b->built.outputs[i].file_count; j++) {
      const char *name = b->built.outputs[i].files[j].name;
      bare += lg_ends_with(name, ".ptx") - lg_ends_with(name, ".cubin");
    }
  if (!bare || b->session.settings.only_ptx)
    return;
  const char *ptxas = lg_find_ptxas(&b->session.settings);
  lg_notice("%s, so the driver will compile %ld code objects as they are first used; %s",
            ptxas ? lg_string("%s did not assemble all the PTX", ptxas) : "there is no ptxas on the PATH", bare,
            ptxas ? "name it with --ptxas to see why" : "install the CUDA toolkit's, or name it with --ptxas");
}

static int check_usage(const build *b) {
  if (!b->folder)
    return LG_MISUSED("build needs a folder to write: -o DIR");
  if (!lg_stubs_check_name(b->built.name))
    return LG_EXIT_USAGE;
  lg_names formats = lg_list_items(&b->format_names);
  for (size_t i = 0; b->model && i < formats.count; i++)
    if (!lg_names_a_file(formats.items[i]))
      return LG_MISUSED("--model chooses the formats itself; beside it, --format takes only paths of templates");
  return LG_EXIT_OK;
}

int lg_cli_build(int argc, char **argv) {
  static build b = {.built.name = "kernels"};
  const lg_option options[] = {
      {"output", "DIR", "the kernel folder to write", 'o', .text = &b.folder},
      {"target", "T,..", "GPUs, or native for this machine's (default: gfx1151)", .each = &b.target_names},
      {"format", "F,..", "names, `all` (the default) or paths of templates", .each = &b.format_names},
      {"model", "M.gguf", "just what this model needs", .text = &b.model},
      {"op", "O,..", "names, or paths of op files (default: all, with attention for the formats of KV caches)",
       .each = &b.op_names},
      {"pair", "GATE+UP,..", "also mul_mat_swiglu for these mixed pairs", .each = &b.pairs},
      {"kv", "K[+V],..", "also attention on, and stores into, caches in these formats", .each = &b.caches},
      {"name", "STEM", "the stubs' file stem and C prefix (default: kernels)", .text = &b.built.name},
      {"hrx-addon", NULL, "also write DIR/hrx-addon, for ggml-hrx", .flag = &b.hrx_addon},
      {"depfile", "FILE", "list the files that the build read, for Make or Ninja", .text = &b.depfile},
      {.more = lg_settings_options(&b.session)},
      {0}};
  const lg_usage usage = {"build [--target T,..] [--format F,.. | --model M.gguf] [--op O,..] [-j N] -o DIR",
                          "Writes a kernel folder: code objects, plans, a manifest, and C stubs that embed them.",
                          .options = options};
  int status = 0;
  if (!lg_options_parse(&usage, argc, argv, NULL, &status) || (status = check_usage(&b)) ||
      (status = lg_settings_finish(&b.session)))
    return status;

  double start = seconds_now();
  lg_job_list jobs = {0};
  bool ok = choose_jobs(&b, &jobs) && lg_jobs_build(&b.session, jobs, &b.built) &&
            (b.built.count || lg_failure("there is nothing to build")) && (!b.depfile || write_depfile(&b)) &&
            lg_folder_publish(b.folder, fill_folder, &b);
  if (ok && !b.session.quiet) {
    tell_of_bare_ptx(&b);
    report(&b, seconds_now() - start);
  }
  return ok ? LG_EXIT_OK : lg_failure_status(&b.session);
}
