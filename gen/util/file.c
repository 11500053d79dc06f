#include "util/util.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool cannot(const char *verb, const char *path, int cause) {
  lg_failure("cannot %s %s: %s", verb, path, strerror(cause));
  errno = cause;
  return false;
}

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
    return cannot("read", path, errno);
  if (!S_ISREG(status.st_mode)) {
    errno = EINVAL;
    return lg_failure("cannot read %s: it is not a regular file", path);
  }
  if ((size_t)status.st_size > limit) {
    errno = EFBIG;
    return lg_failure("cannot read %s: it is larger than the limit of %zu bytes", path, limit);
  }
  return lg_descriptor_read(file, contents) || cannot("read", path, errno);
}

bool lg_file_read(const char *path, size_t limit, lg_text *contents) {
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // opening a FIFO must not hang
  if (file < 0)
    return cannot("read", path, errno);
  bool ok = read_open_file(file, path, limit, contents);
  int cause = errno;
  close(file);
  errno = cause;
  return ok;
}

FILE *lg_stream_open(const char *path) {
  FILE *stream = fopen(path, "wbe");
  if (!stream)
    cannot("write", path, errno);
  return stream;
}

bool lg_stream_close(FILE *stream, const char *path) {
  bool intact = !ferror(stream);
  int earlier_cause = errno;
  return (fclose(stream) == 0 && intact) || cannot("write", path, intact ? errno : earlier_cause);
}

static bool write_as(const char *path, const char *shown_path, const void *bytes, size_t size) {
  FILE *stream = lg_stream_open(path);
  if (!stream)
    return cannot("write", shown_path, errno);
  if (size)
    fwrite(bytes, size, 1, stream);
  return lg_stream_close(stream, shown_path);
}

bool lg_file_write(const char *path, const void *bytes, size_t size) {
  return write_as(path, path, bytes, size);
}

bool lg_file_replace(const char *path, const void *bytes, size_t size) {
  // Process ids repeat between containers that share a folder.
  unsigned long long unique = 0;
  if (getentropy(&unique, sizeof unique) != 0)
    return cannot("write", path, errno);
  const char *draft = lg_string("%s/.%016llx.tmp", lg_path_folder(path), unique);
  if (write_as(draft, path, bytes, size) && (rename(draft, path) == 0 || cannot("write", path, errno)))
    return true;
  int cause = errno;
  unlink(draft);
  errno = cause;
  return false;
}

bool lg_folder_make(const char *path) {
  if (mkdir(path, 0777) == 0)
    return true;
  if (errno == ENOENT && strcmp(lg_path_folder(path), path) != 0) {
    if (!lg_folder_make(lg_path_folder(path)))
      return false;
    if (mkdir(path, 0777) == 0)
      return true;
  }
  int cause = errno == EEXIST ? ENOTDIR : errno;
  struct stat status;
  return (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) || cannot("make the folder", path, cause);
}

static int by_bytes(const struct dirent **a, const struct dirent **b) {
  return strcmp((*a)->d_name, (*b)->d_name);
}

static bool list_entries(const char *path, lg_names *sorted_names) {
  struct dirent **entries = NULL;
  int count = scandir(path, &entries, NULL, by_bytes);
  if (count < 0)
    return cannot("list", path, errno);
  for (int i = 0; i < count; i++) {
    const char *name = entries[i]->d_name;
    if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
      lg_names_add(sorted_names, lg_string("%s", name));
    free(entries[i]);
  }
  free((void *)entries);
  return true;
}

bool lg_folder_list(const char *path, const char *suffix, lg_names *sorted_names) {
  lg_names entries = {0};
  bool ok = list_entries(path, &entries);
  for (size_t i = 0; i < entries.count; i++)
    if (entries.items[i][0] != '.' && lg_ends_with(entries.items[i], suffix))
      lg_names_add(sorted_names, entries.items[i]);
  return ok;
}

bool lg_folder_stems(const char *path, const char *suffix, lg_names *sorted_names) {
  lg_names files = {0};
  bool ok = lg_folder_list(path, suffix, &files);
  for (size_t i = 0; i < files.count; i++)
    lg_names_add(sorted_names, lg_string("%.*s", (int)(strlen(files.items[i]) - strlen(suffix)), files.items[i]));
  return ok;
}

static bool visit_below(const char *root, const char *folder, bool (*visit)(const char *, void *), void *context) {
  lg_names entries = {0};
  bool ok = list_entries(folder, &entries);
  for (size_t i = 0; ok && i < entries.count; i++) {
    const char *path = lg_string("%s/%s", folder, entries.items[i]);
    struct stat status;
    bool is_folder = lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
    ok = is_folder ? visit_below(root, path, visit, context) : visit(path + strlen(root) + 1, context);
  }
  return ok;
}

bool lg_tree_visit(const char *path, bool (*visit)(const char *relative_path, void *context), void *context) {
  return visit_below(path, path, visit, context);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *position) {
  (void)status, (void)kind, (void)position;
  return remove(path) == 0 || errno == ENOENT ? 0 : -1;
}

bool lg_tree_remove(const char *path) {
  return nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT || cannot("remove", path, errno);
}
