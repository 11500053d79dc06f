#include "base/files.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *lg_path_folder(const char *path) {
  const char *slash = strrchr(path, '/');
  if (!slash)
    return ".";
  return slash == path ? "/" : lg_string("%.*s", (int)(slash - path), path);
}

const char *lg_path_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

const char *lg_path_below(const char *path, const char *folder) {
  size_t size = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
  return strncmp(path, folder, size) == 0 && path[size] == '/' ? path + size + 1 : NULL;
}

const char *lg_path_absolute(const char *path) {
  char folder[PATH_MAX];
  if (realpath(lg_path_folder(path), folder))
    return lg_string("%s/%s", folder[1] ? folder : "", lg_path_name(path));
  lg_cannot("find", path, errno);
  return NULL;
}

const char *lg_path_readable(const char *path) {
  if (access(path, R_OK) == 0)
    return lg_path_absolute(path);
  lg_cannot("read", path, errno);
  return NULL;
}

const char *lg_path_shown(const char *path) {
  char current[PATH_MAX];
  const char *rest = getcwd(current, sizeof current) && current[1] ? lg_path_below(path, current) : NULL;
  return rest ? rest : path;
}

// The build tree links share/lanegen to the checkout, so it looks like an installation and the program holds no path.
const char *lg_data_folder(void) {
  static const char *folder;
  char real[PATH_MAX];
  if (!folder) {
    folder = lg_string("%s/../share/lanegen", realpath("/proc/self/exe", real) ? lg_path_folder(real) : ".");
    if (realpath(folder, real))
      folder = lg_string("%s", real);
  }
  return folder;
}
