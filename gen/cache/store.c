#include "cache/store.h"
#include "cache/cache.h"
#include "cache/settings.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SHARDS = 256, DRAFT_LIFE_SECONDS = 3600 };

static const char *shard_path(const char *folder, unsigned shard) {
  return lg_string("%s/v1/%02x", folder, shard);
}

static const char *entry_path(const lg_digest *key) {
  const char *folder = lg_cache_folder();
  return folder ? lg_string("%s/v1/%.2s/%s", folder, key->hex, key->hex) : NULL;
}

// Another process may remove any file between two steps here, so a file that has gone is never an error.
bool lg_cache_list(lg_cache_listing *listing) {
  const char *folder = lg_cache_folder();
  if (!folder)
    return false;
  lg_names paths = {0};
  for (unsigned shard = 0; shard < SHARDS; shard++) {
    const char *path = shard_path(folder, shard);
    lg_names names = {0};
    if (!lg_folder_list(path, "", &names) && errno != ENOENT)
      return false;
    for (size_t i = 0; i < names.count; i++)
      if (lg_cache_is_key(names.items[i]))
        lg_names_add(&paths, lg_string("%s/%s", path, names.items[i]));
  }
  *listing = (lg_cache_listing){.files = lg_keep(paths.count, sizeof *listing->files)};
  for (size_t i = 0; i < paths.count; i++) {
    struct stat status;
    if (lstat(paths.items[i], &status) != 0)
      continue;
    listing->files[listing->count++] = (lg_cache_file){paths.items[i], (uint64_t)status.st_size, status.st_mtim};
    listing->size += (uint64_t)status.st_size;
  }
  return true;
}

lg_cache_state lg_cache_read(const char *path, lg_text *contents, lg_cache_entry *entry) {
  if (!lg_file_read(path, LG_CACHE_LARGEST_ENTRY, contents))
    return errno == ENOENT ? LG_CACHE_ABSENT : LG_CACHE_DAMAGED;
  const char *fault = lg_cache_entry_decode(contents->data, contents->size, entry);
  if (!fault && entry->stored_size != contents->size)
    fault = "other bytes follow it";
  if (!fault && strcmp(entry->key.hex, lg_path_name(path)) != 0)
    fault = "it belongs to another key";
  if (!fault)
    return LG_CACHE_SOUND;
  lg_failure("%s is damaged: %s", path, fault);
  return LG_CACHE_DAMAGED;
}

// There is no fsync: what a power loss leaves fails its checksum. Shards are never removed, so none vanishes here.
bool lg_cache_write(const lg_cache_entry *entry) {
  const char *path = entry_path(&entry->key);
  return path && lg_folder_make(lg_path_folder(path)) && lg_file_install(path, entry->stored, entry->stored_size);
}

// A young draft may belong to a writer that is still at work.
static void remove_abandoned_drafts(const char *shard) {
  DIR *folder = opendir(shard);
  if (!folder)
    return;
  for (const struct dirent *file = NULL; (file = readdir(folder));) {
    struct stat status;
    if (fnmatch(".*.tmp", file->d_name, 0) == 0 && fstatat(dirfd(folder), file->d_name, &status, 0) == 0 &&
        time(NULL) - status.st_mtime > DRAFT_LIFE_SECONDS)
      unlinkat(dirfd(folder), file->d_name, 0);
  }
  closedir(folder);
}

static int by_last_use(const void *left, const void *right) {
  const struct timespec *a = &((const lg_cache_file *)left)->used, *b = &((const lg_cache_file *)right)->used;
  if (a->tv_sec != b->tv_sec)
    return a->tv_sec < b->tv_sec ? -1 : 1;
  return (a->tv_nsec > b->tv_nsec) - (a->tv_nsec < b->tv_nsec);
}

bool lg_cache_shrink(uint64_t size) {
  lg_cache_listing listing;
  if (!lg_cache_list(&listing))
    return false;
  const char *folder = lg_cache_folder();
  for (unsigned shard = 0; shard < SHARDS; shard++)
    remove_abandoned_drafts(shard_path(folder, shard));
  qsort(listing.files, listing.count, sizeof *listing.files, by_last_use);
  for (size_t i = 0; i < listing.count && (listing.size > size || size == 0); i++) {
    if (!lg_tree_remove(listing.files[i].path))
      return false;
    listing.size -= listing.files[i].size;
  }
  return true;
}

bool lg_cache_get(const lg_digest *key, lg_text *value) {
  const char *path = entry_path(key);
  lg_text contents = {0};
  lg_cache_entry entry;
  bool hit = path && lg_cache_read(path, &contents, &entry) == LG_CACHE_SOUND;
  if (hit) {
    lg_text_append(value, entry.value, entry.value_size);
    if (!lg_cache_is_read_only())
      utimensat(AT_FDCWD, path, NULL, 0);
  }
  lg_text_free(&contents);
  return hit;
}

// One notice is enough: the cause is the same for every entry of a build.
static void report_trouble(void) {
  static bool reported;
  if (!reported)
    lg_notice("the cache was not updated: %s", lg_failure_text());
  reported = true;
}

void lg_cache_put(const lg_digest *key, const void *bytes, size_t size) {
  if (lg_cache_is_read_only())
    return;
  lg_text stored = {0};
  lg_cache_entry_encode(key, bytes, size, &stored);
  if (!lg_cache_write(&(lg_cache_entry){.key = *key, .stored = stored.data, .stored_size = stored.size}))
    report_trouble();
  lg_text_free(&stored);
}

void lg_cache_trim(void) {
  uint64_t cap = 0;
  if (lg_cache_is_read_only())
    return;
  if (!lg_cache_size_cap(&cap))
    lg_notice("%s; the cache was not trimmed", lg_failure_text());
  else if (!lg_cache_shrink(cap))
    report_trouble();
}
