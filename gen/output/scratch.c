#include "output/output.h"

#include <stdlib.h>

static char *root;

static void remove_root(void) {
  lg_tree_remove(root);
}

const char *lg_scratch_folder(void) {
  static int count;
  if (!root) {
    const char *base = getenv("TMPDIR");
    char *pattern = lg_string("%s/lanegen-XXXXXX", base && base[0] ? base : "/tmp");
    root = mkdtemp(pattern);
    if (!root) {
      lg_failure("cannot make a folder in %s: %m", lg_path_folder(pattern));
      return NULL;
    }
    atexit(remove_root);
  }
  const char *folder = lg_string("%s/%d", root, count++);
  return lg_folder_make(folder) ? folder : NULL;
}
