// Joins the parts of a model, and reads its tensors.
#include "gguf/part.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_MODEL_TENSORS = 1 << 20, SPLIT_SUFFIX_LENGTH = sizeof "-00001-of-00003.gguf" - 1 };

struct lg_gguf {
  lg_gguf_part *parts;
  size_t part_count;
  lg_gguf_tensor *tensors; // the parts own the names
  const lg_gguf_tensor **by_name;
  size_t tensor_count;
};

static bool read_part(lg_gguf_part *part, lg_format_list formats, lg_problem *problem) {
  int descriptor = open(part->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC); // a FIFO would block
  FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "rb");
  struct stat status;
  bool ok;
  if (!file || fstat(descriptor, &status) != 0)
    ok = lg_problem_set(problem, "%s", strerror(errno));
  else if (!S_ISREG(status.st_mode))
    ok =
        lg_problem_set(problem, "not a GGUF file: it is %s", S_ISDIR(status.st_mode) ? "a folder" : "not a plain file");
  else
    ok = lg_gguf_part_parse(part, file, (uint64_t)status.st_size, formats, problem);
  if (file)
    fclose(file);
  return ok || lg_problem_set(problem, "%s: %s", part->path, problem->text);
}

static bool add_part(lg_gguf *gguf, char *path, lg_format_list formats, lg_problem *problem) {
  gguf->parts = lg_must_grow(gguf->parts, gguf->part_count + 1, sizeof *gguf->parts);
  lg_gguf_part *part = &gguf->parts[gguf->part_count++];
  *part = (lg_gguf_part){0};
  part->path = path;
  if (!read_part(part, formats, problem))
    return false;
  gguf->tensor_count += part->tensor_count;
  return gguf->tensor_count <= MAX_MODEL_TENSORS ||
         lg_problem_set(problem, "%s: the model has more tensors than the limit of %d", path, MAX_MODEL_TENSORS);
}

static void drop_parts(lg_gguf *gguf) {
  for (size_t i = 0; i < gguf->part_count; i++)
    lg_gguf_part_free(&gguf->parts[i]);
  gguf->part_count = gguf->tensor_count = 0;
}

static double part_number(const lg_gguf_part *part, const char *key, double otherwise) {
  const lg_gguf_entry *entry = lg_gguf_part_entry(part, key);
  return entry && !entry->text ? entry->number : otherwise;
}

// The N of a path that ends "-0000i-of-0000N.gguf", else 0.
static unsigned parts_in_name(const char *path) {
  const char *pattern = "-#####-of-#####.gguf";
  size_t length = strlen(path);
  if (length < SPLIT_SUFFIX_LENGTH)
    return 0;
  const char *suffix = path + length - SPLIT_SUFFIX_LENGTH;
  for (size_t i = 0; pattern[i]; i++)
    if (pattern[i] == '#' ? !isdigit((unsigned char)suffix[i]) : suffix[i] != pattern[i])
      return 0;
  return (unsigned)strtoul(suffix + strlen("-#####-of-"), NULL, 10);
}

static bool read_parts(lg_gguf *gguf, const char *path, lg_format_list formats, lg_problem *problem) {
  if (!add_part(gguf, lg_must_copy(path), formats, problem))
    return false;
  unsigned count = parts_in_name(path);
  double stated = part_number(gguf->parts, "split.count", count);
  if (!(stated > 1))
    return true;
  if (stated != count)
    return lg_problem_set(problem,
                          "%s: this is one of %.0f parts (split.count), but its name does not end like "
                          "-00001-of-%05.0f.gguf, so the others cannot be found",
                          path, stated, stated);
  drop_parts(gguf);
  for (unsigned i = 0; i < count; i++) {
    char *sibling = lg_must_copy(path), digits[16];
    snprintf(digits, sizeof digits, "%05u", i + 1);
    memcpy(sibling + strlen(path) - SPLIT_SUFFIX_LENGTH + 1, digits, 5);
    if (!add_part(gguf, sibling, formats, problem))
      return lg_problem_set(problem, "%s (part %u of %u of a split model)", problem->text, i + 1, count);
    double number = part_number(&gguf->parts[i], "split.no", i);
    if (number != i)
      return lg_problem_set(problem, "%s: split.no says that this is part %.0f, not %u", sibling, number + 1, i + 1);
  }
  double tensors = part_number(gguf->parts, "split.tensors.count", (double)gguf->tensor_count);
  return tensors == (double)gguf->tensor_count ||
         lg_problem_set(problem, "%s: split.tensors.count is %.0f, but the parts hold %zu tensors", gguf->parts->path,
                        tensors, gguf->tensor_count);
}

