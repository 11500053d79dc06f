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

static size_t size_of(const lg_gguf_item *item) {
  return lg_format_row_bytes(item->layout, (uint64_t)item->ne[0]) * (size_t)(item->ne[1] * item->ne[2] * item->ne[3]);
}

bool lg_gguf_write(const char *path, const lg_gguf_item *items, size_t count, lg_problem *problem) {
  lg_text file = {0};
  lg_text_printf(&file, "GGUF");
  put_u32(&file, 3); // version
  put_u64(&file, count);
  put_u64(&file, 0); // keys
  uint64_t offset = 0;
  for (const lg_gguf_item *item = items; item < items + count; item++) {
    put_u64(&file, strlen(item->name));
    lg_text_printf(&file, "%s", item->name);
    put_u32(&file, 4);
    lg_text_append(&file, item->ne, sizeof item->ne);
    put_u32(&file, (uint32_t)item->layout->type);
    put_u64(&file, offset);
    offset += size_of(item) + -size_of(item) % LG_GGUF_DEFAULT_ALIGNMENT;
  }
  pad(&file);
  for (const lg_gguf_item *item = items; item < items + count; item++) {
    lg_text_append(&file, item->bytes, size_of(item));
    pad(&file);
  }
  bool ok = save(path, &file) || lg_problem_set(problem, "%s", lg_failure_text());
  lg_text_free(&file);
  return ok;
}
