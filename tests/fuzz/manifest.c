// libFuzzer harness for what a build reads back: an old manifest, and a job's output from the cache.
// The program keeps small strings until it ends, so run this with -fork=1.
#include "output/output.h"

#include <stdlib.h>
#include <string.h>

// These paths are deleted or written, so none may lead out of its folder.
static void check_stays_inside(const char *path) {
  if (!path[0] || path[0] == '/' || strncmp(path, "..", 2) == 0 || strstr(path, "/.."))
    abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  json_t *files = lg_manifest_files((const char *)data, size), *unused = NULL;
  const char *path = NULL;
  json_object_foreach(files, path, unused) {
    check_stays_inside(path);
  }
  json_decref(files);

  lg_job_output output = {0};
  if (lg_job_output_unpack(data, size, &output))
    for (size_t i = 0; i < output.file_count; i++)
      check_stays_inside(output.files[i].name);
  lg_job_output_free(&output);
  return 0;
}
