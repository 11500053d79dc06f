#include "trial/records.h"

#include "base/files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *lg_records_usual_folder(void) {
  return lg_string("%s/templates/ops/expected", lg_data_folder());
}

static const char *path_in(const char *folder, const lg_signature *op) {
  return lg_string("%s/%s.gguf", folder, op->name);
}

static const char *seed_name(const lg_signature *op, const char *text) {
  return lg_string("%016" PRIx64, lg_declared_seed(op, text));
}

static const char *record_name(const lg_declared *declared, lg_operand result) {
  const char *name = seed_name(declared->op, declared->text);
  name = result == LG_DST ? name : lg_string("%s-%d", name, (int)result);
  return declared->format ? lg_string("%s.%.43s", name, declared->format->name) : name;
}

static lg_text *add(lg_records *records, const char *name) {
  records->items = lg_must_grow(records->items, records->count + 1, sizeof *records->items);
  records->items[records->count] = (lg_record){.name = name};
  return &records->items[records->count++].bytes;
}

bool lg_records_read(lg_records *records, const char *folder, const lg_signature *op, lg_problem *problem) {
  *records = (lg_records){.op = op};
  const char *path = path_in(folder, op);
  if (access(path, F_OK) != 0 && errno == ENOENT)
    return true;
  lg_gguf *file = lg_gguf_open(path, (lg_format_list){0}, problem);
  size_t count = 0;
  const lg_gguf_tensor *tensors = file ? lg_gguf_tensors(file, &count) : NULL;
  bool ok = file;
  for (size_t i = 0; ok && i < count; i++) {
    void *bytes = lg_must_allocate(tensors[i].bytes, 1);
    ok = lg_gguf_read(file, &tensors[i], 0, tensors[i].bytes, bytes, problem);
    lg_text_append(add(records, lg_string("%s", tensors[i].name)), bytes, tensors[i].bytes);
    free(bytes);
  }
  lg_gguf_close(file);
  return ok;
}

void lg_records_free(lg_records *records) {
  for (size_t i = 0; i < records->count; i++)
    lg_text_free(&records->items[i].bytes);
  free(records->items);
  *records = (lg_records){0};
}

lg_text *lg_records_find(const lg_records *records, const lg_declared *declared, lg_operand result) {
  const char *name = record_name(declared, result);
  for (size_t i = 0; i < records->count; i++)
    if (strcmp(records->items[i].name, name) == 0)
      return &records->items[i].bytes;
  return NULL;
}

lg_text *lg_records_start(lg_records *records, const lg_declared *declared, lg_operand result) {
  lg_text *old = lg_records_find(records, declared, result);
  if (old)
    old->size = 0;
  return old ? old : add(records, record_name(declared, result));
}

static bool is_current(const lg_signature *op, const char *name) {
  for (size_t i = 0; i < op->trial_count; i++) {
    const char *seed = seed_name(op, op->trials[i]);
    if (strncmp(name, seed, strlen(seed)) == 0)
      return true;
  }
  return false;
}

static int by_name(const void *left, const void *right) {
  return strcmp(((const lg_gguf_item *)left)->name, ((const lg_gguf_item *)right)->name);
}

bool lg_records_write(lg_records *records, const char *folder, lg_problem *problem) {
  lg_gguf_item *items = lg_must_allocate(records->count, sizeof *items);
  size_t count = 0;
  for (const lg_record *record = records->items; record < records->items + records->count; record++)
    if (is_current(records->op, record->name))
      items[count++] = (lg_gguf_item){
          record->name, lg_gguf_plain_type(LG_GGUF_I8), {(int64_t)record->bytes.size, 1, 1, 1}, record->bytes.data};
  qsort(items, count, sizeof *items, by_name);
  bool ok = (lg_folder_make(folder) || lg_problem_set(problem, "%s", lg_failure_text())) &&
            lg_gguf_write(path_in(folder, records->op), items, count, problem);
  free(items);
  return ok;
}
