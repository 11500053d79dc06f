#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool lg_descriptor_read(int descriptor, lg_text *contents) {
  char chunk[65536];
  ssize_t size = 1;
  for (off_t at = 0; size > 0; at += size) {
    size = pread(descriptor, chunk, sizeof chunk, at);
    lg_text_append(contents, chunk, size > 0 ? (size_t)size : 0);
  }
  return size == 0;
}

bool lg_descriptor_write(int descriptor, const void *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t written = write(descriptor, (const char *)bytes + done, size - done);
    if (written < 0)
      return false;
    done += (size_t)written;
  }
  return true;
}

static bool read_open_file(int file, const char *path, size_t limit, lg_text *contents) {
  struct stat status;
  if (fstat(file, &status) != 0)
    return lg_cannot("read", path, errno);
  if (!S_ISREG(status.st_mode)) {
    errno = EINVAL;
    return lg_failure("cannot read %s: it is not a regular file", path);
  }
  if ((size_t)status.st_size > limit) {
    errno = EFBIG;
    return lg_failure("cannot read %s: it is larger than the limit of %zu bytes", path, limit);
  }
  return lg_descriptor_read(file, contents) || lg_cannot("read", path, errno);
}

bool lg_file_read(const char *path, size_t limit, lg_text *contents) {
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // opening a FIFO must not hang
  if (file < 0)
    return lg_cannot("read", path, errno);
  bool ok = read_open_file(file, path, limit, contents);
  int cause = errno;
  close(file);
  errno = cause;
  return ok;
}

FILE *lg_stream_open(const char *path) {
  FILE *stream = fopen(path, "wbe");
  if (!stream)
    lg_cannot("write", path, errno);
  return stream;
}

bool lg_stream_close(FILE *stream, const char *path) {
  bool intact = !ferror(stream);
  int earlier_cause = errno;
  return (fclose(stream) == 0 && intact) || lg_cannot("write", path, intact ? errno : earlier_cause);
}

static bool write_as(const char *path, const char *shown_path, const void *bytes, size_t size) {
  FILE *stream = lg_stream_open(path);
  if (!stream)
    return lg_cannot("write", shown_path, errno);
  if (size)
    fwrite(bytes, size, 1, stream);
  return lg_stream_close(stream, shown_path);
}

bool lg_file_write(const char *path, const void *bytes, size_t size) {
  return write_as(path, path, bytes, size);
}

bool lg_file_install(const char *path, const void *bytes, size_t size) {
  // Process ids repeat between containers that share a folder.
  unsigned long long unique = 0;
  if (getentropy(&unique, sizeof unique) != 0)
    return lg_cannot("write", path, errno);
  const char *draft = lg_string("%s/.%016llx.tmp", lg_path_folder(path), unique);
  struct stat old;
  if (write_as(draft, path, bytes, size)) {
    if (stat(path, &old) == 0)
      chmod(draft, old.st_mode); // a file system with no modes may refuse, which does no harm
    if (rename(draft, path) == 0)
      return true;
    lg_cannot("write", path, errno);
  }
  int cause = errno;
  unlink(draft);
  errno = cause;
  return false;
}

bool lg_file_replace(const char *path, const void *bytes, size_t size) {
  struct stat status;
  char real[PATH_MAX];
  if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
    return lg_failure("cannot write %s: it is not a regular file", path);
  if (lstat(path, &status) != 0 || !S_ISLNK(status.st_mode))
    return lg_file_install(path, bytes, size);
  if (realpath(path, real))
    return lg_file_install(real, bytes, size);
  // A link to a file that does not exist yet has nothing to lose.
  return errno == ENOENT ? lg_file_write(path, bytes, size) : lg_cannot("follow the link", path, errno);
}
