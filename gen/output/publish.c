// Puts a finished folder in place. One that holds only an earlier build is exchanged whole, in one step. One that
// holds other files too gets the new files by renaming, which needs no space, with the index and manifest last.
#include "output/output.h"

#include <fcntl.h>
#include <lanegen_internal.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct publication {
  const char *folder, *draft;
  json_t *old_files;
} publication;

static bool is_old_file(const char *relative_path, void *old_files) {
  return json_object_get(old_files, relative_path) != NULL;
}

static bool can_exchange(const publication *p) {
  struct stat folder, parent;
  char current[PATH_MAX];
  if (stat(p->folder, &folder) != 0)
    return true;
  bool in_use = getcwd(current, sizeof current) && lg_path_below(lg_string("%s/", current), p->folder);
  return !in_use && stat(lg_path_folder(p->folder), &parent) == 0 && parent.st_dev == folder.st_dev &&
         access(lg_path_folder(p->folder), W_OK) == 0 && lg_tree_visit(p->folder, is_old_file, p->old_files);
}

static bool move_file(const publication *p, const char *name) {
  const char *from = lg_string("%s/%s", p->draft, name), *to = lg_string("%s/%s", p->folder, name);
  return lg_folder_make(lg_path_folder(to)) && (rename(from, to) == 0 || lg_failure("cannot write %s: %m", to));
}

static bool move_unless_last(const char *name, void *context) {
  publication *p = context;
  json_object_del(p->old_files, name);
  return strcmp(name, LG_INDEX_NAME) == 0 || strcmp(name, LG_MANIFEST_NAME) == 0 || move_file(p, name);
}

static bool merge(publication *p) {
  if (!lg_tree_visit(p->draft, move_unless_last, p) || !move_file(p, LG_INDEX_NAME) || !move_file(p, LG_MANIFEST_NAME))
    return false;
  const char *name = NULL;
  json_t *unused = NULL;
  json_object_foreach(p->old_files, name, unused) {
    unlink(lg_string("%s/%s", p->folder, name));
    for (const char *above = name; strchr(above, '/');) {
      above = lg_path_folder(above);
      rmdir(lg_string("%s/%s", p->folder, above));
    }
  }
  return true;
}

static bool exchange(const publication *p) {
  struct stat old;
  if (stat(p->folder, &old) != 0)
    return rename(p->draft, p->folder) == 0;
  return chmod(p->draft, old.st_mode) == 0 && renameat2(AT_FDCWD, p->draft, AT_FDCWD, p->folder, RENAME_EXCHANGE) == 0;
}

// A header that has not changed keeps its time, so that what includes it is not compiled again.
static bool keep_header_time(const char *name, void *context) {
  const publication *p = context;
  if (!lg_ends_with(name, ".h"))
    return true;
  const char *old_path = lg_string("%s/%s", p->folder, name), *new_path = lg_string("%s/%s", p->draft, name);
  lg_text old = {0}, new = {0};
  struct stat status;
  if (stat(old_path, &status) == 0 && lg_file_read(new_path, SIZE_MAX, &new) &&
      lg_file_read(old_path, new.size, &old) && old.size == new.size && memcmp(old.data, new.data, old.size) == 0)
    utimensat(AT_FDCWD, new_path, (struct timespec[]){status.st_atim, status.st_mtim}, 0);
  lg_text_free(&old);
  lg_text_free(&new);
  return true;
}

// With `-o src`, kernels.c may be the name of the user's own work.
static bool spares_foreign_source(const char *name, void *context) {
  const publication *p = context;
  const char *path = lg_string("%s/%s", p->folder, name);
  bool is_source = !strchr(name, '/') && (lg_ends_with(name, ".c") || lg_ends_with(name, ".h"));
  if (!is_source || is_old_file(name, p->old_files) || access(path, F_OK) != 0 || lg_stubs_are_ours(path))
    return true;
  return lg_failure("it has a %s that lanegen did not write; choose another folder, or another --name", name);
}

static bool commit(publication *p, bool whole) {
  sigset_t all, before;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &before);
  bool ok = (whole && exchange(p)) || merge(p);
  lg_tree_remove(p->draft);
  sigprocmask(SIG_SETMASK, &before, NULL);
  return ok;
}

static bool publish_locked(publication *p, bool (*fill)(const char *draft, void *context), void *context) {
  lg_text manifest = {0};
  bool has_manifest = lg_file_read(lg_string("%s/" LG_MANIFEST_NAME, p->folder), (size_t)1 << 30, &manifest);
  p->old_files = lg_manifest_files(manifest.data, manifest.size);
  lg_text_free(&manifest);
  if (has_manifest && !p->old_files && access(lg_string("%s/" LG_INDEX_NAME, p->folder), F_OK) != 0)
    return lg_failure("%s has a " LG_MANIFEST_NAME " that lanegen did not write; choose another folder", p->folder);

  // The drafts have fixed names, so that the next build clears away what a killed one has left.
  const char *inside = lg_string("%s/.lanegen-draft", p->folder);
  const char *outside = lg_string("%s/.%.200s.lanegen-draft", lg_path_folder(p->folder), lg_path_name(p->folder));
  lg_tree_remove(inside);
  lg_tree_remove(outside);
  bool whole = can_exchange(p);
  p->draft = whole ? outside : inside;
  if (lg_folder_make(p->draft) && fill(p->draft, context) && lg_tree_visit(p->draft, spares_foreign_source, p) &&
      lg_tree_visit(p->draft, keep_header_time, p))
    return commit(p, whole);
  const char *cause = lg_string("%s", lg_failure_text());
  lg_tree_remove(p->draft);
  return lg_failure("%s was left as it was: %s", lg_path_shown(p->folder), cause);
}

static const char *resolve(const char *folder) {
  char real[PATH_MAX];
  struct stat status;
  if (stat(folder, &status) == 0 && !S_ISDIR(status.st_mode)) {
    lg_failure("cannot write the folder %s: a file has that name", folder);
    return NULL;
  }
  if (realpath(folder, real))
    return lg_string("%s", real);
  size_t size = strlen(folder);
  while (size > 1 && (folder[size - 1] == '/' || (folder[size - 1] == '.' && folder[size - 2] == '/')))
    size--;
  folder = lg_string("%.*s", (int)size, folder);
  return lg_folder_make(lg_path_folder(folder)) ? lg_path_absolute(folder) : NULL;
}

bool lg_folder_publish(const char *folder, bool (*fill)(const char *draft, void *context), void *context) {
  publication p = {.folder = resolve(folder)};
  if (!p.folder)
    return false;
  int parent = open(lg_path_folder(p.folder), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  flock(parent, LOCK_EX); // builds into one folder take turns
  bool ok = publish_locked(&p, fill, context);
  close(parent);
  json_decref(p.old_files);
  return ok;
}
