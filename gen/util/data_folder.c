#include "util/util.h"

#include <limits.h>
#include <stdlib.h>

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