static int by_name(const void *a, const void *b) {
  return strcmp((*(const lg_gguf_tensor *const *)a)->name, (*(const lg_gguf_tensor *const *)b)->name);
}

static bool index_tensors(lg_gguf *gguf, lg_problem *problem) {
  gguf->tensors = lg_must_allocate(gguf->tensor_count, sizeof *gguf->tensors);
  gguf->by_name = (const lg_gguf_tensor **)lg_must_allocate(gguf->tensor_count, sizeof *gguf->by_name);
  size_t count = 0;
  for (size_t part = 0; part < gguf->part_count; part++)
    for (size_t i = 0; i < gguf->parts[part].tensor_count; i++, count++) {
      gguf->tensors[count] = gguf->parts[part].tensors[i];
      gguf->tensors[count].part = part;
      gguf->by_name[count] = &gguf->tensors[count];
    }
  qsort((void *)gguf->by_name, count, sizeof *gguf->by_name, by_name);
  for (size_t i = 1; i < count; i++)
    if (strcmp(gguf->by_name[i - 1]->name, gguf->by_name[i]->name) == 0)
      return lg_problem_set(problem, "%s: two tensors are named '%s'", gguf->parts[gguf->by_name[i]->part].path,
                            gguf->by_name[i]->name);
  return true;
}

lg_gguf *lg_gguf_open(const char *path, lg_format_list formats, lg_problem *problem) {
  lg_gguf *gguf = lg_must_allocate(1, sizeof *gguf);
  if (read_parts(gguf, path, formats, problem) && index_tensors(gguf, problem))
    return gguf;
  lg_gguf_close(gguf);
  return NULL;
}

void lg_gguf_close(lg_gguf *gguf) {
  if (!gguf)
    return;
  drop_parts(gguf);
  free(gguf->parts);
  free(gguf->tensors);
  free((void *)gguf->by_name);
  free(gguf);
}

const lg_gguf_tensor *lg_gguf_tensors(const lg_gguf *gguf, size_t *count) {
  *count = gguf->tensor_count;
  return gguf->tensors;
}

const lg_gguf_tensor *lg_gguf_find(const lg_gguf *gguf, const char *name) {
  const lg_gguf_tensor wanted = {.name = (char *)name}, *key = &wanted;
  const lg_gguf_tensor *const *found = (const lg_gguf_tensor *const *)bsearch(
      (const void *)&key, (const void *)gguf->by_name, gguf->tensor_count, sizeof *gguf->by_name, by_name);
  return found ? *found : NULL;
}

const char *lg_gguf_part_path(const lg_gguf *gguf, size_t part) {
  return part < gguf->part_count ? gguf->parts[part].path : NULL;
}

const char *lg_gguf_string(const lg_gguf *gguf, const char *key) {
  const lg_gguf_entry *entry = lg_gguf_part_entry(gguf->parts, key);
  return entry ? entry->text : NULL;
}

bool lg_gguf_number(const lg_gguf *gguf, const char *key, double *value) {
  const lg_gguf_entry *entry = lg_gguf_part_entry(gguf->parts, key);
  if (!entry || entry->text)
    return false;
  *value = entry->number;
  return true;
}

bool lg_gguf_read(const lg_gguf *gguf, const lg_gguf_tensor *tensor, uint64_t start, uint64_t size, void *into,
                  lg_problem *problem) {
  const char *path = gguf->parts[tensor->part].path;
  if (start > tensor->bytes || size > tensor->bytes - start)
    return lg_problem_set(problem, "%s: a read passes the end of the tensor '%s'", path, tensor->name);
  FILE *file = fopen(path, "rbe");
  bool ok = file && fseeko(file, (off_t)(tensor->offset + start), SEEK_SET) == 0 && fread(into, 1, size, file) == size;
  if (!ok)
    lg_problem_set(problem, "%s: cannot read the tensor '%s': %s", path, tensor->name,
                   file && feof(file) ? "the file is incomplete" : strerror(errno));
  if (file)
    fclose(file);
  return ok;
}
