#include "output/output.h"

#include <llvm/Config/llvm-config.h>
#include <string.h>

enum { MANIFEST_VERSION = 1 };

static void append_once(json_t *list, json_t *item) {
  size_t i = 0;
  while (i < json_array_size(list) && !json_equal(json_array_get(list, i), item))
    i++;
  if (i == json_array_size(list))
    json_array_append(list, item);
  json_decref(item);
}

static json_t *describe_objects(const lg_job *job, const lg_job_output *output) {
  json_t *objects = json_array();
  for (size_t i = 0; i < output->file_count; i++) {
    const lg_job_file *file = &output->files[i];
    const char *stem = lg_job_file_stem(file);
    if (!lg_ends_with(file->name, ".plan"))
      json_array_append_new(objects, json_pack("{sssIsssO?}", "file", lg_string("%s/%s", job->target->name, file->name),
                                               "bytes", (json_int_t)file->contents.size, "blake3",
                                               lg_digest_of(file->contents.data, file->contents.size).hex, "kernels",
                                               json_object_get(json_object_get(output->summary, "objects"), stem)));
  }
  return objects;
}

static json_t *describe_plan(const lg_job *job, const lg_job_output *output) {
  json_t *knobs = json_object(), *read = json_object_get(output->summary, "knobs");
  for (size_t i = 0; i < json_array_size(read); i++)
    json_object_set(knobs, lg_json_text(json_array_get(read, i), "name"),
                    json_object_get(json_array_get(read, i), "value"));
  return json_pack("{ssss*ss*sssssoso}", "target", job->target->name, "format",
                   job->format ? job->format->facts.name : NULL, "second", job->second ? job->second->facts.name : NULL,
                   "op", job->op->name, "file", lg_string("%s/%s.plan", job->target->name, lg_job_stem(job)), "knobs",
                   knobs, "objects", describe_objects(job, output));
}

static bool add_file(const char *relative_path, void *files) {
  return json_array_append_new(files, json_string(relative_path)) == 0;
}

bool lg_manifest_write(const char *folder, const lg_built_jobs *built) {
  json_t *targets = json_array(), *formats = json_array(), *plans = json_array(), *files = json_array();
  for (size_t i = 0; i < built->count; i++) {
    const lg_job *job = &built->jobs[i];
    append_once(targets, json_string(job->target->name));
    if (job->format)
      append_once(formats, lg_format_facts_json(job->format));
    if (job->second)
      append_once(formats, lg_format_facts_json(job->second));
    json_array_append_new(plans, describe_plan(job, &built->outputs[i]));
  }
  bool ok = lg_tree_visit(folder, add_file, files);
  json_t *manifest =
      json_pack("{sissssss*sosososo}", "version", MANIFEST_VERSION, "lanegen", LG_VERSION, "llvm", LLVM_VERSION_STRING,
                "name", built->name, "targets", targets, "formats", formats, "plans", plans, "files", files);
  lg_text text = {0};
  lg_text_append_json(&text, manifest, JSON_INDENT(2));
  lg_text_append(&text, "\n", 1);
  ok = ok && lg_file_write(lg_string("%s/" LG_MANIFEST_NAME, folder), text.data, text.size);
  lg_text_free(&text);
  json_decref(manifest);
  return ok;
}

json_t *lg_manifest_files(const char *text, size_t size) {
  json_t *manifest = size ? json_loadb(text, size, 0, NULL) : NULL, *files = NULL;
  const json_t *list = json_object_get(manifest, "files");
  if (json_is_string(json_object_get(manifest, "lanegen")) && json_is_array(list))
    files = json_pack("{sb}", LG_MANIFEST_NAME, true);
  for (size_t i = 0; files && i < json_array_size(list); i++) {
    const char *path = json_string_value(json_array_get(list, i));
    if (path && lg_name_is_plain(path, "_.+-/") && path[0] != '/' && !strstr(path, "/."))
      json_object_set_new(files, path, json_true());
  }
  json_decref(manifest);
  return files;
}
