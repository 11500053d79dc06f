#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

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
  return (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) || lg_cannot("make the folder", path, cause);
}

static int by_bytes(const struct dirent **a, const struct dirent **b) {
  return strcmp((*a)->d_name, (*b)->d_name);
}

static bool list_entries(const char *path, lg_names *sorted_names) {
  struct dirent **entries = NULL;
  int count = scandir(path, &entries, NULL, by_bytes);
  if (count < 0)
    return lg_cannot("list", path, errno);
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
  return nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT || lg_cannot("remove", path, errno);
}
