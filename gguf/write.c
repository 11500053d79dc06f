#include "gguf/part.h"

#include "base/files.h"

#include <string.h>
#include <sys/stat.h>

static void put_u32(lg_text *file, uint32_t value) {
  lg_text_append(file, &value, sizeof value);
}

static void put_u64(lg_text *file, uint64_t value) {
  lg_text_append(file, &value, sizeof value);
}

static void pad(lg_text *file) {
  static const char zeros[LG_GGUF_DEFAULT_ALIGNMENT];
  lg_text_append(file, zeros, -file->size % sizeof zeros);
}

// A device or a pipe, such as /dev/stdout, is written to. A file is replaced.
static bool save(const char *path, const lg_text *file) {
  struct stat status;
  bool is_special = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
  return (is_special ? lg_file_write : lg_file_replace)(path, file->data, file->size);
}

bool lg_gguf_write_floats(const char *path, const char *name, const int64_t ne[4], const float *values,
                          lg_problem *problem) {
  lg_text file = {0};
  lg_text_printf(&file, "GGUF");
  put_u32(&file, 3); // version
  put_u64(&file, 1); // tensors
  put_u64(&file, 0); // keys
  put_u64(&file, strlen(name));
  lg_text_printf(&file, "%s", name);
  put_u32(&file, 4);
  lg_text_append(&file, ne, 4 * sizeof *ne);
  put_u32(&file, LG_TYPE_F32);
  put_u64(&file, 0); // offset
  pad(&file);
  lg_text_append(&file, values, (size_t)(ne[0] * ne[1] * ne[2] * ne[3]) * sizeof *values);
  pad(&file);
  bool ok = save(path, &file) || lg_problem_set(problem, "%s", lg_failure_text());
  lg_text_free(&file);
  return ok;
}
