#include "library.h"

#include "words.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

uint64_t lg_rt_checksum(uint64_t sum, const void *data, size_t size) {
  for (size_t i = 0; i < size; i++)
    sum = (sum ^ ((const unsigned char *)data)[i]) * UINT64_C(0x100000001b3);
  return sum;
}

static lg_status read_open_file(int descriptor, const char *path, size_t limit, char **data, size_t *size) {
  struct stat facts;
  if (fstat(descriptor, &facts) != 0 || !S_ISREG(facts.st_mode))
    return lg_rt_fail(LG_BAD_LIBRARY, "%s: not a regular file", path);
  if ((uint64_t)facts.st_size > limit)
    return lg_rt_fail(LG_BAD_LIBRARY, "%s: larger than the limit of %zu MiB", path, limit >> 20);
  char *bytes = malloc((size_t)facts.st_size + 1);
  if (!bytes)
    return lg_rt_out_of_memory();
  size_t done = 0;
  while (done < (size_t)facts.st_size) {
    ssize_t count = read(descriptor, bytes + done, (size_t)facts.st_size - done);
    if (count == 0)
      break;
    if (count > 0) {
      done += (size_t)count;
    } else if (errno != EINTR) {
      lg_status status = lg_rt_fail(LG_BAD_LIBRARY, "%s: %s", path, strerror(errno));
      free(bytes);
      return status;
    }
  }
  bytes[done] = 0;
  *data = bytes;
  *size = done;
  return LG_OK;
}

lg_status lg_rt_read_file(const char *path, size_t limit, char **data, size_t *size) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // a pipe in the file's place must not block
  if (descriptor < 0)
    return lg_rt_fail(LG_BAD_LIBRARY, "%s: %s", path, strerror(errno));
  lg_status status = read_open_file(descriptor, path, limit, data, size);
  close(descriptor);
  return status;
}

lg_status lg_rt_library_read(const lg_library *library, const lg_file *file, char **data) {
  *data = NULL;
  if (file->data) {
    if (!(*data = malloc(file->size + 1)))
      return lg_rt_out_of_memory();
    memcpy(*data, file->data, file->size);
    (*data)[file->size] = 0;
    return LG_OK;
  }
  char path[PATH_MAX];
  if (!library->folder ||
      snprintf(path, sizeof path, "%s/%s/%s", library->folder, file->target, file->name) >= PATH_MAX)
    return lg_rt_fail(LG_BAD_LIBRARY, "%s/%s: it has no usable path", file->target, file->name);
  size_t size = 0;
  LG_RT_TRY(lg_rt_read_file(path, LG_RT_MAX_FILE_BYTES, data, &size));
  if (size == file->size && lg_rt_checksum(LG_RT_CHECKSUM_START, *data, size) == file->checksum)
    return LG_OK;
  free(*data);
  *data = NULL;
  if (size != file->size)
    return lg_rt_fail(LG_BAD_LIBRARY, "%s: damaged: it has %zu bytes, and the index says %" PRIu64, path, size,
                      file->size);
  return lg_rt_fail(LG_BAD_LIBRARY, "%s: damaged: its checksum is not the one in the index", path);
}

lg_status lg_file_describe(const char *target, const char *name, const void *data, size_t size, lg_file *file) {
  if (!lg_rt_is_name(target) || strlen(target) >= LG_NAME_SIZE || !lg_rt_is_name(name) || strlen(name) > NAME_MAX)
    return lg_rt_fail(LG_INVALID, "%s/%s: a name must be short, and made of letters, digits and _.+-", target, name);
  *file = (lg_file){target, name, data, size, lg_rt_checksum(LG_RT_CHECKSUM_START, data, size), -1, -1, -1};
  const char *extension = strrchr(name, '.');
  if (!extension || strcmp(extension, ".plan") != 0)
    return LG_OK;
  lg_plan_info info;
  LG_RT_TRY(lg_plan_describe(&(lg_library){LG_LIBRARY_VERSION, 1, file, NULL}, file, &info));
  file->op = (int32_t)info.op;
  file->type = info.format.type;
  file->second_type = info.second.type;
  return LG_OK;
}

lg_status lg_rt_library_check(const lg_library *library) {
  if (library->version != LG_LIBRARY_VERSION)
    return lg_rt_fail(LG_BAD_LIBRARY, "the stubs are version %u, and this runtime reads version %d", library->version,
                      LG_LIBRARY_VERSION);
  return LG_OK;
}

const lg_file *lg_library_find(const lg_library *library, const char *target, const char *stem, const char *extension) {
  size_t length = strlen(stem);
  for (size_t i = 0; i < library->file_count; i++) {
    const lg_file *file = &library->files[i];
    if (strncmp(file->name, stem, length) == 0 && strcmp(file->name + length, extension) == 0 &&
        strcmp(file->target, target) == 0)
      return file;
  }
  return NULL;
}
