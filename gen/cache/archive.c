#include "cache/archive.h"
#include "cache/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MARK "lanegen-cache "
#define FIRST_LINE MARK "1 %010zu\n"

enum { VERSION_AT = sizeof MARK - 1, COUNT_AT = VERSION_AT + 2, ENTRIES_AT = COUNT_AT + 11 };

static bool read_first_line(const char *bytes, size_t size, size_t *count) {
  if (size < VERSION_AT || memcmp(bytes, MARK, VERSION_AT) != 0)
    return lg_failure("this is not an archive from `lanegen cache export`");
  if (size < ENTRIES_AT)
    return lg_failure("the archive is cut short in its first line");
  if (memcmp(bytes + VERSION_AT, "1 ", 2) != 0)
    return lg_failure("the archive is not of version 1, the one that this lanegen reads");
  char digits[ENTRIES_AT - COUNT_AT + 1] = {0};
  memcpy(digits, bytes + COUNT_AT, sizeof digits - 1);
  *count = strtoul(digits, NULL, 10);
  return strcmp(digits + strspn(digits, "0123456789"), "\n") == 0 || lg_failure("the archive's first line is damaged");
}

bool lg_cache_archive_walk(const char *bytes, size_t size, bool (*visit)(const lg_cache_entry *), size_t *count) {
  if (!read_first_line(bytes, size, count))
    return false;
  size_t at = ENTRIES_AT;
  for (size_t i = 0; i < *count; i++) {
    lg_cache_entry entry;
    const char *fault = lg_cache_entry_decode(bytes + at, size - at, &entry);
    if (fault)
      return lg_failure("entry %zu of %zu, at byte %zu, is damaged: %s", i + 1, *count, at, fault);
    if (visit && !visit(&entry))
      return false;
    at += entry.stored_size;
  }
  return at == size || lg_failure("the archive is damaged: other bytes follow its last entry, at byte %zu", at);
}

bool lg_cache_export(const char *path, size_t *count) {
  lg_cache_listing listing;
  if (!lg_cache_list(&listing))
    return false;
  lg_text archive = {0};
  *count = 0;
  lg_text_printf(&archive, FIRST_LINE, *count);
  for (size_t i = 0; i < listing.count; i++) {
    lg_text contents = {0};
    lg_cache_entry entry;
    lg_cache_state state = lg_cache_read(listing.files[i].path, &contents, &entry);
    if (state == LG_CACHE_SOUND) {
      lg_text_append(&archive, entry.stored, entry.stored_size);
      ++*count;
    } else if (state == LG_CACHE_DAMAGED) {
      lg_notice("%s; it is left out", lg_failure_text());
    }
    lg_text_free(&contents);
  }
  memcpy(archive.data, lg_string(FIRST_LINE, *count), ENTRIES_AT);
  bool ok = lg_file_replace(path, archive.data, archive.size);
  lg_text_free(&archive);
  return ok;
}

// Mapped, so that a huge file of another kind is refused without being read.
static bool import_open_file(int file, size_t *count) {
  struct stat status;
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode))
    return lg_failure("it is not a regular file");
  size_t size = (size_t)status.st_size;
  if (size == 0)
    return lg_failure("it is empty");
  char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (bytes == MAP_FAILED)
    return lg_failure("%s", strerror(errno));
  bool ok =
      lg_cache_archive_walk(bytes, size, NULL, count) && lg_cache_archive_walk(bytes, size, lg_cache_write, count);
  munmap(bytes, size);
  return ok;
}

bool lg_cache_import(const char *path, size_t *count) {
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  bool ok = file < 0 ? lg_failure("%s", strerror(errno)) : import_open_file(file, count);
  if (file >= 0)
    close(file);
  return ok || lg_failure_context("cannot import %s", path);
}
