// What a build writes: a kernel folder, with its manifest and stubs, and a depfile.
#ifndef LG_OUTPUT_H
#define LG_OUTPUT_H

#include "driver/session.h"

#include <lanegen.h>

#define LG_MANIFEST_NAME "manifest.json"

// The records of the plans and code objects, as the index and the stubs list them.
typedef struct lg_file_list {
  lg_file *items;
  size_t count;
} lg_file_list;

// Writes all that the runtime needs into a folder that nothing else is using. `files` may be NULL.
bool lg_kernels_write(const char *folder, const lg_built_jobs *built, lg_file_list *files);

bool lg_kernels_fill(const char *draft, void *built_jobs); // that and a manifest, for lg_folder_publish

bool lg_stubs_check_name(const char *name);
bool lg_stubs_are_ours(const char *path); // by the file's first line
bool lg_stubs_write(const char *folder, const char *name, lg_file_list files);

// Comes last, and lists the files that the folder holds.
bool lg_manifest_write(const char *folder, const lg_built_jobs *built);
// As a set of paths that lie inside the folder; NULL unless the text is a manifest of ours.
json_t *lg_manifest_files(const char *text, size_t size);

// Has `fill` write a new folder, manifest included, and puts that in the place of what an earlier build wrote.
// Other files stay. If anything fails, the folder is as it was.
bool lg_folder_publish(const char *folder, bool (*fill)(const char *draft, void *context), void *context);

// A folder that goes when the program ends; NULL on failure.
const char *lg_scratch_folder(void);

// In Make's syntax. `files` is a set of absolute paths. Those that Make cannot spell get links in PATH.links.
bool lg_depfile_write(const char *path, const char *target, json_t *files);

#endif
