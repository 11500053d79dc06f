#include "gguf/part.h"

#include "lanegen.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static size_t put_u32(FILE *file, uint32_t value) {
  return fwrite(&value, 1, sizeof value, file);
}
static size_t put_u64(FILE *file, uint64_t value) {
  return fwrite(&value, 1, sizeof value, file);
}

static void pad(FILE *file, size_t written) {
  static const char zeros[LG_GGUF_DEFAULT_ALIGNMENT];
  fwrite(zeros, 1, -written % sizeof zeros, file);
}

// Closes the file, and leaves errno set on failure.
static bool put_floats(FILE *file, const char *name, const int64_t ne[4], const float *values) {
  size_t written = fwrite("GGUF", 1, 4, file);
  written += put_u32(file, 3); // version
  written += put_u64(file, 1); // tensors
  written += put_u64(file, 0); // keys
  written += put_u64(file, strlen(name));
  written += fwrite(name, 1, strlen(name), file);
  written += put_u32(file, 4);
  written += fwrite(ne, 1, 4 * sizeof *ne, file);
  written += put_u32(file, LG_TYPE_F32);
  written += put_u64(file, 0); // offset
  pad(file, written);
  pad(file, fwrite(values, 1, (size_t)(ne[0] * ne[1] * ne[2] * ne[3]) * sizeof *values, file));
  bool ok = !ferror(file);
  return fclose(file) == 0 && ok;
}

static bool replace_file(const char *path, const char *name, const int64_t ne[4], const float *values) {
  char temporary[PATH_MAX + 32];
  const char *slash = strrchr(path, '/'); // the file's own name may leave no room for a suffix
  snprintf(temporary, sizeof temporary, "%.*s.lanegen-XXXXXX", slash ? (int)(slash + 1 - path) : 0, path);
  int descriptor = mkostemp(temporary, O_CLOEXEC);
  if (descriptor < 0)
    return false;
  mode_t mask = umask(0);
  umask(mask);
  fchmod(descriptor, 0666 & ~mask); // a file system with no modes may refuse, which does no harm
  FILE *file = fdopen(descriptor, "wb");
  if (file && put_floats(file, name, ne, values) && rename(temporary, path) == 0)
    return true;
  int cause = errno;
  unlink(temporary);
  errno = cause;
  return false;
}

bool lg_gguf_write_floats(const char *path, const char *name, const int64_t ne[4], const float *values,
                          lg_problem *problem) {
  char linked[PATH_MAX];
  const char *target = realpath(path, linked) ? linked : path;
  struct stat status;
  bool ok;
  if (lstat(target, &status) == 0 && !S_ISREG(status.st_mode)) { // a device, a pipe or a link must not be replaced
    FILE *file = fopen(path, "wbe");
    ok = file && put_floats(file, name, ne, values);
  } else {
    ok = replace_file(target, name, ne, values);
  }
  return ok || lg_problem_set(problem, "%s: cannot write: %s", path, strerror(errno));
}
