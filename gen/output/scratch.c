#include "output/output.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static const char *root;

static void remove_root(void) {
  lg_tree_remove(root);
}

// For when this process is interrupted or killed: another waits until its end of a pipe closes.
static void remove_root_after_any_end(void) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0)
    return;
  if (fork() == 0) {
    char byte = 0;
    setsid();
    dup2(ends[0], STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    if (read(STDIN_FILENO, &byte, 1) == 0)
      remove_root();
    _exit(0);
  }
  close(ends[0]);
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
    remove_root_after_any_end();
  }
  const char *folder = lg_string("%s/%d", root, count++);
  return lg_folder_make(folder) ? folder : NULL;
}
