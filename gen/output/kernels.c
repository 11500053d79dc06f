#include "output/output.h"

#include <lanegen_internal.h>
#include <stdlib.h>
#include <string.h>

static int by_target_and_name(const void *first, const void *second) {
  const lg_file *a = first, *b = second;
  int order = strcmp(a->target, b->target);
  return order ? order : strcmp(a->name, b->name);
}

static bool write_file(const char *folder, const char *target, const char *name, const lg_text *contents,
                       lg_file_list *files) {
  files->items = lg_keep_room(files->items, files->count, sizeof(lg_file));
  if (lg_file_describe(target, name, contents->data, contents->size, &files->items[files->count++]))
    return lg_failure("%s", lg_status_message());
  return lg_file_write(lg_string("%s/%s/%s", folder, target, name), contents->data, contents->size);
}

static bool write_job(const char *folder, const lg_job *job, const lg_job_output *output, lg_file_list *files) {
  const char *target = job->target->name;
  const lg_library so_far = {LG_LIBRARY_VERSION, files->count, files->items, NULL};
  if (!lg_library_find(&so_far, target, LG_SIGNATURES_STEM, LG_SIGNATURES_EXTENSION) &&
      !(lg_folder_make(lg_string("%s/%s", folder, target)) &&
        write_file(folder, target, LG_SIGNATURES_NAME, &job->op->catalog->text, files)))
    return false;
  for (size_t i = 0; i < output->file_count; i++)
    if (!write_file(folder, target, output->files[i].name, &output->files[i].contents, files))
      return false;
  return true;
}

static bool write_index(const char *folder, lg_file_list files) {
  for (size_t i = 1; i < files.count; i++)
    if (by_target_and_name(&files.items[i - 1], &files.items[i]) == 0)
      return lg_failure("two plans both make %s/%s", files.items[i].target, files.items[i].name);
  const char *path = lg_string("%s/" LG_INDEX_NAME, folder);
  FILE *stream = lg_stream_open(path);
  if (!stream)
    return false;
  lg_index_write(stream, files.items, files.count);
  return lg_stream_close(stream, path);
}

bool lg_kernels_write(const char *folder, const lg_built_jobs *built, lg_file_list *files) {
  lg_file_list written = {0};
  for (size_t i = 0; i < built->count; i++)
    if (!write_job(folder, &built->jobs[i], &built->outputs[i], &written))
      return false;
  if (written.count)
    qsort(written.items, written.count, sizeof(lg_file), by_target_and_name);
  if (files)
    *files = written;
  return write_index(folder, written);
}

bool lg_kernels_fill(const char *draft, void *built_jobs) {
  return lg_kernels_write(draft, built_jobs, NULL) && lg_manifest_write(draft, built_jobs);
}
