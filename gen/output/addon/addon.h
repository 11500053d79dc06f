// The folder that ggml-hrx takes as GGML_HRX_HIP_ADDON_DIR.
#ifndef LG_ADDON_H
#define LG_ADDON_H

#include "output/output.h"

// Writes DIR/hrx-addon, with a notice for each thing that it leaves out. `files` are the build's.
bool lg_addon_write(const char *kernel_folder, const lg_built_jobs *built, lg_file_list files);

#endif
